package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/provider"
)

const providerProgram = "terraform-provider-system"

func newInstallCommand() *cobra.Command {
	var mirror string
	command := &cobra.Command{
		Use:   "install",
		Short: "Put the provider where Terraform and OpenTofu find it",
		Long: "Copies " + providerProgram + " from the folder of this program to ~/.terraform.d/plugins.\n\n" +
			"A provider_installation block in the CLI configuration turns that folder off.\n" +
			"In that case, pass the path of its filesystem_mirror as --dir.",
		Example: "  tfsystem install\n  tfsystem install --dir /usr/share/terraform/plugins",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return install(command.OutOrStdout(), mirror) },
	}
	command.Flags().StringVar(&mirror, "dir", "", "install into this `folder`, for a filesystem_mirror or init -plugin-dir")
	return command
}

func install(out io.Writer, mirror string) error {
	if mirror == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return fmt.Errorf("%w; set it, or pass --dir", err)
		}
		mirror = filepath.Join(home, ".terraform.d", "plugins")
	}
	program, err := readProvider()
	if err != nil {
		return fmt.Errorf("%w; keep %s in the same folder as tfsystem", err, providerProgram)
	}
	release := strings.TrimPrefix(version.Version, "v")
	target := filepath.Join(mirror, provider.Address, release, runtime.GOOS+"_"+runtime.GOARCH, providerProgram+"_v"+release)
	earlier, _ := os.ReadFile(target)
	if err := replaceProgram(target, program); err != nil {
		return fmt.Errorf("installing the provider: %w", err)
	}
	fmt.Fprintf(out, "Installed %s\n\nRequire it, then run terraform init or tofu init:\n\n"+
		"  terraform {\n    required_providers {\n      system = { source = %q }\n    }\n  }\n", target, provider.Address)
	if earlier != nil && !bytes.Equal(earlier, program) {
		fmt.Fprintf(out, "\nThis replaced another build of %s. Where that was in use, delete its block\n"+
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
	return os.ReadFile(filepath.Join(filepath.Dir(self), providerProgram))
}

// replaceProgram renames, because a program that is running cannot be written to.
func replaceProgram(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// Outside the platform's folder, whose every file goes into the lock file's checksum.
	draft, err := os.CreateTemp(filepath.Dir(filepath.Dir(path)), ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(0o755), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
