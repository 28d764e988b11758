package session

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"terraform.local/tfsystem/schemas"
)

// Local is the Opener for the machine that this process runs on.
func Local() (Session, error) {
	s := &localSession{done: make(chan struct{})}
	if err := s.spawn(); err != nil {
		s.Close()
		return nil, schemas.Failf(schemas.CodeHost, "cannot start /bin/sh: %v", err)
	}
	return s, nil
}

type localSession struct {
	stdin, stdout, stderr *os.File
	closing               sync.Once
	done                  chan struct{}
}

// spawn makes its own pipes, since those of exec.Cmd lose unread output when the process ends.
func (s *localSession) spawn() (err error) {
	var stdin, stdout, stderr *os.File
	defer func() { closeAll(stdin, stdout, stderr) }()
	if stdin, s.stdin, err = os.Pipe(); err != nil {
		return err
	}
	if s.stdout, stdout, err = os.Pipe(); err != nil {
		return err
	}
	if s.stderr, stderr, err = os.Pipe(); err != nil {
		return err
	}
	shell := exec.Command("/bin/sh")
	shell.Stdin, shell.Stdout, shell.Stderr = stdin, stdout, stderr
	// As over SSH, there is no terminal for sudo to ask on or for Ctrl-C to come from.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := shell.Start(); err != nil {
		return err
	}
	go func() {
		_ = shell.Wait() // Scripts report their status on their output.
		close(s.done)
	}()
	return nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // It may be nil, or closed already.
	}
}

func (s *localSession) Read(buffer []byte) (int, error) { return s.stdout.Read(buffer) }
func (s *localSession) Write(data []byte) (int, error)  { return s.stdin.Write(data) }
func (s *localSession) Stderr() io.Reader               { return s.stderr }
func (s *localSession) Start() error                    { return nil }
func (s *localSession) CloseWrite() error               { return s.stdin.Close() }
func (s *localSession) Done() <-chan struct{}           { return s.done }
func (s *localSession) ConnLost() bool                  { return false }

func (s *localSession) Close() {
	s.closing.Do(func() { closeAll(s.stdin, s.stdout, s.stderr) })
}
