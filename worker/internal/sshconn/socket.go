package sshconn

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

// socket carries one SSH connection. Closing it ends every read and write at once, whatever the
// other end does.
type socket struct {
	net.Conn
	reader *bufio.Reader
	// heard is set whenever bytes arrive.
	heard atomic.Bool
	// ahead counts the bytes that greet has sent and the SSH client has yet to write.
	ahead int
}

const clientVersion = "SSH-2.0-tfsystem"

func newSocket(conn net.Conn) *socket {
	// The buffer only has to hold the peek at the greeting. Larger reads pass it by.
	return &socket{Conn: conn, reader: bufio.NewReaderSize(conn, 64)}
}

func (s *socket) Read(buffer []byte) (int, error) {
	n, err := s.reader.Read(buffer)
	if n > 0 {
		s.heard.Store(true)
	}
	return n, err
}

func (s *socket) Write(data []byte) (int, error) {
	sent := min(s.ahead, len(data))
	s.ahead -= sent
	if sent == len(data) {
		return sent, nil
	}
	n, err := s.Conn.Write(data[sent:])
	return sent + n, err
}

// greet returns once the server has begun to speak. It speaks first, since a port that is shared
// with other protocols waits to hear which one is wanted.
func (s *socket) greet() error {
	s.ahead, _ = io.WriteString(s.Conn, clientVersion+"\r\n") // the read fails too, and tells more
	if _, err := s.reader.Peek(1); err != nil {
		return err
	}
	if said, _ := s.reader.Peek(s.reader.Buffered()); bytes.HasPrefix(said, []byte("Not allowed at this time")) {
		return errTurnedAway
	}
	return nil
}

// errTurnedAway is how OpenSSH, from 9.8 on, hangs up on a source that it penalises, and at MaxStartups.
var errTurnedAway = fmt.Errorf("not allowed at this time: %w", io.EOF)

// bridge puts a pipe in front of a stream that may be slow to close, as a channel of a dead jump
// host is. It calls hangUp, which must end the stream, once the pipe is closed.
func (p *Pool) bridge(from io.Reader, to io.Writer, hangUp func()) net.Conn {
	near, far := net.Pipe()
	closed := make(chan struct{})
	p.running.Go(func() {
		_, _ = io.Copy(far, from) // the SSH client notices how it ended
		far.Close()
	})
	p.running.Go(func() {
		_, _ = io.Copy(to, far)
		// Reading on keeps the client from blocking before it has seen the stream's last words.
		_, _ = io.Copy(io.Discard, far)
	})
	p.running.Go(func() {
		<-closed
		hangUp()
	})
	return bridged{near, sync.OnceFunc(func() { close(closed) })}
}

type bridged struct {
	net.Conn
	onClose func()
}

func (b bridged) Close() error {
	defer b.onClose()
	return b.Conn.Close()
}

// tunnel opens a connection through a jump host, and takes over the hold on that.
func (p *Pool) tunnel(ctx context.Context, jump *Conn, address string) (net.Conn, error) {
	channel, err := jump.Client.DialContext(ctx, "tcp", address)
	if err != nil {
		jump.Release()
		return nil, err
	}
	return p.bridge(channel, channel, func() {
		jump.Release()
		channel.Close()
	}), nil
}

// startProxy runs a ProxyCommand for as long as the connection is open.
func (p *Pool) startProxy(command string, complaints *outputBuffer) (net.Conn, error) {
	ctx, kill := context.WithCancel(context.Background())
	cmd := sshconfig.Shell(ctx, "exec "+command)
	cmd.Stderr = complaints
	var output io.Reader
	input, err := cmd.StdinPipe()
	if err == nil {
		output, err = cmd.StdoutPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	complaints.writers.Add(1)
	return p.bridge(output, input, func() {
		defer complaints.writers.Done()
		defer kill()
		_ = cmd.Cancel() // also the children of a command that has ended by itself
		_ = cmd.Wait()
	}), nil
}

// outputBuffer keeps the start of what a program or a host says. It is safe for concurrent use.
type outputBuffer struct {
	// writers are the programs that may yet say more.
	writers sync.WaitGroup

	mu   sync.Mutex
	text []byte
}

func (e *outputBuffer) Write(text []byte) (int, error) {
	const limit = 4 << 10
	e.mu.Lock()
	defer e.mu.Unlock()
	e.text = append(e.text, text[:min(len(text), limit-len(e.text))]...)
	return len(text), nil
}

// final returns the text once the connection is closed, with nothing that could steer a terminal.
func (e *outputBuffer) final() string {
	e.writers.Wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.TrimSpace(strings.Map(func(char rune) rune {
		if unicode.IsControl(char) && char != '\n' && char != '\t' {
			return -1
		}
		return char
	}, string(e.text)))
}
