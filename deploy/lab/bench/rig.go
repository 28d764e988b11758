package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"terraform.local/tfsystem/deploy/lab"
)

const providerProgram = "terraform-provider-system"

// A rig is what the cases share: the options, the built providers and the results.
type rig struct {
	options
	// dir is temporary, and checkout is the root of the source.
	dir, checkout string
	results       samples
	caseName      string
	// mitogen is the folder of the Python package ansible_mitogen.
	mitogen string
}

func (r *rig) prepare(ctx context.Context) error {
	root, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}"))
	if err != nil {
		return err
	}
	r.checkout = strings.TrimSpace(root)
	if r.wants(ansible) {
		if r.mitogen, err = findMitogen(ctx); err != nil {
			log.Printf("leaving Ansible out: %v", err)
			r.without = append(r.without, ansible)
		}
	}
	if r.against == "" {
		r.without = append(r.without, earlier)
	} else if err := r.buildEarlier(ctx); err != nil {
		return err
	}
	if r.wants(floor) {
		if err := r.build(ctx, floor, "deploy/lab/bench/floor"); err != nil {
			return err
		}
	}
	switch {
	case r.provider != "" && r.profiles != "":
		return errors.New("-profiles needs a build of its own, so it cannot go with -provider")
	case r.profiles != "":
		return r.buildProfiling(ctx)
	case r.provider == "":
		return r.build(ctx, product, "cmd/"+providerProgram)
	}
	program, err := filepath.Abs(r.provider)
	return errors.Join(err, os.Mkdir(r.pluginDir(product), 0o700), os.Symlink(program, filepath.Join(r.pluginDir(product), providerProgram)))
}

func (r *rig) buildEarlier(ctx context.Context) error {
	programs, err := lab.BuildCommit(ctx, r.against)
	if err != nil {
		return err
	}
	return os.Symlink(programs, r.pluginDir(earlier))
}

func (r *rig) build(ctx context.Context, s side, pkg string, flags ...string) error {
	args := append([]string{"build", "-C", r.checkout, "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(r.pluginDir(s), providerProgram)}, flags...)
	_, err := output(exec.CommandContext(ctx, "go", append(args, "./"+pkg)...))
	return err
}

func (r *rig) buildTool(ctx context.Context, s side) (program string, err error) {
	program = filepath.Join(r.pluginDir(s), "tfsystem")
	if s == earlier {
		return program, nil
	}
	return program, succeeds(exec.CommandContext(ctx, "go", "build", "-C", r.checkout, "-buildvcs=false", "-o", program, "./cmd/tfsystem"))
}

func (r *rig) pluginDir(s side) string { return filepath.Join(r.dir, string(s)) }

func (r *rig) wants(s side) bool { return !slices.Contains(r.without, s) }

// rounds gives each wanted side its turn, once for each run, so that a slow spell of the machine falls on all alike.
func (r *rig) rounds(sides []side, turn func(side) error) error {
	for range r.runs {
		for _, s := range sides {
			if !r.wants(s) {
				continue
			}
			if err := turn(s); err != nil {
				return fmt.Errorf("%s: %w", s.title(), err)
			}
		}
	}
	return nil
}

// A contender does a case's work. Both methods fail unless it reports what their names say.
type contender interface {
	change(context.Context) error
	findNoChange(context.Context) error
}

// timeChange fails unless the hosts then pass check.
func (r *rig) timeChange(ctx context.Context, s side, c contender, hosts fleet, check func(fleet) error) error {
	if err := r.timed(ctx, firstApply, s, c.change); err != nil {
		return err
	}
	return check(hosts)
}

// timeNoChange fails if the run alters what the script fingerprint prints on a host.
func (r *rig) timeNoChange(ctx context.Context, s side, c contender, hosts fleet, fingerprint string) error {
	before, err := hosts.ask(fingerprint)
	if err != nil {
		return err
	}
	if err := r.timed(ctx, noChange, s, c.findNoChange); err != nil {
		return err
	}
	return hosts.expect(fingerprint, func(i int) string { return before[i] })
}

// timed records how long work takes, if it succeeds.
func (r *rig) timed(ctx context.Context, st step, s side, work func(context.Context) error) error {
	started := time.Now()
	err := work(ctx)
	if err == nil {
		r.record(st, s, time.Since(started).Seconds())
	}
	return err
}

func (r *rig) record(st step, s side, value float64) {
	log.Printf("%s, %s, %s: %s", r.caseName, st, s.title(), st.format(value))
	key := series(r.caseName, st, s)
	r.results[key] = append(r.results[key], value)
}

// folder makes a new folder with the given files.
func (r *rig) folder(files map[string]string) (string, error) {
	dir, err := os.MkdirTemp(r.dir, "")
	for name, content := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
		}
	}
	return dir, err
}

// commandIn runs a program with dir as its home too, clear of the user's own settings.
func commandIn(ctx context.Context, dir string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C.UTF-8"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	text, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, text[max(0, len(text)-4000):])
	}
	return string(text), err
}
