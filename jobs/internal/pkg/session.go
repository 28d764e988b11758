package pkg

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/shellwords"
)

// lockPause is the time between attempts at a manager's lock.
const lockPause = time.Second

// session is one manager on one host.
type session struct {
	manager
	job     jobs.Job
	name    kinds.PkgManager
	program string
	// privileged says that the job may change packages and the index.
	privileged bool
	root       bool
	// unrefreshed are the files of the sources that a refresh has passed over.
	unrefreshed []string
	// installOptions follow the manager's command to install, each after a space.
	installOptions string
	// file is the package file to install from, if any.
	file string
}

// open finds the manager, and learns the job's rights.
func open(ctx context.Context, job jobs.Job, wanted kinds.PkgManager) (*session, error) {
	s, _, err := survey(ctx, job, wanted, nil)
	if err != nil {
		return nil, err
	}
	return s, s.checkPrivileges(ctx)
}

// checkPrivileges must come before the manager is run.
func (s *session) checkPrivileges(ctx context.Context) error {
	login, err := s.job.Login(ctx)
	s.root = login.UID == 0
	s.privileged = s.root || s.name == kinds.Brew
	return err
}

func (s *session) denied() error {
	return schemas.Failf(schemas.CodePermission, "cannot change the packages of %s: permission denied", s.name)
}

// survey finds the manager and, in the same round trip, its listing of names.
func survey(ctx context.Context, job jobs.Job, wanted kinds.PkgManager, names []string) (s *session, listing string, err error) {
	script := ""
	for _, name := range kinds.PkgManagers {
		if wanted != "" && name != wanted {
			continue
		}
		script += fmt.Sprintf("if %s; then\necho %s \"$program\"\n", managers[name].locate, name)
		if len(names) > 0 {
			script += managers[name].installedScript(names) + "\n"
		}
		script += "el"
	}
	printed, err := jobs.Must(ctx, job.Query, "read the package database", script+"se :; fi")
	if err != nil {
		return nil, "", err
	}
	heading, listing, _ := strings.Cut(printed, "\n")
	name, program, _ := strings.Cut(heading, " ")
	s = &session{manager: managers[kinds.PkgManager(name)], job: job, name: kinds.PkgManager(name), program: program}
	if s.name == kinds.Yum && program == "dnf" {
		s.manager = managers[kinds.Dnf]
	}
	switch {
	case s.driver == nil && wanted != "":
		return nil, "", schemas.Failf(schemas.CodeUnsupported, "the host has no %s; install it first, or leave manager unset to use the host's own", wanted)
	case s.driver == nil:
		return nil, "", schemas.Failf(schemas.CodeUnsupported, "the host has none of apt, apk, dnf, yum, zypper, pacman and brew; install packages there with system_cmd")
	}
	return s, listing, nil
}

// preamble makes messages English. The rest of the locale stays, since packages' scripts pass it on to what they set up.
const preamble = `export PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin" LC_MESSAGES=C; unset LC_ALL LANGUAGE; program=%s` + "\n"

// run starts the manager until it gets its lock. The manager itself must not wait:
// a transaction outlives its job, and would then begin after the job had timed out.
func (s *session) run(ctx context.Context, command jobs.Command) (output jobs.Output, err error) {
	command.Script = jobs.Script(preamble, s.program) + s.environment + "\n" + command.Script
	command.Online = true
	if s.name == kinds.Brew && s.root {
		if command.User, err = brewOwner(ctx, s); err != nil {
			return output, err
		}
	}
	busy := ""
	err = jobs.Poll(ctx, lockPause, func() (done bool, err error) {
		if output, err = s.job.Run(ctx, command); err != nil || !failedWith(output, s.busy) {
			return true, err
		}
		busy = output.Tail()
		return false, nil
	})
	if errors.Is(err, context.DeadlineExceeded) && busy != "" {
		err = schemas.AsFailure(err).WithDetail("It had to wait for another process that held the lock of " + string(s.name) + ":\n" + busy)
	}
	return output, err
}

// failedWith reports whether a run failed with certain words.
func failedWith(output jobs.Output, words *regexp.Regexp) bool {
	return output.ExitCode != 0 && (words.Match(output.Stderr) || words.Match(output.Stdout))
}

// ask runs a script that changes no package.
func (s *session) ask(ctx context.Context, script string) (jobs.Output, error) {
	output, err := s.run(ctx, jobs.Command{Script: script})
	if err == nil && output.Truncated {
		err = schemas.Failf(schemas.CodeTooLarge, "the answer of %s is over 4 MiB; use a narrower pattern", s.name)
	}
	return output, err
}

// read is ask for a script that must succeed.
func (s *session) read(ctx context.Context, script string) (string, error) {
	return jobs.Must(ctx, s.ask, "read the package index", script)
}

// transact runs a script that must not be cut short.
func (s *session) transact(ctx context.Context, script string) (jobs.Output, error) {
	return s.run(ctx, jobs.Command{Script: script, Finish: true, Tee: s.job.Record})
}

// change runs one of the manager's formats on names. It does nothing if either is empty.
func (s *session) change(ctx context.Context, doing, format string, names []string) error {
	if format == "" || len(names) == 0 {
		return nil
	}
	_, err := jobs.Must(ctx, s.transact, doing, onNames(format, names))
	return err
}

func onNames(format string, names []string) string {
	return fmt.Sprintf(format, shellwords.Join(names...))
}
