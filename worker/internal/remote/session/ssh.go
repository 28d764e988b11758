package session

import (
	"errors"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
)

// OverSSH opens sessions on conn.
func OverSSH(conn ssh.Conn) Opener {
	return func() (Session, error) {
		channel, requests, err := conn.OpenChannel("session", nil)
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
			return nil, ErrRefused
		}
		if err != nil {
			return nil, ErrLost
		}
		s := &sshSession{Channel: channel, done: make(chan struct{})}
		go func() {
			ssh.DiscardRequests(requests)
			// sshd frees a slot a little after it closes the channel, but before it answers this.
			_, _, err := conn.SendRequest("keepalive@openssh.com", true, nil)
			s.connLost = err != nil
			close(s.done)
		}()
		return s, nil
	}
}

type sshSession struct {
	ssh.Channel
	closing  sync.Once
	done     chan struct{}
	connLost bool
}

func (s *sshSession) Start() error {
	// Every login shell reads these two words alike.
	accepted, err := s.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{"exec /bin/sh"}))
	switch {
	case err != nil:
		return ErrWithdrawn // If the whole connection broke, the next try says so.
	case !accepted:
		return schemas.Failf(schemas.CodeUnsupported, "the SSH server does not let this account run commands; log in as one that has a shell")
	}
	return nil
}

func (s *sshSession) Stderr() io.Reader     { return s.Channel.Stderr() }
func (s *sshSession) Done() <-chan struct{} { return s.done }
func (s *sshSession) ConnLost() bool        { return s.connLost }

func (s *sshSession) Close() {
	// On a dead link even this short write can block.
	s.closing.Do(func() { go s.Channel.Close() })
}
