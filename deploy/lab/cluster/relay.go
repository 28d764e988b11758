package cluster

import (
	"net"
	"sync"
)

// State is the condition of a link.
type State int

const (
	// Up passes everything on.
	Up State = iota
	// Cut closes the link's connections, and new ones at once.
	Cut
	// BlackHole passes nothing and closes nothing. As in TCP, what was sent meanwhile arrives once the link is Up.
	BlackHole
)

func (s State) String() string { return [...]string{"up", "cut", "black-holed"}[s] }

// A Relay is the way to one destination. All dial the same Endpoint, as they would a real
// machine, yet each process of the cluster has a link of its own. All other processes share the link of nil.
type Relay struct {
	cluster     *Cluster
	destination string
	listener    net.Listener

	mu      sync.Mutex
	changed sync.Cond
	closed  bool
	states  map[*Process]State
	// dialers has the process behind each open connection, on both sides of the relay.
	dialers map[net.Conn]*Process
}

// Relay opens a way to destination, a HOST:PORT, that lasts as long as the cluster.
func (c *Cluster) Relay(destination string) (*Relay, error) {
	address, err := c.reserveAddress()
	if err != nil {
		return nil, err
	}
	r := &Relay{cluster: c, destination: destination, states: map[*Process]State{}, dialers: map[net.Conn]*Process{}}
	r.changed.L = &r.mu
	if r.listener, err = net.Listen("tcp", net.JoinHostPort(address, relayPort)); err != nil {
		return nil, err
	}
	c.closers = append(c.closers, r)
	go func() {
		for {
			near, err := r.listener.Accept()
			if err != nil {
				return
			}
			go r.serve(near)
		}
	}()
	return r, nil
}

// Endpoint is where to dial.
func (r *Relay) Endpoint() *net.TCPAddr { return r.listener.Addr().(*net.TCPAddr) }

func (r *Relay) or(direct string) string {
	if r == nil {
		return direct
	}
	return r.Endpoint().String()
}

// Set changes the link from a process to the destination.
func (r *Relay) Set(from *Process, state State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.states[from] = state
	for conn, dialer := range r.dialers {
		if dialer == from && state == Cut {
			conn.Close()
		}
	}
	r.changed.Broadcast()
}

// Dialer returns the process behind the open connection that the destination sees coming from a port.
func (r *Relay) Dialer(port int) *Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	for conn, dialer := range r.dialers {
		if conn.LocalAddr().(*net.TCPAddr).Port == port {
			return dialer
		}
	}
	return nil
}

// Close cuts every link for good.
func (r *Relay) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for conn := range r.dialers {
		conn.Close()
	}
	r.changed.Broadcast()
	return r.listener.Close()
}

func (r *Relay) serve(near net.Conn) {
	from := r.cluster.dialer(near)
	defer r.track(near, from)()
	if !r.passes(from) {
		return
	}
	// Nodes tell each other where a peer dials from. This address leads them to no way around the relays.
	outward := net.Dialer{LocalAddr: &net.TCPAddr{IP: r.Endpoint().IP}}
	far, err := outward.Dial("tcp", r.destination)
	if err != nil {
		return
	}
	defer r.track(far, from)()
	go r.forward(near, far, from)
	r.forward(far, near, from)
}

func (r *Relay) track(conn net.Conn, from *Process) (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dialers[conn] = from
	return func() {
		conn.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.dialers, conn)
	}
}

func (r *Relay) forward(to, source net.Conn, from *Process) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := source.Read(buffer)
		if !r.passes(from) || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// passes waits out a black hole, and reports whether the link is up then.
func (r *Relay) passes(from *Process) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.states[from] == BlackHole && !r.closed {
		r.changed.Wait()
	}
	return r.states[from] == Up && !r.closed
}
