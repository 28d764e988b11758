package worker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/remote"
	"terraform.local/tfsystem/worker/internal/sshconn"
	"terraform.local/tfsystem/worker/internal/sshconn/hostkeys"
)

// hosts keeps one remote.Machine on each pooled connection.
type hosts struct {
	pool *sshconn.Pool
	// shared says that the jobs come from other machines, so that this one is not theirs to change.
	shared   bool
	watchers sync.WaitGroup

	mu     sync.Mutex
	local  *remote.Machine
	logins map[schemas.Machine]map[*sshconn.Conn]*remote.Machine
}

// connection is one job's hold on a machine.
type connection struct {
	machine  *remote.Machine
	identity schemas.Machine
	// ssh is nil for the local machine.
	ssh *sshconn.Conn
}

func newHosts(queue *broker.Queue, config Config) (*hosts, error) {
	h := &hosts{shared: queue.Shared(), logins: map[schemas.Machine]map[*sshconn.Conn]*remote.Machine{}}
	if !h.shared {
		h.pool = sshconn.NewPool(config.CacheDir)
		return h, nil
	}
	allowed, err := sshconn.ParseAllowed(config.Allow)
	if err != nil {
		return nil, err
	}
	h.pool = sshconn.NewSharedPool(sshconn.Sharing{
		Allowed: allowed, ConfigFile: config.SSHConfig,
		HostKeys: func(name string) hostkeys.Register { return queue.HostKeyRegister(name) },
	})
	return h, nil
}

// close must wait until no job is left.
func (h *hosts) close() {
	h.pool.Close()
	if h.local != nil {
		h.local.Close()
	}
	h.watchers.Wait()
}

// isLocal follows an undo to where the change was made, whatever the name means now.
func isLocal(target schemas.Target) bool {
	if target.KnownOnly && target.Known.Address != "" {
		return target.Known.Address == schemas.LocalHost
	}
	return cmp.Or(target.Address, target.Host) == schemas.LocalHost
}

func (h *hosts) connect(ctx context.Context, since time.Time, target schemas.Target, settings schemas.SSH) (connection, error) {
	if isLocal(target) {
		if h.shared {
			return connection{}, schemas.Failf(schemas.CodeForbidden,
				"a shared worker runs no job on its own machine; reach the machine over SSH, or use a provider block without queue")
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.local == nil {
			h.local = remote.Local()
		}
		return connection{machine: h.local, identity: schemas.Machine{Address: schemas.LocalHost}}, nil
	}
	conn, err := h.pool.Get(ctx, since, target, settings)
	if err != nil {
		return connection{}, err
	}
	return connection{machine: h.machineOn(conn, settings.MaxSessions), identity: conn.Machine, ssh: conn}, nil
}

func (h *hosts) machineOn(conn *sshconn.Conn, maxSessions int) *remote.Machine {
	h.mu.Lock()
	defer h.mu.Unlock()
	if machine := h.logins[conn.Machine][conn]; machine != nil {
		return machine
	}
	if h.logins[conn.Machine] == nil {
		h.logins[conn.Machine] = map[*sshconn.Conn]*remote.Machine{}
	}
	machine := remote.OverSSH(conn.Client, maxSessions)
	h.logins[conn.Machine][conn] = machine
	h.watchers.Go(func() {
		<-conn.Done()
		machine.Close()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.logins[conn.Machine], conn)
		if len(h.logins[conn.Machine]) == 0 {
			delete(h.logins, conn.Machine)
		}
	})
	return machine
}

func (h *hosts) load() (load Load) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, logins := range h.logins {
		for _, machine := range logins {
			load.Connections++
			load.Sessions += machine.Sessions()
		}
	}
	return load
}

// endLogins makes later jobs log in to a machine anew, as whichever user.
func (h *hosts) endLogins(identity schemas.Machine) { h.endLoginsOf(identity, []string{"root"}) }

// endLoginsOf is endLogins for some users. Any login may have sessions of root's.
func (h *hosts) endLoginsOf(identity schemas.Machine, users []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for conn := range h.logins[identity] {
		if slices.ContainsFunc(users, func(user string) bool { return user == "root" || strings.EqualFold(user, conn.Client.User()) }) {
			conn.Retire()
		}
	}
}

func (c connection) release() {
	if c.ssh != nil {
		c.ssh.Release()
	}
}

// ping makes one round trip, since a pooled connection may have outlived its host. It needs no session.
func (c connection) ping(ctx context.Context) error {
	if c.ssh == nil {
		return nil
	}
	return wait.Call(ctx, func() error {
		if _, _, err := c.ssh.Client.SendRequest("keepalive@openssh.com", true, nil); err != nil {
			return schemas.Failf(schemas.CodeLost, "the connection broke: %v; check the host and the network", err)
		}
		return nil
	})
}

// retire is for a connection on which a job was cut off, which the pool may not have noticed yet.
func (c connection) retire() {
	if c.ssh != nil {
		c.ssh.Retire()
	}
}
