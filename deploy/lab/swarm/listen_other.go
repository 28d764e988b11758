//go:build !linux

package swarm

import (
	"errors"
	"net"
)

func listenOnLoopback() (net.Listener, error) { return nil, errors.New("it needs Linux") }
