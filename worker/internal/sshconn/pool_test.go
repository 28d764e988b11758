package sshconn

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
)

// together runs n calls at once.
func together(n int, call func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { call(i) })
	}
	all.Wait()
}

// instance makes a route of its own to a host.
func instance(target schemas.Target, i int) schemas.Target {
	target.InstanceID = fmt.Sprint("i-", i)
	return target
}

func TestEveryNameOfAHostSharesOneDial(t *testing.T) {
	c, host := newClient(t), rootless(t)
	c.write(".ssh/config", host.ClientConfig("web alias", host.KeyFile))
	conns := make([]*Conn, 50)
	together(len(conns), func(i int) {
		targets := []schemas.Target{{Host: "web"}, {Host: "alias", Sudo: true}, {Host: "db", Address: "web", AwaitBoot: true}}
		conns[i], _ = c.Get(t.Context(), time.Time{}, targets[i%len(targets)], schemas.SSH{})
	})
	warm := c.connect(schemas.Target{Host: "web"}, schemas.SSH{})
	for _, conn := range conns {
		if conn != warm {
			t.Fatalf("got %p and %p", conn, warm)
		}
	}
	expectLogins(t, host, 1)
	if want := (schemas.Machine{Address: host.Endpoint(), HostKey: "ssh-ed25519 " + fingerprint(t, host.HostKey)}); warm.Machine != want {
		t.Errorf("got %v, want %v", warm.Machine, want)
	}
}

func TestPooledConnectionNeedsTheSameCredentials(t *testing.T) {
	c, host := newClient(t), rootless(t)
	c.connect(at(host), keyOf(host))
	c.fails(at(host), withKey(host, c.newKey("stranger")), schemas.CodeLogin)
}

func TestRedialsAfterABreak(t *testing.T) {
	c, host := newClient(t), rootless(t)
	first := c.connect(at(host), keyOf(host))
	check(t, host.DropConnections())
	eventually(t, "the break is noticed", func() bool { return ended(first) })
	second := c.connect(at(host), keyOf(host))
	if first.Release(); ended(second) {
		t.Error("releasing the broken connection ended the new one")
	}
}

func TestRetiredConnectionServesItsHolders(t *testing.T) {
	c, host := newClient(t), rootless(t)
	old := c.connect(at(host), keyOf(host))
	old.Retire()
	if c.connect(at(host), keyOf(host)) == old {
		t.Fatal("a retired connection was handed out")
	}
	works(t, old)
	if old.Release(); !ended(old) {
		t.Error("it outlived its last holder")
	}
}

func TestKeepalives(t *testing.T) {
	c, host := newClient(t, func(e *environment) { e.keepalive = 200 * time.Millisecond }), rootless(t)
	line := newRelay(t, host.Endpoint())
	conn := c.connect(line.target(), keyOf(host))
	before := line.uploads.Load()
	eventually(t, "keepalives outlast the allowance for silence", func() bool { return line.uploads.Load() > before+missedKeepalives })
	works(t, conn)
	line.mute.Store(true)
	eventually(t, "the silence is noticed", func() bool { return ended(conn) })
	line.mute.Store(false)
	c.connect(line.target(), keyOf(host))
}

func TestIdleConnectionsExpire(t *testing.T) {
	c := newClient(t, func(e *environment) { e.keepalive, e.idleExpiry = 200*time.Millisecond, 50*time.Millisecond })
	host := rootless(t)
	held, idle := c.connect(instance(at(host), 1), keyOf(host)), c.connect(instance(at(host), 2), keyOf(host))
	idle.Release()
	eventually(t, "the idle route is forgotten", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return ended(idle) && len(c.slots) == 1
	})
	works(t, held)
}

func TestFullPoolEvictsTheLongestIdleAndNeverTheHeld(t *testing.T) {
	c, host := newClient(t, func(e *environment) { e.capacity = 2 }), rootless(t)
	connect := func(i int) *Conn { return c.connect(instance(at(host), i), keyOf(host)) }
	first, second := connect(1), connect(2)
	second.Release()
	first.Release()
	third := connect(3)
	if ended(first) || !ended(second) {
		t.Fatalf("ended: first %v, second %v", ended(first), ended(second))
	}

	connect(1)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := c.Get(ctx, time.Time{}, instance(at(host), 4), keyOf(host)); !schemas.HasCode(err, schemas.CodeTimeout) {
		t.Fatalf("a full pool gave %v", err)
	}
	expectLogins(t, host, 3)
	time.AfterFunc(50*time.Millisecond, third.Release)
	connect(4)
	works(t, first)
}

