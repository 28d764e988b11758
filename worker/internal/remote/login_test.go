package remote_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote"
)

func TestNoisyLoginsChangeNoResult(t *testing.T) {
	t.Parallel()
	s := newSite(t, way{user: "careful", sudo: true, password: lab.Password, setup: `
		sed -i '1i printf "hello\\036"; printf "Password: " >&2' /home/careful/.bashrc
		echo 'echo welcome >&2' >/etc/ssh/sshrc
		echo 'Defaults lecture=always, use_pty' >/etc/sudoers.d/noise
		: >/etc/hosts`})
	for _, shell := range []string{"bash", "fish", "tcsh"} {
		t.Run(shell, func(t *testing.T) {
			s.in(t).sh(`usermod -s "$(command -v %s)" careful`, shell)
			fresh := s.in(t)
			fresh.machine = fresh.connect()
			runsCommands(fresh)
			stopsChildren(fresh)
			writes(fresh.in(t))
		})
	}
}

func TestRefusalsAreExplained(t *testing.T) {
	t.Parallel()
	doas := lab.Options{Flavor: lab.Doas}
	for _, c := range []struct {
		way
		code  schemas.Code
		words string
	}{
		{way{user: "careful", sudo: true}, schemas.CodeSudo, "wants a password"},
		{way{user: "careful", sudo: true, password: "wrong"}, schemas.CodeSudo, "refused the password"},
		{way{user: "careful", sudo: true, password: lab.Password + "\n"}, schemas.CodeSudo, "line break"},
		{way{user: "deploy", sudo: true, setup: requireTTY + "; rm /usr/bin/script"}, schemas.CodeSudo, "lacks the program script"},
		{way{user: "deploy", sudo: true, method: schemas.Doas}, schemas.CodeSudo, "doas is not installed"},
		{way{user: "deploy", sudo: true, method: schemas.Sudo, options: doas}, schemas.CodeSudo, "sudo is not installed"},
		{way{user: "careful", sudo: true, options: doas}, schemas.CodeSudo, "doas wants a password"},
		{way{user: "careful", sudo: true, password: "wrong", options: doas}, schemas.CodeSudo, "correct sudo_password"},
		{way{user: "plain", sudo: true, password: "any", options: doas}, schemas.CodeSudo, "doas.conf"},
		{way{user: "careful", sudo: true, password: "wrong", options: lab.Options{Flavor: lab.Current}}, schemas.CodeSudo, "sudo refused the password"},
		{way{user: "careful", sudo: true, password: lab.Password, setup: "rm /etc/sudoers.d/lab"}, schemas.CodeSudo, "may not run"},
		{way{user: "deploy", sudo: true, setup: "rm /usr/bin/sudo"}, schemas.CodeSudo, "not installed"},
		{way{user: "plain", setup: "usermod -s /usr/sbin/nologin plain"}, schemas.CodeUnsupported, "nologin"},
		{way{user: "plain", options: lab.Options{SSHDConfig: []string{"ForceCommand internal-sftp"}}}, schemas.CodeUnsupported, "ForceCommand"},
		{way{user: "plain", options: lab.Options{SSHDConfig: []string{"MaxSessions 0"}}}, schemas.CodeUnsupported, "MaxSessions"},
	} {
		t.Run(c.words, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.way)
			_, err := s.job().Inspect(s.ctx(), s.path("missing"), everything)
			s.fails(err, c.code, c.words)
			_, err = s.job().Run(s.ctx(), jobs.Command{Script: "true"})
			s.fails(err, c.code, c.words)
			s.fails(s.write("new", text("new")), c.code, c.words)
		})
	}
}

// Each failed try could count towards locking the account.
func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, way{user: "careful", sudo: true, password: "wrong", setup: `
		printf '#!/bin/sh\necho >>/tmp/tries; exec /usr/bin/sudo "$@"' >/usr/local/bin/sudo; chmod 755 /usr/local/bin/sudo`})
	errs := make(chan error)
	for range 8 {
		go func() {
			_, err := s.job().Run(s.ctx(), jobs.Command{Script: "true"})
			errs <- err
		}()
	}
	for range 8 {
		s.fails(<-errs, schemas.CodeSudo, "refused the password")
	}
	same(s, s.sh("wc -l </tmp/tries"), "1")
}

func TestFiftyJobsAtOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		options lab.Options
		limit   int
	}{
		{lab.Options{MaxSessions: 1}, 0},
		{lab.Options{MaxSessions: 2}, 0},
		{lab.Options{MaxSessions: 10}, 0},
		{lab.Options{MaxSessions: 3}, 3},
		{lab.Options{Flavor: lab.BusyBox}, 0},
	} {
		t.Run(fmt.Sprint(c.options.MaxSessions, " capped at ", c.limit), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, way{user: "deploy", sudo: true, options: c.options})
			s.machine = remote.OverSSH(s.dial(s.lab.Endpoint()), c.limit)
			var all errgroup.Group
			for i := range 25 {
				all.Go(func() error { return s.write(fmt.Sprint("file", i), text("new")) })
				all.Go(func() error {
					_, err := s.job().Run(s.ctx(), jobs.Command{Script: fmt.Sprint("mkdir dir", i), Dir: s.dir})
					return err
				})
			}
			s.ok(all.Wait())
			same(s, s.sh("ls -A | wc -l"), "50")
			refusals := strings.Count(s.lab.SSHDLog(), "no more sessions")
			// Sessions that are just closing can make the first guess at the limit too high.
			if refusals > 5 || refusals > 0 && c.limit > 0 {
				t.Errorf("the host refused %d sessions", refusals)
			}
		})
	}
}

func TestABrokenConnectionStopsCommands(t *testing.T) {
	t.Parallel()
	for _, w := range []way{throughSudo, busyBox} {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, w)
			s.ok(s.write("file", text("new")))
			_, err := s.job().Run(s.ctx(), jobs.Command{
				Script: `trap '' TERM; sleep 600 & echo $$ $! >pids; echo started; wait`, Dir: s.dir,
				Tee: func(schemas.Stream, []byte) { _ = s.lab.DropConnections() },
			})
			s.fails(err, schemas.CodeUnknown, "outcome is unknown")
			_, err = s.job().Run(s.ctx(), jobs.Command{Script: "true"})
			s.fails(err, schemas.CodeLost, "broke")
			_, err = s.job().Inspect(s.ctx(), s.path("file"), everything)
			s.fails(err, schemas.CodeLost, "broke")
			s.eventually("", living)
		})
	}
}

func TestClosingLeavesNoProcess(t *testing.T) {
	t.Parallel()
	s := newSite(t, throughSudo)
	s.ok(s.write("file", text("new")))
	s.run(jobs.Command{Script: "true"})
	ctx, cancel := context.WithCancel(s.ctx())
	hung := make(chan error)
	go func() {
		_, err := s.job().Query(ctx, jobs.Script("touch %s; sleep 600", s.path("hung")))
		hung <- err
	}()
	s.eventually("hung", "ls hung || :")
	cancel()
	same(s, <-hung, context.Canceled)
	s.machine.Close()
	s.eventually("", `grep -shx 'sudo\|sftp-server\|sleep' /proc/[2-9]*/comm /proc/1?*/comm || :`)
}

func TestACLsSurviveAWrite(t *testing.T) {
	t.Parallel()
	s := newSite(t, throughSudo)
	s.sh("echo old >file; setfacl -m u:4321:r,g::- file; setfacl -d -m u:1234:rw .")
	before := s.sh("getfacl file")
	for _, content := range []string{"small", large} {
		s.ok(s.write("file", text(content)))
		same(s, s.sh("getfacl file"), before)
	}
	s.ok(s.write("new", text("new")))
	s.sh("touch usual")
	same(s, s.sh("getfacl -c new"), s.sh("getfacl -c usual"))
}

func TestOnlineCommandsGetTheProxyOfTheHost(t *testing.T) {
	t.Parallel()
	s := newSite(t, throughSudo)
	const script = `printf '%s|' "$http_proxy" "$NO_PROXY" "${other-unset}"`
	clean := "# http_proxy=old\nother=1\nhttp_proxy=first\n\n  export http_proxy=\"http://p:3128/$(id)\" # why\nNO_PROXY='a, b'\n"
	for _, text := range []string{clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean)} {
		s.ok(s.lab.WriteFile("/etc/environment", []byte(text), 0o644))
		for command, want := range map[*jobs.Command]string{
			{Script: script}:               "||unset|",
			{Script: script, Online: true}: "http://p:3128/$(id)|a, b|unset|",
			{Script: script, Online: true, Env: map[string]string{"http_proxy": "own"}}: "own|a, b|unset|",
		} {
			output, err := s.job().Run(s.ctx(), *command)
			if err != nil || string(output.Stdout) != want {
				t.Errorf("%q, %+v: got %q (%v), want %q", text, command, output.Tail(), err, want)
			}
		}
	}
}
