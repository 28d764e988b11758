package swarm

import (
	"cmp"
	"context"
	"net"
	"syscall"
)

// listenOnLoopback takes one port of every loopback address and of no other. A listener for each host would double the open files.
func listenOnLoopback() (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var bindErr error
		err := socket.Control(func(fd uintptr) { bindErr = syscall.BindToDevice(int(fd), "lo") })
		return cmp.Or(err, bindErr)
	}}
	return config.Listen(context.Background(), "tcp4", ":0")
}