func TestManyHostsPassThroughASmallPool(t *testing.T) {
	c, host := newClient(t, func(e *environment) { e.capacity = 2 }), rootless(t)
	settings := keyOf(host)
	settings.Jump = []string{host.Endpoint()}
	together(8, func(i int) {
		conn, err := c.Get(t.Context(), time.Time{}, instance(at(host), i), settings)
		if err != nil {
			t.Error(err)
			return
		}
		conn.Release()
	})
	c.Close()
	if c.load != 0 {
		t.Errorf("a load of %d is left", c.load)
	}
}

func TestBusyHostIsDialledAgain(t *testing.T) {
	c, host := newClient(t, func(e *environment) { e.busyPause = 200 * time.Millisecond }), rootless(t, "MaxStartups 1")
	occupant, err := net.Dial("tcp", host.Endpoint())
	check(t, err)
	defer occupant.Close()
	_, err = occupant.Read(make([]byte, 1))
	check(t, err)
	together(2, func(i int) {
		if i == 0 {
			eventually(t, "sshd turns a dial away", func() bool { return strings.Contains(host.SSHDLog(), "MaxStartups") })
			occupant.Close()
		} else if _, err := c.Get(t.Context(), time.Time{}, at(host), keyOf(host)); err != nil {
			t.Error(err)
		}
	})
}

func TestDeadHostCostsOneTimeoutAndDelaysNoOther(t *testing.T) {
	c, host := newClient(t), rootless(t)
	dead, settings := mutedRelay(t, host), keyOf(host)
	settings.ConnectTimeout = schemas.Duration(500 * time.Millisecond)
	settings.Fallbacks = []schemas.Login{{User: "other"}}
	together(20, func(int) {
		if _, err := c.Get(t.Context(), time.Time{}, dead.target(), settings); !schemas.HasCode(err, schemas.CodeUnreachable) {
			t.Errorf("got %v", err)
		}
	})
	c.fails(dead.target(), settings, schemas.CodeUnreachable, "did not answer within 500ms", "connect_timeout")
	dead.expectDials(t, 1)

	settings.ConnectTimeout = schemas.Duration(time.Hour)
	pending := c.getLater(t.Context(), dead.target(), settings)
	eventually(t, "a longer timeout gets a new dial", func() bool { return dead.dials.Load() == 2 })
	c.connect(at(host), keyOf(host))
	if c.Close(); !schemas.HasCode(<-pending, schemas.CodeCanceled) {
		t.Error("closing the pool did not cancel the wait")
	}
	c.fails(at(host), keyOf(host), schemas.CodeCanceled, "shutting down")
}

func TestDialOutlivesTheJobThatBeganIt(t *testing.T) {
	c, host := newClient(t), rootless(t)
	slow := mutedRelay(t, host)
	ctx, cancel := context.WithCancel(t.Context())
	pending := c.getLater(ctx, slow.target(), keyOf(host))
	eventually(t, "the dial begins", func() bool { return slow.dials.Load() == 1 })
	if cancel(); !schemas.HasCode(<-pending, schemas.CodeCanceled) {
		t.Fatal("the wait was not canceled")
	}
	slow.mute.Store(false)
	c.connect(slow.target(), keyOf(host))
	slow.expectDials(t, 1)
}

func TestAwaitsBoot(t *testing.T) {
	c, host := newClient(t), labtest.Host(t, lab.Options{Flavor: lab.Rootless, Stopped: true})
	c.fails(at(host), keyOf(host), schemas.CodeUnreachable, host.Endpoint(), "connection refused")
	pending := c.getLater(t.Context(), booting(at(host)), keyOf(host))
	time.Sleep(200 * time.Millisecond)
	check(t, host.StartSSHD())
	check(t, <-pending)
	c.connect(at(host), keyOf(host))
	expectLogins(t, host, 1)
}

