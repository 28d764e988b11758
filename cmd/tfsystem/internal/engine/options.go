package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/pflag"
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

// AddFlags adds --engine.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Program, "engine", "", "terraform, tofu, or the path of either `program` (default $TFSYSTEM_ENGINE, or the one that this folder was used with)")
}

// AddVariableFlags adds the flags that set input variables.
func (o *Options) AddVariableFlags(flags *pflag.FlagSet) {
	o.passOn(flags, "var", "set an input variable, as `NAME=VALUE`; repeatable")
	o.passOn(flags, "var-file", "read input variables from this `file`; repeatable")
}

// AddPlanFlags adds those and the other flags that are passed on to plans.
func (o *Options) AddPlanFlags(flags *pflag.FlagSet) {
	o.AddVariableFlags(flags)
	o.passOn(flags, "target", "plan only this `address` and what it depends on; repeatable")
	o.passOn(flags, "parallelism", "let the engine work on this `number` of resources at once")
	o.passOn(flags, "lock-timeout", "wait for this `duration` if the state is locked")
}

// passOn keeps one list for all flags, since the last -var or -var-file wins.
func (o *Options) passOn(flags *pflag.FlagSet, name, usage string) {
	flags.Func(name, usage, func(value string) error {
		o.PlanArgs = append(o.PlanArgs, "-"+name+"="+value)
		return nil
	})
}

// Open finds the engine for the root module in dir.
func (o *Options) Open(dir string) (*Engine, error) {
	chosen := cmp.Or(o.Program, os.Getenv("TFSYSTEM_ENGINE"))
	candidates := []string{terraform, tofu}
	switch {
	case chosen != "":
		candidates = []string{chosen}
	case usedWithTofu(dir):
		candidates = []string{tofu, terraform}
	}
	for _, name := range candidates {
		if program, err := exec.LookPath(name); err == nil {
			program, err = filepath.Abs(program)
			return &Engine{Dir: dir, program: program, planArgs: o.PlanArgs}, err
		}
	}
	if chosen != "" {
		return nil, fmt.Errorf("the engine %q is neither on PATH nor the path of a program", chosen)
	}
	return nil, errors.New("neither terraform nor tofu is on PATH; install one, or name it with --engine")
}

// usedWithTofu looks for the traces that OpenTofu leaves in a root module.
func usedWithTofu(dir string) bool {
	module := os.DirFS(dir)
	if own, _ := fs.Glob(module, "*.tofu"); len(own) > 0 {
		return true
	}
	if lock, err := fs.ReadFile(module, ".terraform.lock.hcl"); err == nil {
		return bytes.Contains(lock, []byte(`"tofu init"`)) || bytes.Contains(lock, []byte(`"registry.opentofu.org/`))
	}
	state, _ := fs.ReadFile(module, "terraform.tfstate")
	return bytes.Contains(state, []byte(`provider[\"registry.opentofu.org/`))
}
