package remote_test

import (
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote"
	"terraform.local/tfsystem/worker/internal/remote/files"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

func (s *site) fenced(confirm func() error, inTouch func() bool) *remote.Host {
	host := s.connect().Host(time.Time{}, remote.Rights{Sudo: s.sudo, Password: s.password})
	host.SetFence(files.Fence{Confirm: confirm, Connected: inTouch})
	return host
}

// stall is content whose source stops until it is closed.
type stall chan struct{}

func (s stall) Read([]byte) (int, error) {
	<-s
	return 0, io.EOF
}

// All cases wait out their time limits together.
func TestFencesShutOutAnEarlierOwner(t *testing.T) {
	t.Parallel()
	s := newSite(t, throughSudo)
	var waits sync.WaitGroup
	expect := func(want error, what string, do func() error) {
		waits.Go(func() {
			if err := do(); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", what, err, want)
			}
		})
	}
	owns, always := func() error { return nil }, func() bool { return true }

	// Without its lock, a job changes nothing unless it has just been confirmed.
	errMoved := errors.New("moved")
	for name, c := range map[string]struct {
		confirm func() error
		want    error
	}{
		"owner":  {owns, nil},
		"moved":  {func() error { return errMoved }, errMoved},
		"paused": {func() error { time.Sleep(5100 * time.Millisecond); return nil }, shell.ErrLockLost},
	} {
		changer, runner := s.fenced(c.confirm, always), s.fenced(c.confirm, always)
		_, err := runner.Lock(s.ctx(), []string{s.path("missing/x"), "/tmp/" + name})
		s.ok(err)
		expect(c.want, name+" change", func() error {
			_, err := changer.Change(s.ctx(), "touch "+s.path(name+"-change"))
			return err
		})
		expect(c.want, name+" run", func() error {
			defer runner.Unlock()
			_, err := runner.Run(s.ctx(), jobs.Command{Script: "touch " + s.path(name+"-run")})
			return err
		})
	}
	late := s.fenced(func() error { return errMoved }, always)
	expect(errMoved, "a write that locks late", func() error { return late.WriteFile(s.ctx(), s.path("moved-write"), text("old")) })

	// A worker that stalls in an upload keeps none of its locks.
	var cutOff atomic.Bool
	stalled, successor := s.fenced(owns, func() bool { return !cutOff.Load() }), s.fenced(owns, always)
	paths := []string{s.path("a"), s.path("b")}
	_, err := stalled.Lock(s.ctx(), paths)
	s.ok(err)
	cutOff.Store(true)
	resume, half := make(stall), strings.Repeat("old\n", 100<<10)
	expect(shell.ErrLockLost, "a stalled upload", func() error {
		defer stalled.Unlock()
		content := io.MultiReader(strings.NewReader(half), resume, strings.NewReader(half))
		return stalled.WriteFile(s.ctx(), paths[0], jobs.Write{Content: content, Size: 2 * int64(len(half)), Last: true})
	})
	expect(nil, "its successor", func() error {
		defer close(resume)
		unlock, err := successor.Lock(s.ctx(), paths)
		if err != nil {
			return err
		}
		defer unlock()
		return successor.WriteFile(s.ctx(), paths[0], text("new"))
	})
	waits.Wait()
	same(t, s.sh("cat a; echo '' $(ls -A)"), "new a owner-change owner-run")
}

func TestALockThatIsNotConfirmedIsGivenUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, asRoot)
	host := s.job()
	host.SetFence(files.Fence{Confirm: func() error { return schemas.Failf(schemas.CodeLost, "moved") }, Connected: func() bool { return true }})
	_, err := host.Reserve(s.ctx(), s.path("record"))
	s.fails(err, schemas.CodeLost, "moved")
	same(t, s.sh("ls -A"), "")
}
