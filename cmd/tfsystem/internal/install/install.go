// Package install copies the provider to where Terraform and OpenTofu find it.
package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/provider"
)

// Program is the name of the provider's file, which lies beside this program.
const Program = "terraform-provider-system"

// Provider installs into a filesystem mirror, by default the user's own.
func Provider(out io.Writer, mirror string) error {
	if mirror == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return fmt.Errorf("%w; set it, or pass --dir", err)
		}
		mirror = filepath.Join(home, ".terraform.d", "plugins")
	}
	program, err := readProvider()
	if err != nil {
		return fmt.Errorf("%w; keep %s in the same folder as tfsystem", err, Program)
	}
	release := strings.TrimPrefix(version.Version, "v")
	target := filepath.Join(mirror, provider.Address, release, runtime.GOOS+"_"+runtime.GOARCH, Program+"_v"+release)
	earlier, _ := os.ReadFile(target)
	if err := replaceProgram(target, program); err != nil {
		return fmt.Errorf("installing the provider: %w", err)
	}
	fmt.Fprintf(out, "Installed %s\n\nRequire it, then run terraform init or tofu init:\n\n"+
		"  terraform {\n    required_providers {\n      system = { source = %q }\n    }\n  }\n", target, provider.Address)
	if earlier != nil && !bytes.Equal(earlier, program) {
		fmt.Fprintf(out, "\nThis replaced another build of %s. In modules that used it, delete the provider's block\n"+
			"from .terraform.lock.hcl and run init again.\n", release)
	}
	return nil
}

func readProvider() ([]byte, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(filepath.Dir(self), Program))
}

// replaceProgram renames, because a program that is running cannot be written to.
func replaceProgram(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// Outside the platform's folder, whose every file goes into the lock file's checksum.
	temporary, err := os.CreateTemp(filepath.Dir(filepath.Dir(path)), ".tmp-")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.Write(content)
	if err := errors.Join(err, temporary.Chmod(0o755), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}
