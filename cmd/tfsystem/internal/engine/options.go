package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	terraform = "terraform"
	tofu      = "tofu"
)

// Options choose an engine, and what it is told.
type Options struct {
	// Program is a name on PATH, or a path. Without it, and without TFSYSTEM_ENGINE, the module decides.
	Program string
	// PlanArgs are added to every plan, such as -var-file=prod.tfvars.
	PlanArgs []string
}

// Find looks for the program.
func (o Options) Find() (*Engine, error) {
	chosen := cmp.Or(o.Program, os.Getenv("TFSYSTEM_ENGINE"))
	candidates := []string{terraform, tofu}
	switch {
	case chosen != "":
		candidates = []string{chosen}
	case usedWithTofu():
		candidates = []string{tofu, terraform}
	}
	for _, name := range candidates {
		if program, err := exec.LookPath(name); err == nil {
			program, err = filepath.Abs(program)
			return &Engine{program: program, planArgs: o.PlanArgs}, err
		}
	}
	if chosen != "" {
		return nil, fmt.Errorf("--engine or TFSYSTEM_ENGINE: %q is neither on PATH nor the path of a program", chosen)
	}
	return nil, errors.New("neither terraform nor tofu is on PATH; install one, or name it with --engine")
}

// usedWithTofu looks for the traces that OpenTofu leaves in a root module.
func usedWithTofu() bool {
	if own, _ := filepath.Glob("*.tofu"); len(own) > 0 {
		return true
	}
	if lock, err := os.ReadFile(".terraform.lock.hcl"); err == nil {
		return bytes.Contains(lock, []byte(`"tofu init"`)) || bytes.Contains(lock, []byte(`"registry.opentofu.org/`))
	}
	state, _ := os.ReadFile("terraform.tfstate")
	return bytes.Contains(state, []byte(`provider[\"registry.opentofu.org/`))
}
