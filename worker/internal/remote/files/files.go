// Package files reads, locks and writes the files of a host.
//
// Shell scripts can do all of it. Where the host has an SFTP server, that takes
// the plain cases, which then start no process; whatever it cannot do or cannot
// explain goes to the shell after all.
package files

import (
	"context"
	"crypto/rand"
	_ "embed"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/worker/internal/remote/coalesce"
	"terraform.local/tfsystem/worker/internal/remote/session"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// Library defines the shell functions that a System calls.
//
//go:embed library.sh
var Library string

// Exit codes of Library's functions.
const (
	exitLost    = 90
	exitChanged = 91
	exitBusy    = 92
	exitFull    = 94
)

// small is the most content that travels inside a request or is read unasked.
const small = 64 << 10

// System is a host's files as one account sees them.
type System struct {
	shell  *shell.Account
	server *server
	// appending is held by the shell that appends.
	appending chan struct{}
	// staging prepares the replacements of each directory together.
	staging coalesce.Group[string, replacement, map[string]bool]
	// holders counts the views that have locks, and crowdedAt is when there were last several.
	holders   atomic.Int64
	crowdedAt atomic.Pointer[time.Time]
}

// NewSystem works through account, whose resident shells must have Library.
func NewSystem(pool *session.Pool, account *shell.Account) *System {
	return &System{shell: account, server: newServer(pool, account), appending: make(chan struct{}, 1)}
}

// View is one job's use of a System.
type View struct {
	*System
	token string
	fence *Fence
	// locked are the stages that Lock took. lacksLock says that it went without one.
	locked    []string
	lacksLock bool
	// inPassing is how much of a file a lock or a write may read, to spare a round trip.
	inPassing jobs.Want

	mu sync.Mutex
	// held has what stops the heartbeat of each stage.
	held map[string]context.CancelFunc
	// cached is what the last lock or write saw of its file in passing.
	// It spares round trips to the inspections of that file that follow.
	cached *cachedEntry
}

type cachedEntry struct {
	path  string
	entry jobs.Entry
}

// View starts a job.
func (s *System) View() *View {
	return &View{System: s, token: newToken(), inPassing: jobs.Want{ContentUpTo: small}, held: map[string]context.CancelFunc{}}
}

// ReadNothingUnasked keeps locks and writes from fetching the content of their files.
func (v *View) ReadNothingUnasked() { v.inPassing = jobs.Want{} }

func newToken() string { return "job-" + rand.Text() }

// Invalidate makes the next inspection look at the host.
func (v *View) Invalidate() { v.swapCached(nil) }

func (v *View) swapCached(next *cachedEntry) (last *cachedEntry) {
	v.mu.Lock()
	defer v.mu.Unlock()
	last, v.cached = v.cached, next
	return last
}

// cleanPath drops the slashes and dots that would hide a link or a name. It leaves ".." to the host.
func cleanPath(file string) string {
	if strings.Contains(file+"/", "/../") {
		return file
	}
	return path.Clean(file)
}
