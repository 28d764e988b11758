// Package scenario tests the product as its users meet it: Terraform or OpenTofu, the built
// provider, and lab hosts. Run plays txtar scripts; a Workspace serves tests written in Go.
// docs/development.md lists the script commands.
package scenario

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"terraform.local/tfsystem/deploy/lab"
)

// Engine is a program that runs the provider.
type Engine string

// The engines, both looked up on PATH.
const (
	Terraform Engine = "terraform"
	OpenTofu  Engine = "tofu"
)

// Engines lists all that the product supports.
var Engines = []Engine{Terraform, OpenTofu}

const providerProgram = "terraform-provider-system"

// binDir holds the programs under test.
var binDir string

// BinDir returns the folder in which Main built the provider and tfsystem.
func BinDir() string { return binDir }

// Main builds the provider and tfsystem, runs the tests and exits. Call it from TestMain.
func Main(m *testing.M) {
	code := 1
	err := build()
	if err == nil {
		code = m.Run()
	}
	if err := errors.Join(err, os.RemoveAll(binDir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func build() (err error) {
	if binDir, err = os.MkdirTemp("", "tfsystem-bin-"); err != nil {
		return err
	}
	// Without debug information linking is quicker, and stack traces are the same.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binDir,
		"terraform.local/tfsystem/cmd/...", "terraform.local/tfsystem/deploy/lab/terraform-provider-things")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs under test: %w\n%s", err, output)
	}
	return os.Chmod(binDir, 0o755) // other users run them inside hosts
}

// Run plays each script of dir on each engine, in parallel. Subtests are named terraform/NAME and tofu/NAME, or as in
// tofu-busybox/NAME where hosts have another flavor by default. These folders in dir are special:
//   - portable gets BusyBox hosts on OpenTofu;
//   - everywhere gets Systemd hosts on Terraform and Current ones on OpenTofu, and in make test-hosts all others that have systemd;
//   - one_engine is about hosts and not about the engine, so only make test-hosts plays it on OpenTofu too;
//   - costly is played only by make test-hosts.
func Run(t *testing.T, dir string) {
	in := func(folder string) []string {
		scripts, _ := filepath.Glob(filepath.Join(dir, folder, "*.txtar"))
		return scripts
	}
	general, portable, everywhere := in("."), in("portable"), in("everywhere")
	if len(general)+len(portable) == 0 {
		t.Fatalf("no .txtar files in %s", dir)
	}
	play(t, "terraform", slices.Concat(general, portable, in("one_engine")), Terraform, lab.Debian)
	play(t, "tofu", general, OpenTofu, lab.Debian)
	play(t, "tofu-busybox", portable, OpenTofu, lab.BusyBox)
	play(t, "terraform-systemd", everywhere, Terraform, lab.Systemd)
	play(t, "tofu-current", everywhere, OpenTofu, lab.Current)
	if lab.Everywhere() {
		play(t, "costly", in("costly"), Terraform, lab.Debian)
		play(t, "costly-tofu", in("one_engine"), OpenTofu, lab.Debian)
		for _, flavor := range []lab.Flavor{lab.RedHat, lab.Hardened, lab.Doas, lab.VM} {
			play(t, "tofu-"+flavor.String(), everywhere, OpenTofu, flavor)
		}
	}
}

func play(t *testing.T, name string, scripts []string, engine Engine, flavor lab.Flavor) {
	if len(scripts) == 0 {
		return
	}
	conditions := map[string]bool{
		"terraform": engine == Terraform,
		"tofu":      engine == OpenTofu,
		"busybox":   flavor == lab.BusyBox,
		"redhat":    flavor == lab.RedHat,
	}
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		testscript.Run(t, testscript.Params{
			Files:              scripts,
			RequireUniqueNames: true,
			Cmds:               scriptCommands(),
			Setup: func(env *testscript.Env) error {
				beginStory(env, engine, flavor)
				return nil
			},
			Condition: func(name string) (bool, error) {
				holds, known := conditions[name]
				if !known {
					return false, errors.New("unknown condition")
				}
				return holds, nil
			},
		})
	})
}
