package remote_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

func (s *site) newJournal() (shell.Journal, string) {
	s.Helper()
	account := s.job().Account()
	path, err := account.NewJournal(s.ctx())
	s.ok(err)
	journal, err := account.Journal(path)
	s.ok(err)
	return journal, path
}

func watch(stops func() bool) shell.Watch {
	return shell.Watch{Ready: func() error { return nil }, Stops: stops}
}

func never() bool { return false }

func TestJournals(t *testing.T) {
	t.Parallel()
	for _, w := range []way{
		{name: "password and one session", options: lab.Options{MaxSessions: 1}, user: "careful", sudo: true, password: lab.Password},
		busyBox,
		{name: "bash without setsid", user: "plain", setup: "ln -sf bash /bin/sh; rm /usr/bin/setsid"},
	} {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, w)
			s.sh("chown plain .")
			for _, behaviour := range []func(*site){sweepsOldJournals, startsOnceAndRunsOn, stopsThroughTheJournal, startsNothingInDoubt, capsTheJournal} {
				behaviour(s)
			}
		})
	}
}

func sweepsOldJournals(s *site) {
	s.sh(`cd /var/tmp; for name in old young; do mkdir -p tfsystem-journal-$name/fence; touch tfsystem-journal-$name/out; done
		chown -R %s tfsystem-journal-*; touch -t 202001010000 tfsystem-journal-old`, s.actsAs())
	journal, path := s.newJournal()
	same(s, s.sh("stat -c '%%a %%U' %s", path), "700 "+s.actsAs())
	s.ok(journal.Remove(s.ctx()))
	same(s, s.sh("ls /var/tmp"), "tfsystem-journal-young")
}

func startsOnceAndRunsOn(s *site) {
	journal, path := s.newJournal()
	ctx, leave := context.WithCancel(s.ctx())
	command := jobs.Command{
		Script: `echo ran >>ran; id -un; until [ -e go ]; do sleep 0.05; done; sleep 60 & echo $! >daemon
			[ "$(cat)" = "$SECRET" ] && echo same >&2; sh -c 'kill -INT $$; echo deaf'; exit 7`,
		Env: map[string]string{"SECRET": "hush-hush"}, Stdin: []byte("hush-hush"), Dir: s.dir, User: "plain",
		Tee: func(schemas.Stream, []byte) { leave() },
	}
	_, err := journal.Run(ctx, command, watch(never))
	s.fails(err, schemas.CodeCanceled, "canceled")
	unstarted, err := journal.PreventStart(s.ctx())
	s.ok(err)
	same(s, unstarted, false)
	same(s, s.sh("touch go; find /var/tmp /tmp -type f -exec grep -l hush-hush {} + || :"), "")
	for range 2 {
		output, err := journal.Run(s.ctx(), command, watch(never))
		if s.ok(err); string(output.Stdout) != "plain\n" || string(output.Stderr) != "same\n" || output.ExitCode != 7 || output.Truncated {
			s.Fatalf("got %d, %q and %q", output.ExitCode, output.Stdout, output.Stderr)
		}
	}
	s.ok(journal.Remove(s.ctx()))
	_, err = journal.Run(s.ctx(), command, watch(never))
	s.fails(err, schemas.CodeUnknown, "no record")
	same(s, s.sh("kill $(cat daemon); [ ! -e %s ]; cat ran", path), "ran")
}

func stopsThroughTheJournal(s *site) {
	journal, _ := s.newJournal()
	ctx, cancel := context.WithCancel(s.ctx())
	command := jobs.Command{Script: "sleep 600 & echo $! >child; echo up; wait", Dir: s.dir, Tee: func(schemas.Stream, []byte) { cancel() }}
	_, err := journal.Run(ctx, command, watch(func() bool { return ctx.Err() != nil }))
	same(s, errors.Is(err, shell.ErrStopped), true)
	s.eventually("", "kill -0 $(cat child) 2>/dev/null && echo alive || :")
	output, err := journal.Run(s.ctx(), command, watch(never))
	same(s, errors.Is(err, shell.ErrStopped), true)
	same(s, string(output.Stdout), "up\n")
}

func startsNothingInDoubt(s *site) {
	command := jobs.Command{Script: "touch started", Dir: s.dir}
	journal, _ := s.newJournal()
	unstarted, err := journal.PreventStart(s.ctx())
	s.ok(err)
	same(s, unstarted, true)
	_, err = journal.Run(s.ctx(), command, watch(never))
	s.fails(err, schemas.CodeCanceled, "not started")

	for _, mishap := range []string{"mv boot.* boot.earlier", "mkdir fence", "chown -R deploy ."} {
		journal, path := s.newJournal()
		s.sh("cd %s; "+mishap, path)
		_, err = journal.Run(s.ctx(), command, watch(never))
		s.fails(err, schemas.CodeUnknown, "no record")
		unstarted, err = journal.PreventStart(s.ctx())
		s.ok(err)
		same(s, unstarted, false)
	}
	s.sh("[ ! -e started ]")

	_, err = s.job().Account().Journal("/etc")
	s.fails(err, schemas.CodeUnknown, "no journal")
	journal, _ = s.newJournal()
	_, err = journal.Run(s.ctx(), jobs.Command{Script: "true", Dir: "/missing"}, watch(never))
	s.fails(err, schemas.CodeNotFound, "working directory")
}

func capsTheJournal(s *site) {
	journal, path := s.newJournal()
	output, err := journal.Run(s.ctx(), jobs.Command{Script: "head -c 6000000 /dev/zero && echo whole >&2"}, watch(never))
	s.ok(err)
	if len(output.Stdout) != schemas.MaxOutput || !output.Truncated || !strings.HasPrefix(string(output.Stderr), "whole") {
		s.Fatalf("got %d bytes, truncated %v, and %q", len(output.Stdout), output.Truncated, output.Stderr)
	}
	same(s, s.sh("find %s/out -size +4200k", path), "")
}
