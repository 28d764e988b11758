package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"terraform.local/tfsystem/broker/internal/fresh"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// syncInterval is how often a node merges its roster with its folder's and with the queue's.
	syncInterval = 500 * time.Millisecond
	// syncTimeout is less than a client waits to be let in.
	syncTimeout = 2 * time.Second
)

// logins decides whom a node admits. The nodes agree through the queue's roster, so a change to any one's folder reaches them all.
type logins struct {
	folder keys.Folder
	log    *slog.Logger
	synced *fresh.Reader
	// started is closed once node is set.
	started chan struct{}
	node    *natsserver.Server

	mu sync.Mutex
	// known only grows. listed is what the folder's lists have held since the start or the last reload.
	known, listed, admitted keys.Roster
	// fault is what was last logged as wrong with the folder.
	fault string
}

func newLogins(folder keys.Folder, log *slog.Logger) (*logins, error) {
	listed, err := readListed(folder)
	if len(listed) == 0 {
		return nil, err // A fault in only some of the lists is logged, and keeps out only their logins.
	}
	l := &logins{folder: folder, log: log, started: make(chan struct{}), listed: listed}
	l.synced = fresh.NewReader(l.sync)
	return l, nil
}

func readListed(folder keys.Folder) (keys.Roster, error) {
	listed, err := folder.Listed()
	if err == nil && len(listed) == 0 {
		err = fmt.Errorf("%s lists no user; use the broker folder from tfsystem keys init", folder)
	}
	return listed, err
}

// follow keeps up with the folder and the other nodes until the node stops.
func (l *logins) follow(node *natsserver.Server) {
	l.node = node
	close(l.started)
	for alive := true; alive; alive = wait.Sleep(node.Conn.Alive, syncInterval) {
		if err := l.syncSince(time.Now()); err != nil {
			l.log.Debug("comparing the logins with the queue's failed", "cause", err)
		}
	}
}

func (l *logins) syncSince(moment time.Time) error {
	ctx, cancel := context.WithTimeout(context.Background(), syncTimeout)
	defer cancel()
	return l.synced.Since(ctx, moment)
}

// roleOf admits nobody until the node has heard from the queue, since it may have been down during a revocation
// or come from a backup. Nor does it refuse a key before it has asked again, since that may just have been added.
func (l *logins) roleOf(key string) (keys.Role, error) {
	asked := time.Now()
	if err := l.syncSince(time.Time{}); err != nil {
		return "", err
	}
	if role, _ := l.find(key); role != "" {
		return role, nil
	}
	if err := l.syncSince(asked); err != nil {
		return "", err
	}
	return l.find(key)
}

var errUnreadable = errors.New("the login may be in a file that cannot be read")

// find returns no role for a key that is refused.
func (l *logins) find(key string) (keys.Role, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	role := l.admitted[key].Role
	if login, known := l.known[key]; role == "" && known && !login.IsRevoked() && l.fault != "" {
		return "", errUnreadable
	}
	return role, nil
}

// sync succeeds once the node knows all that the queue's roster does.
func (l *logins) sync(ctx context.Context) error {
	if err := wait.For(ctx, l.started); err != nil {
		return err
	}
	own, conn := l.readFolder(), l.node.Conn
	if conn.Pools == nil {
		// A missing stream is no empty roster: a node that is just catching up may say so too.
		pools, err := conn.Stream(ctx, wire.PoolsStream)
		if err != nil {
			return err
		}
		conn.Pools = pools
	}
	merged, err := conn.MergeRoster(ctx, own)
	if merged == nil {
		conn.Pools = nil
		return err
	}
	if err != nil {
		l.log.Debug("storing the logins failed", "cause", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.apply(merged.Merge(l.known))
	return nil
}

// readFolder returns all that the node knows then. It takes no login off the lists, which may be just being copied.
func (l *logins) readFolder() keys.Roster {
	listed, badLists := l.folder.Listed()
	recorded, badRoster := l.folder.Recorded()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := cmp.Or(badLists, badRoster); err == nil {
		l.fault = ""
	} else if err.Error() != l.fault {
		l.fault = err.Error()
		l.log.Error("a file of the keys cannot be read, and the earlier logins stay in use", "cause", err)
	}
	l.listed = l.listed.Merge(listed)
	l.apply(l.known.Merge(recorded, l.listed))
	return l.known
}

// reload also drops the logins that were taken off the lists by hand.
func (l *logins) reload() error {
	<-l.started
	listed, badLists := readListed(l.folder)
	recorded, badRoster := l.folder.Recorded()
	if err := cmp.Or(badLists, badRoster); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed = listed
	l.apply(l.known.Merge(recorded, listed))
	return nil
}

// apply needs the lock.
func (l *logins) apply(known keys.Roster) {
	before := l.admitted
	l.known = known.At(time.Now())
	l.admitted = l.known.Admitted(l.listed)
	ended := before.Select(func(login keys.Login) bool { return l.admitted[login.Key].Role != login.Role })
	if len(ended) == 0 {
		return
	}
	for _, login := range ended.Sorted() {
		l.log.Info("a login has ended", "name", login.Name, "key", login.Key)
	}
	if err := l.node.Disconnect(ended); err != nil {
		l.node.Conn.Fail(fmt.Errorf("disconnecting the logins that have ended: %w", err))
	}
}
