package remote_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote"
)

func (s *site) lock(job *remote.Host, names ...string) (unlock func()) {
	s.Helper()
	for i, name := range names {
		names[i] = s.path(name)
	}
	unlock, err := job.Lock(s.ctx(), names)
	s.ok(err)
	s.Cleanup(unlock)
	return unlock
}

// waitsFor expects a lock to stay out of another job's reach.
func (s *site) waitsFor(name string, patience time.Duration) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.ctx(), patience)
	defer cancel()
	_, err := s.job().Lock(ctx, []string{s.path(name)})
	same(s, err, context.DeadlineExceeded)
}

func locksNothingWhereItCannot(s *site) {
	s.sh("mkdir disk; mount -t tmpfs -o ro tmpfs disk")
	s.lock(s.job(), "disk/file", "missing/file")
	s.fails(s.write("disk/file", text("new")), schemas.CodeHost, "read-only")
	s.fails(s.write("missing/file", text("new")), schemas.CodeHost, "cannot write in its directory")
	s.lists("disk")
}

func losesNoEdit(s *site) {
	s.given("ln -s file link; ln -s . here")
	machines, names := []*remote.Machine{s.machine, s.connect()}, []string{"file", "link", "here/file"}
	var edits errgroup.Group
	for i := range 18 {
		edits.Go(func() error {
			job := machines[i%len(machines)].Host(s.sudo, s.password)
			return edit(s.ctx(), job, s.path(names[i%len(names)]), func(old jobs.Entry) jobs.Write {
				return text(fmt.Sprintf("%s%d\n", old.Content, i))
			})
		})
	}
	s.ok(edits.Wait())
	same(s, s.sh("sort -u file | wc -l"), "18")
	s.lists("file here link")
}

func changesNothingWithoutItsLock(s *site) {
	job := s.job()
	unlock := s.lock(job, "file")
	s.sh("rm -r .file.tfsystem-lock")
	s.lock(s.job(), "file")

	_, changeErr := job.Change(s.ctx(), jobs.Script("touch %s", s.path("file")))
	_, runErr := job.Run(s.ctx(), jobs.Command{Script: "touch file", Dir: s.dir})
	small, big := job.WriteFile(s.ctx(), s.path("file"), text("late")), job.WriteFile(s.ctx(), s.path("file"), text(large))
	for _, err := range []error{changeErr, runErr, small, big} {
		s.fails(err, schemas.CodeConflict, "took over the lock")
	}
	unlock()
	s.lists(".file.tfsystem-lock")
	s.waitsFor("file", 100*time.Millisecond)
}

func takesSeveralLocks(s *site) {
	s.given("ln -s b 1; ln -s a 2; ln -s . here")
	var both errgroup.Group
	for i := range 6 {
		both.Go(func() error {
			paths := [][]string{{s.path("a"), s.path("b"), s.path("here/a")}, {s.path("1"), s.path("2")}}[i%2]
			unlock, err := s.job().Lock(s.ctx(), paths)
			unlock()
			return err
		})
	}
	s.ok(both.Wait())
	s.lists("1 2 here")
}

func distrustsPlantedLocks(s *site) {
	s.sh("chmod 1777 .; mkdir -m 777 elsewhere; ln -s elsewhere .a.tfsystem-lock; mkdir -m 777 -p .b.tfsystem-lock/x; chown careful .b.*")
	s.sh("chmod 777 .b.*")
	for _, name := range []string{"a", "b"} {
		s.fails(s.write(name, text("new")), schemas.CodePermission, "not permitted")
	}
	same(s, s.sh("ls -A elsewhere"), "")
}

// The hosts wait out the lock's time limit together.
func TestOnlySilentHoldersLoseTheirLock(t *testing.T) {
	t.Parallel()
	var waits errgroup.Group
	for _, w := range []way{throughSudo, busyBox, oneSession} {
		s := newSite(t, w)
		deadClient := s.dial(s.lab.Endpoint())
		s.lock(remote.OverSSH(deadClient, 0).Host(true, ""), "dead")
		s.sh("echo half >$(echo .dead.tfsystem-lock/*)/new; chown plain .")
		s.lock(remote.OverSSH(deadClient, 0).Host(true, ""), "root's")
		deadClient.Close()

		s.lock(s.connect().Host(true, ""), "idle")
		running := s.connect().Host(true, "")
		s.lock(running, "running")
		waits.Go(func() error {
			_, err := running.Run(s.ctx(), jobs.Command{Script: "sleep 13"})
			return err
		})
		waits.Go(func() error { return s.write("dead", text("new")) })
		plain := *s
		plain.user, plain.sudo = "plain", false
		plain.machine = plain.connect()
		waits.Go(func() error { return plain.write("root's", text("new")) })
		for _, name := range []string{"idle", "running"} {
			waits.Go(func() error {
				ctx, cancel := context.WithTimeout(s.ctx(), 13*time.Second)
				defer cancel()
				if _, err := s.job().Lock(ctx, []string{s.path(name)}); ctx.Err() == nil {
					return fmt.Errorf("%s: the wait for the %s job's lock ended early: %w", w.name, name, err)
				}
				return nil
			})
		}
	}
	if err := waits.Wait(); err != nil {
		t.Fatal(err)
	}
}
