// Package session starts shells on a host, and shares out the few that the host allows at a time.
package session

import (
	"context"
	"errors"
	"io"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

// Session is one /bin/sh on a host, with its standard streams.
type Session interface {
	io.ReadWriter
	Stderr() io.Reader
	// Start runs the shell. Until then the session only takes up a slot.
	Start() error
	// CloseWrite ends the shell's input. It must not overlap a Write.
	CloseWrite() error
	// Close lets go of the streams without waiting. It may be repeated.
	Close()
	// Done is closed when the shell has ended and its slot can be used again.
	Done() <-chan struct{}
	// ConnLost, once the session is gone, reports whether the whole connection is.
	ConnLost() bool
}

// Opener makes a Session. It fails with ErrRefused if the host has no slot for it.
type Opener func() (Session, error)

var (
	// ErrRefused stays between an Opener and its Pool.
	ErrRefused = errors.New("the host refused a session")
	// ErrWithdrawn is the failure of a session that closed before it ran anything, where another may not. Some
	// releases of Dropbear do that to a new session whenever another ends. The Pool tries again.
	ErrWithdrawn = errors.New("the host withdrew a session")
	// ErrLost is the failure of anything that a broken connection cut short.
	ErrLost error = schemas.Failf(schemas.CodeLost, "the connection to the host broke; apply again")
)

// Send writes data to s. If ctx ends first the write goes on, so data and s must not be used again.
func Send(ctx context.Context, s io.Writer, data []byte) error {
	return wait.Call(ctx, func() error {
		if _, err := s.Write(data); err != nil {
			return ErrLost
		}
		return nil
	})
}
