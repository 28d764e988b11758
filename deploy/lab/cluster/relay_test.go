package cluster

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab/labtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRelayFailsOneProcessLink(t *testing.T) {
	labtest.Require(t, runtime.GOOS == "linux", "needs Linux")
	destination := must(net.Listen("tcp", "127.0.0.1:0"))
	defer destination.Close()
	self := &Process{life: &life{Process: must(os.FindProcess(os.Getpid()))}}
	c := &Cluster{processes: []*Process{self}}
	defer func() {
		self.life = nil // Or Close would kill this test.
		c.Close()
	}()
	relay := must(c.Relay(destination.Addr().String()))
	near := must(net.Dial("tcp", relay.Endpoint().String()))
	defer near.Close()
	far := must(destination.Accept())
	defer far.Close()
	receive := func(on net.Conn, within time.Duration) error {
		_ = on.SetReadDeadline(time.Now().Add(within))
		_, err := on.Read(make([]byte, 1))
		return err
	}

	relay.Set(nil, Cut)
	must(near.Write([]byte{1}))
	if err := receive(far, patience); err != nil || relay.Dialer(far.RemoteAddr().(*net.TCPAddr).Port) != self {
		t.Errorf("the connection was not taken for this process's: %v", err)
	}
	relay.Set(self, BlackHole)
	must(near.Write([]byte{2}))
	if err := receive(far, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a black hole gave %v", err)
	}
	relay.Set(self, Up)
	if err := receive(far, patience); err != nil {
		t.Errorf("what a black hole held did not arrive: %v", err)
	}
	relay.Set(self, Cut)
	later := must(net.Dial("tcp", relay.Endpoint().String()))
	defer later.Close()
	for _, conn := range []net.Conn{near, far, later} {
		if err := receive(conn, patience); !errors.Is(err, io.EOF) {
			t.Errorf("a cut link gave %v", err)
		}
	}
}