func TestAwaitsTheEndOfNologin(t *testing.T) {
	c, host := newClient(t), labtest.Host(t, lab.Options{})
	check(t, host.WriteFile("/run/nologin", []byte("System is booting up. Unprivileged users are not permitted to log in yet.\n"), 0o644))
	c.fails(at(host), keyOf(host), schemas.CodeUnreachable, "is booting")
	pending := c.getLater(t.Context(), booting(at(host)), keyOf(host))
	run(t, host, "sleep 0.2; rm /run/nologin")
	check(t, <-pending)
}

func TestHostThatNeverBootsCostsOneWait(t *testing.T) {
	c := newClient(t, func(e *environment) { e.bootWait = 300 * time.Millisecond })
	host := labtest.Host(t, lab.Options{Flavor: lab.Rootless, Stopped: true})
	c.fails(booting(at(host)), keyOf(host), schemas.CodeUnreachable, "waited 300ms", "connection refused")
	if again := c.fails(booting(at(host)), keyOf(host), schemas.CodeUnreachable); strings.Contains(again.Message, "waited") {
		t.Errorf("a second job waited too: %v", again)
	}
	bounded := keyOf(host)
	bounded.ConnectTimeout = schemas.Duration(time.Second)
	c.fails(booting(at(host)), bounded, schemas.CodeUnreachable, "waited 1s")

	check(t, host.StartSSHD())
	eventually(t, "the host is given another chance", func() bool { return <-c.getLater(t.Context(), booting(at(host)), bounded) == nil })
}

func TestPortThatWaitsForTheClientToSpeak(t *testing.T) {
	c, host := newClient(t), rootless(t)
	shared := newRelay(t, host.Endpoint())
	shared.clientFirst.Store(true)
	c.connect(shared.target(), keyOf(host))
}

func TestPortThatIsNotSSH(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	newClient(t).fails(schemas.Target{Host: web.Listener.Addr().String()}, schemas.SSH{}, schemas.CodeUnreachable, "check that this is an SSH port")
}

func TestUnknownNameIsExplained(t *testing.T) {
	failure := unanswered("wbe:22", time.Second, &net.OpError{Op: "dial", Err: &net.DNSError{Name: "wbe", Err: "no such host"}})
	if failure.Code != schemas.CodeUnreachable || !strings.HasPrefix(failure.Message, "cannot resolve wbe: no such host; check the name") {
		t.Errorf("got %+v", failure)
	}
}

func BenchmarkWarmGet(b *testing.B) {
	c, host := newClient(b, func(e *environment) { e.configRecheck = time.Second }), rootless(b)
	target, settings := at(host), keyOf(host)
	c.connect(target, settings)
	b.ReportAllocs()
	for b.Loop() {
		conn, err := c.Get(b.Context(), time.Time{}, target, settings)
		check(b, err)
		conn.Release()
	}
}

func BenchmarkDial(b *testing.B) {
	c, host := newClient(b), rootless(b)
	for b.Loop() {
		conn, err := c.Get(b.Context(), time.Time{}, at(host), keyOf(host))
		check(b, err)
		conn.Retire()
		conn.Release()
	}
}

// BenchmarkColdFleet logs in 200 times at once.
func BenchmarkColdFleet(b *testing.B) {
	c, host := newClient(b), rootless(b, "MaxStartups 200")
	for b.Loop() {
		c = c.restarted()
		together(200, func(i int) {
			if _, err := c.Get(b.Context(), time.Time{}, instance(at(host), i), keyOf(host)); err != nil {
				b.Error(err)
			}
		})
		c.Close()
	}
}

func TestAPoolThatHasOverflowedKeepsFewIdle(t *testing.T) {
	c, host := newClient(t, func(e *environment) { e.capacity, e.idleInOverflow = 3, 1 }), rootless(t)
	visit := func(i int) *Conn {
		conn := c.connect(instance(at(host), i), keyOf(host))
		conn.Release()
		return conn
	}
	first, second, third := visit(1), visit(2), visit(3)
	if ended(first) || ended(second) || ended(third) {
		t.Fatal("a connection was closed although all fit")
	}
	if fourth := visit(4); !ended(first) || !ended(second) || !ended(third) || ended(fourth) {
		t.Errorf("ended: %v %v %v %v; want all but the last", ended(first), ended(second), ended(third), ended(fourth))
	}
}
