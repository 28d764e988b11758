package session

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// A model is a host that counts sessions, and takes some time for all it does.
type model struct {
	limit int
	// withdraws makes it close some sessions before they start.
	withdraws bool

	mu                  sync.Mutex
	random              *rand.Rand
	open, most, refused int
}

func (m *model) roll(sides int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.random.IntN(sides)
}

func (m *model) dawdle() { time.Sleep(time.Duration(m.roll(20)) * time.Millisecond) }

func (m *model) openSession() (Session, error) {
	m.dawdle()
	defer m.dawdle()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open >= m.limit {
		m.refused++
		return nil, ErrRefused
	}
	m.open++
	m.most = max(m.most, m.open)
	return &modelSession{host: m, gone: make(chan struct{})}, nil
}

type modelSession struct {
	Session
	host    *model
	closing sync.Once
	gone    chan struct{}

	// Guarded by host.mu.
	users, uses int
	closed      bool
}

func (s *modelSession) Done() <-chan struct{} { return s.gone }

func (s *modelSession) Close() {
	s.closing.Do(func() {
		s.change(func() { s.closed = true })
		go func() {
			s.host.dawdle()
			s.change(func() { s.host.open-- })
			s.host.dawdle()
			close(s.gone)
		}()
	})
}

func (s *modelSession) change(do func()) {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	do()
}

func (m *model) kind(use Use) *Kind[*modelSession] {
	return &Kind[*modelSession]{Use: use, Prepare: func(_ context.Context, s Session) (*modelSession, error) {
		if m.dawdle(); m.withdraws && m.roll(4) == 0 {
			return nil, ErrWithdrawn
		}
		return s.(*modelSession), nil
	}}
}

type task struct {
	Kind int
	// The times are in milliseconds. A task with no Timeout waits for ever.
	Start, Length, Timeout int
	Spoils                 bool
}

var tasks = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) task {
	return task{
		Kind: rapid.IntRange(0, 4).Draw(t, "kind"), Start: rapid.IntRange(0, 300).Draw(t, "start"),
		Length: rapid.IntRange(0, 200).Draw(t, "length"), Timeout: max(0, rapid.IntRange(-300, 100).Draw(t, "timeout")),
		Spoils: rapid.IntRange(0, 9).Draw(t, "spoils") == 9,
	}
}), 1, 60)

func (k task) perform(pool *Pool, kind *Kind[*modelSession]) (err error) {
	time.Sleep(time.Duration(k.Start) * time.Millisecond)
	timeout := time.Hour
	if k.Timeout > 0 {
		timeout = time.Duration(k.Timeout) * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	s, release, err := Take(ctx, pool, kind)
	if k.Timeout > 0 && errors.Is(err, context.DeadlineExceeded) {
		return nil
	} else if err != nil {
		return err
	}
	defer release(!k.Spoils)
	s.change(func() { s.users, s.uses = s.users+1, s.uses+1 })
	time.Sleep(time.Duration(k.Length) * time.Millisecond)
	s.change(func() {
		if kind.Use != Multiplexed && (s.closed || s.users > 1) || kind.Use == Dedicated && s.uses > 1 {
			err = errors.New("a session was closed, shared or reused against its Use")
		}
		s.users--
	})
	return err
}

func TestEveryTaskIsServedWithinTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		host := &model{
			limit: rapid.IntRange(1, 10).Draw(t, "limit"), withdraws: rapid.Bool().Draw(t, "withdraws"),
			random: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
		}
		capped, all := rapid.IntRange(0, 10).Draw(t, "cap"), tasks.Draw(t, "tasks")
		errs := make([]error, len(all))
		rapid.SyncTest(t, func(*rapid.T) {
			pool := NewPool(host.openSession, capped)
			kinds := []*Kind[*modelSession]{host.kind(Dedicated), host.kind(Exclusive), host.kind(Exclusive), host.kind(Multiplexed), host.kind(Multiplexed)}
			var running sync.WaitGroup
			for i, k := range all {
				running.Go(func() { errs[i] = k.perform(pool, kinds[k.Kind]) })
			}
			running.Wait()
			pool.Close()
			time.Sleep(time.Minute)
		})
		switch {
		case errors.Join(errs...) != nil:
			t.Fatal(errors.Join(errs...))
		case host.open != 0:
			t.Fatalf("%d sessions outlived the pool", host.open)
		case capped > 0 && host.most > capped:
			t.Fatalf("%d sessions were open at once", host.most)
		case capped > 0 && capped <= host.limit && host.refused > 0:
			t.Fatalf("the host refused %d sessions", host.refused)
		}
	})
}

func TestLongTasksLeaveRoomForShortOnes(t *testing.T) {
	for _, capped := range []int{0, 4} {
		synctest.Test(t, func(t *testing.T) {
			host := &model{limit: 4, random: rand.New(rand.NewPCG(1, 2))}
			pool := NewPool(host.openSession, capped)
			var long sync.WaitGroup
			for range 8 {
				long.Go(func() {
					if err := (task{Length: 60_000}).perform(pool, host.kind(Dedicated)); err != nil {
						t.Error(err)
					}
				})
			}
			time.Sleep(time.Second)
			began := time.Now()
			if err := (task{}).perform(pool, host.kind(Exclusive)); err != nil || time.Since(began) > time.Second {
				t.Errorf("a short task waited %v, with the error %v", time.Since(began), err)
			}
			long.Wait()
			if host.refused > 1 {
				t.Errorf("the host refused %d sessions", host.refused)
			}
			pool.Close()
			time.Sleep(time.Minute)
		})
	}
}

func TestOnlyALongWaitOpensAnotherSession(t *testing.T) {
	for _, c := range []struct {
		name            string
		startup, length int
		sessions        int
	}{
		{"short tasks", 0, 10, 1},
		{"a host that is slow at everything", 2000, 150, 1},
		{"tasks that hang", 0, 60_000, maxExclusive},
	} {
		synctest.Test(t, func(t *testing.T) {
			host := &model{limit: 10, random: rand.New(rand.NewPCG(1, 2))}
			pool := NewPool(host.openSession, 0)
			kind := &Kind[*modelSession]{Use: Exclusive, Prepare: func(_ context.Context, s Session) (*modelSession, error) {
				time.Sleep(time.Duration(c.startup) * time.Millisecond)
				return s.(*modelSession), nil
			}}
			var running sync.WaitGroup
			for range 10 {
				running.Go(func() {
					if err := (task{Length: c.length}).perform(pool, kind); err != nil {
						t.Error(err)
					}
				})
			}
			running.Wait()
			if host.most != c.sessions {
				t.Errorf("%s: %d sessions, want %d", c.name, host.most, c.sessions)
			}
			pool.Close()
			time.Sleep(time.Minute)
		})
	}
}
