package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

// A source installs a program. Its String tells its versions apart in the cache.
type source interface {
	fmt.Stringer
	// install returns the path of the program. It may fill dir, which does not exist yet.
	install(ctx context.Context, program, dir string) (string, error)
}

// conda is a package of conda-forge.
type conda struct{ name, version string }

func (c conda) String() string { return "conda-" + c.version }

func (c conda) install(ctx context.Context, program, dir string) (string, error) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", err
	}
	log.Printf("installing %s %s with micromamba", c.name, c.version)
	return filepath.Join(dir, "bin", program), show(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet",
		"--root-prefix", filepath.Join(filepath.Dir(dir), "micromamba"), "--prefix", dir,
		"--override-channels", "-c", "conda-forge", c.name+"="+c.version))
}

// apt is a package of the system.
type apt string

func (apt) String() string { return "apt" }

func (a apt) install(ctx context.Context, program, _ string) (string, error) {
	if _, err := exec.LookPath("apt-get"); err != nil || os.Geteuid() != 0 {
		return "", errors.New("needs root and apt-get")
	}
	log.Printf("installing %s with apt-get", string(a))
	// An update that fails for one repository often leaves enough to install from.
	updateErr := show(exec.CommandContext(ctx, "apt-get", "update", "-qq"))
	install := exec.CommandContext(ctx, "apt-get", "install", "-qq", "--no-install-recommends", string(a))
	install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if err := show(install); err != nil {
		return "", errors.Join(updateErr, err)
	}
	return exec.LookPath(program)
}

// module is a command of a Go module, which the go command checks against its checksum database.
type module struct{ path, version, command string }

func (m module) String() string { return "go-" + m.version }

// install builds in the module's own folder, as go install refuses one with replace directives.
func (m module) install(ctx context.Context, program, dir string) (string, error) {
	log.Printf("building %s %s from source", program, m.version)
	download := exec.CommandContext(ctx, "go", "mod", "download", "-json", m.path+"@"+m.version)
	download.Dir = filepath.Dir(dir) // clear of this module's go.sum
	output, err := download.Output()
	var report struct{ Dir, Error string }
	if err := errors.Join(err, json.Unmarshal(output, &report)); err != nil {
		return "", fmt.Errorf("go mod download: %w: %s", err, report.Error)
	}
	path := filepath.Join(dir, program)
	build := exec.CommandContext(ctx, "go", "build", "-C", report.Dir, "-buildvcs=false", "-ldflags=-s -w", "-o", path, m.command)
	build.Env = append(os.Environ(), "GOWORK=off")
	return path, show(build)
}

// show runs cmd with its output on standard error.
func show(cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s: %w", cmd.Args[0], cmd.Args[1], err)
	}
	return nil
}
