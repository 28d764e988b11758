package remote_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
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

func (s *site) tryLock(name string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(s.ctx(), timeout)
	defer cancel()
	unlock, err := s.job().Lock(ctx, []string{s.path(name)})
	unlock()
	return err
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
			job := machines[i%len(machines)].Host(time.Time{}, remote.Rights{Sudo: s.sudo, Password: s.password})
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
	err := s.tryLock("file", 100*time.Millisecond)
	same(s, errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), ".file.tfsystem-lock"), true)
}

// A job that stalls between its last look and its swap has the least protection.
func swapsNothingAfterAStall(s *site) {
	job := s.job()
	write := text("stale")
	write.Check = func(context.Context, string) error {
		s.sh("rm -r .file.tfsystem-lock/*")
		return s.write("file", text("newer"))
	}
	s.fails(edit(s.ctx(), job, s.path("file"), func(jobs.Entry) jobs.Write { return write }), schemas.CodeConflict, "took over the lock")
	s.holds("file", "newer")
	s.lists("file")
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

// lockAmidOthers takes two locks, while other jobs have the first for half of the time.
func (s *site) lockAmidOthers(first, second string) error {
	var others sync.WaitGroup
	defer others.Wait()
	ctx, cancel := context.WithTimeout(s.ctx(), time.Minute)
	defer cancel()
	others.Go(func() {
		for wait.Sleep(ctx, time.Second) {
			unlock, _ := s.job().Lock(ctx, []string{s.path(first)}) // It fails only when the other has ended.
			wait.Sleep(ctx, time.Second)
			unlock()
		}
	})
	unlock, err := s.job().Lock(ctx, []string{s.path(first), s.path(second)})
	unlock()
	return err
}

// All cases wait out the lock's time limit together.
func TestOnlySilentHoldersLoseTheirLock(t *testing.T) {
	t.Parallel()
	const longer = 13 * time.Second
	var waits sync.WaitGroup
	defer waits.Wait()
	for _, w := range []way{throughSudo, busyBox, oneSession} {
		s := newSite(t, w)
		expect := func(want error, what string, do func() error) {
			waits.Go(func() {
				if err := do(); !errors.Is(err, want) {
					t.Errorf("%s: %s: got %v, want %v", w.name, what, err, want)
				}
			})
		}
		dead := s.connect()
		s.lock(dead.Host(time.Time{}, remote.Rights{Sudo: true}), "dead")
		s.lock(dead.Host(time.Time{}, remote.Rights{Sudo: true}), "root's")
		s.lock(dead.Host(time.Time{}, remote.Rights{Sudo: true}), "second")
		dead.Close()
		s.sh("echo half >$(echo .dead.tfsystem-lock/*)/new; chown plain .")
		plain := *s
		plain.user, plain.sudo = "plain", false
		plain.machine = plain.connect()
		expect(nil, "after a dead job", func() error { return s.write("dead", text("new")) })
		expect(nil, "after another user's dead job", func() error { return plain.write("root's", text("new")) })
		expect(nil, "after a dead job, while others come and go", func() error { return s.lockAmidOthers("first", "second") })

		s.lock(s.connect().Host(time.Time{}, remote.Rights{Sudo: true}), "idle")
		running := s.connect().Host(time.Time{}, remote.Rights{Sudo: true})
		s.lock(running, "running")
		expect(nil, "a long command", func() error {
			_, err := running.Run(s.ctx(), jobs.Command{Script: fmt.Sprint("sleep ", longer.Seconds())})
			return err
		})
		for _, name := range []string{"idle", "running"} {
			expect(context.DeadlineExceeded, "behind a job that is "+name, func() error { return s.tryLock(name, longer) })
		}
	}
}
