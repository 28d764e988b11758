package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker"
)

// pool is a shared queue with one node, in this process.
type pool struct {
	t      *testing.T
	server *server.Server
	// dir holds the workers' ssh_config and known_hosts.
	dir string
}

// newPool's workers log in with keyFile. Their configuration starts with extra.
func newPool(t *testing.T, keyFile, extra string) *pool {
	server, err := server.Start(server.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0"})
	must(t, err)
	t.Cleanup(server.Close)
	must(t, server.Prepare(t.Context()))
	p := &pool{t: t, server: server, dir: t.TempDir()}
	p.configure(keyFile, extra)
	return p
}

func (p *pool) configure(keyFile, extra string) {
	must(p.t, os.WriteFile(filepath.Join(p.dir, "config"), fmt.Appendf(nil,
		"%s\nHost *\nIdentityFile %s\nIdentityAgent none\nUserKnownHostsFile %s/known_hosts\nGlobalKnownHostsFile none\n", extra, keyFile, p.dir), 0o600))
}

func (p *pool) remote(role keys.Role, address string) broker.Remote {
	return broker.Remote{URL: "tls://" + address, Keys: p.server.Keys().Folder(role)}
}

// connect is a new run of Terraform.
func (p *pool) connect() *rig { return p.connectAt(p.server.Addr()) }

func (p *pool) connectAt(address string) *rig {
	client, err := p.remote(keys.Provider, address).Connect(p.t.Context())
	must(p.t, err)
	p.t.Cleanup(client.Close)
	return &rig{Client: client, t: p.t}
}

// member is a worker of a pool, and what it has told its log and its observer.
type member struct {
	// crash and drain return when Run has.
	crash, drain func()

	mu        sync.Mutex
	log       strings.Builder
	load      func() worker.Load
	ended     []worker.Summary
	lockWaits int
}

func (p *pool) join(config worker.Config) *member {
	queue, err := p.remote(keys.Worker, p.server.Addr()).Join(p.t.Context(), broker.Membership{Drain: time.Minute})
	must(p.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	m := &member{}
	config.SSHConfig, config.Observer, config.Log = filepath.Join(p.dir, "config"), m, slog.New(slog.NewTextHandler(m, nil))
	var running sync.WaitGroup
	running.Go(func() { _ = config.Run(ctx, queue, all.Kinds()) })
	m.crash = func() { queue.Close(); running.Wait(); cancel() }
	m.drain = func() { cancel(); running.Wait() }
	p.t.Cleanup(m.crash)
	return m
}

func (m *member) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

func (m *member) Started(load func() worker.Load) { m.locked(func() { m.load = load }) }
func (m *member) JobEnded(job worker.Summary)     { m.locked(func() { m.ended = append(m.ended, job) }) }
func (m *member) LockWaited(time.Duration)        { m.locked(func() { m.lockWaits++ }) }

func (m *member) Write(line []byte) (n int, err error) {
	m.locked(func() { n, err = m.log.Write(line) })
	return n, err
}

func (m *member) logged() (log string) {
	m.locked(func() { log = m.log.String() })
	return log
}

// bare is a recipient that brings no credentials.
func bare(host *lab.Host, user string) broker.Recipient {
	return broker.Recipient{Target: schemas.Target{Host: user + "@" + host.Endpoint()}}
}

func on(t testing.TB, host *lab.Host, script string) string {
	t.Helper()
	printed, err := host.Run(script)
	must(t, err)
	return strings.TrimSpace(printed)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never: %s", what)
		}
	}
}

func expectRefusal(t testing.TB, what string, result broker.Result, code schemas.Code, words string) {
	t.Helper()
	if result.Failure == nil || result.Failure.Code != code || !strings.Contains(result.Failure.Message, words) {
		t.Errorf("%s: got %s (%#v), want a %s failure about %q", what, result.Status, result.Failure, code, words)
	}
}
