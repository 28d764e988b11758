// Package swarm simulates more SSH hosts than one machine could really run, for benchmarks of scale.
//
// SSH is real: each host has its own loopback address and host key. What lies behind it is
// not. A host answers the worker's session start-up without running a shell, and then
// serves SFTP from memory, which is enough to create and read small files.
package swarm

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Dir is the directory that every host starts with, empty.
const Dir = "/srv"

// Swarm is a set of hosts inside this process.
type Swarm struct {
	Hosts []*Host
	// Port is the same on every host.
	Port uint16

	login     []byte
	listener  net.Listener
	byAddress map[netip.Addr]*Host
	closed    chan struct{}
	serving   sync.WaitGroup
	logins    atomic.Int64
}

// Host is one member of a Swarm.
type Host struct {
	Address netip.Addr

	key  ssh.Signer
	disk *disk
}

// Start starts count hosts, which let any user in who has the key of login.
func Start(count int, login ssh.PublicKey) (*Swarm, error) {
	s := &Swarm{login: login.Marshal(), byAddress: map[netip.Addr]*Host{}, closed: make(chan struct{})}
	for address := netip.MustParseAddr("127.128.0.1"); len(s.Hosts) < count; address = address.Next() {
		_, private, err := ed25519.GenerateKey(nil)
		if err != nil {
			return nil, err
		}
		host := &Host{Address: address, disk: newDisk()}
		if host.key, err = ssh.NewSignerFromKey(private); err != nil {
			return nil, err
		}
		s.Hosts, s.byAddress[address] = append(s.Hosts, host), host
	}
	var err error
	if s.listener, err = listenOnLoopback(); err != nil {
		return nil, fmt.Errorf("starting the swarm: %w", err)
	}
	s.Port = netip.MustParseAddrPort(s.listener.Addr().String()).Port()
	s.serving.Go(s.accept)
	return s, nil
}

// Close ends every connection.
func (s *Swarm) Close() {
	close(s.closed)
	_ = s.listener.Close()
	s.serving.Wait()
}

// Logins counts those on all hosts so far.
func (s *Swarm) Logins() int64 { return s.logins.Load() }

// KnownHosts is the text of a known_hosts file for all hosts.
func (s *Swarm) KnownHosts() string {
	var text strings.Builder
	for _, host := range s.Hosts {
		fmt.Fprintln(&text, knownhosts.Line([]string{netip.AddrPortFrom(host.Address, s.Port).String()}, host.key.PublicKey()))
	}
	return text.String()
}

// Files returns the content of everything below Dir, by path. A directory, such as a lock left behind, ends in a slash.
func (h *Host) Files() map[string]string { return h.disk.list() }

// Edit changes the content of a file that exists, as somebody on the host might.
func (h *Host) Edit(file, content string) error {
	h.disk.mu.Lock()
	defer h.disk.mu.Unlock()
	found := h.disk.find(file)
	if found == nil {
		return fmt.Errorf("%s has no %s", h.Address, file)
	}
	found.content = []byte(content)
	return nil
}

func (s *Swarm) accept() {
	for {
		socket, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.serving.Go(func() { s.serve(socket) })
	}
}

func (s *Swarm) serve(socket net.Conn) {
	defer socket.Close()
	host := s.byAddress[netip.MustParseAddrPort(socket.LocalAddr().String()).Addr()]
	if host == nil {
		return
	}
	config := &ssh.ServerConfig{PublicKeyCallback: s.admit}
	config.AddHostKey(host.key)
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	s.logins.Add(1)
	s.serving.Go(func() { ssh.DiscardRequests(requests) })
	for {
		select {
		case opening, alive := <-channels:
			if !alive {
				return
			}
			s.serving.Go(func() { host.session(opening) })
		case <-s.closed:
			return
		}
	}
}

func (s *Swarm) admit(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
	if !bytes.Equal(key.Marshal(), s.login) {
		return nil, errors.New("unknown key")
	}
	return &ssh.Permissions{}, nil
}
