package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const debianUnstable = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian unstable main\n"

// withMitogen is Ansible with Mitogen in its environment. conda-forge has no Mitogen and Debian's
// releases have old, slow ones, so it comes from Debian unstable. It is pure Python.
type withMitogen struct{ ansible conda }

func (m withMitogen) String() string { return m.ansible.String() + "-mitogen" }

func (m withMitogen) install(ctx context.Context, program, dir string) (string, error) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", err
	}
	path, err := m.ansible.install(ctx, program, dir)
	if err != nil {
		return "", err
	}
	log.Print("unpacking Mitogen from Debian unstable")
	unpacked := filepath.Join(dir, "mitogen")
	if err := unpackFromUnstable(ctx, unpacked, "python3-mitogen", "ansible-mitogen"); err != nil {
		return "", err
	}
	site, err := exec.CommandContext(ctx, pythonBeside(path), "-c", "import site; print(site.getsitepackages()[0])").Output()
	if err != nil {
		return "", err
	}
	modules := filepath.Join(unpacked, "usr/lib/python3/dist-packages")
	return path, os.WriteFile(filepath.Join(strings.TrimSpace(string(site)), "mitogen.pth"), []byte(modules+"\n"), 0o644)
}

// unpackFromUnstable gives apt its own sources and lists, so it needs no root and the system stays as it is.
func unpackFromUnstable(ctx context.Context, into string, packages ...string) error {
	state, err := os.MkdirTemp("", "tfsystem-apt-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(state)
	lists, sources := filepath.Join(state, "lists"), filepath.Join(state, "sources.list")
	if err := errors.Join(os.MkdirAll(filepath.Join(lists, "partial"), 0o755), os.Chmod(state, 0o755), os.WriteFile(sources, []byte(debianUnstable), 0o644)); err != nil {
		return err
	}
	own := []string{"-qq", "-o", "Dir::Etc::SourceList=" + sources, "-o", "Dir::Etc::SourceParts=-", "-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache=" + state}
	for _, args := range [][]string{{"update"}, append([]string{"download"}, packages...)} {
		cmd := exec.CommandContext(ctx, "apt-get", slices.Concat(args, own)...)
		cmd.Dir = state
		if err := show(cmd); err != nil {
			return err
		}
	}
	debs, err := filepath.Glob(filepath.Join(state, "*.deb"))
	for _, deb := range debs {
		err = errors.Join(err, show(exec.CommandContext(ctx, "dpkg-deb", "--extract", deb, into)))
	}
	return err
}

func hasMitogen(ctx context.Context, path string) bool {
	program, err := filepath.EvalSymlinks(path)
	return err == nil && exec.CommandContext(ctx, pythonBeside(program), "-c", "import ansible_mitogen").Run() == nil
}

func pythonBeside(program string) string { return filepath.Join(filepath.Dir(program), "python3") }
