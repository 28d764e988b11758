// Package remote implements jobs.Host over SSH and on the local machine.
//
// Both are the same code over different sessions: package session shares those
// out, shell runs scripts in them, and files reads, locks and writes.
package remote

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/worker/internal/remote/coalesce"
	"terraform.local/tfsystem/worker/internal/remote/files"
	"terraform.local/tfsystem/worker/internal/remote/session"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// Machine is one connection to a host, shared by its jobs.
type Machine struct {
	pool    *session.Pool
	lookups lookupCache

	mu       sync.Mutex
	accounts map[Rights]*account
}

// Rights are those that a job acts with.
type Rights = shell.Rights

// account is what the jobs with the same rights share.
type account struct {
	shell  *shell.Account
	files  *files.System
	record recordCache
	// queries and gatherings are by script.
	queries    coalesce.Group[string, struct{}, jobs.Output]
	gatherings coalesce.Group[string, string, gathered]
	// labelChecks has one key.
	labelChecks coalesce.Group[struct{}, []string, labelCheck]
	login       atomic.Pointer[jobs.Login]
	created     time.Time
}

// OverSSH reaches a host through client. A maxSessions of 0 learns the host's limit.
func OverSSH(client *ssh.Client, maxSessions int) *Machine {
	return newMachine(session.OverSSH(client), maxSessions)
}

// Local is the machine that this process runs on.
func Local() *Machine { return newMachine(session.Local, 0) }

func newMachine(open session.Opener, maxSessions int) *Machine {
	return &Machine{pool: session.NewPool(open, maxSessions), accounts: map[Rights]*account{}}
}

// Close ends the machine's sessions. It leaves the SSH client open.
func (m *Machine) Close() { m.pool.Close() }

// Sessions counts those that are open.
func (m *Machine) Sessions() int { return m.pool.Size() }

// Host returns the view of a job that uses nothing cached before since. It shares lookups only with jobs that give the same time.
func (m *Machine) Host(since time.Time, key Rights) *Host {
	if !key.Sudo {
		key = Rights{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	shared, known := m.accounts[key]
	if !known || shared.shell.Rejected() && shared.created.Before(since) {
		shared = &account{created: time.Now()}
		shared.shell = shell.NewAccount(m.pool, key, files.Library)
		shared.files = files.NewSystem(m.pool, shared.shell)
		shared.record.root = key.Sudo
		m.accounts[key] = shared
	}
	return &Host{View: shared.files.View(), account: shared, lookups: &m.lookups, since: since}
}
