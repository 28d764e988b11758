package files

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote/session"
	"terraform.local/tfsystem/worker/internal/remote/sftp"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// serverProgram starts OpenSSH's SFTP server itself. Unlike the subsystem, that
// works through sudo, beside internal-sftp and after login scripts that print.
const serverProgram = `for dir in lib/openssh libexec/openssh lib/ssh libexec/ssh libexec; do ` +
	`[ -x /usr/$dir/sftp-server ] && exec /usr/$dir/sftp-server 2>/dev/null; done`

// minSessions leaves room for the server, a resident shell and a command. With fewer they would keep evicting each other.
const minSessions = 3

// A server is the host's SFTP server. Its methods report that they are not done
// when the shell must take over, and then have changed nothing that it cannot redo.
type server struct {
	pool *session.Pool
	kind *session.Kind[*sftp.Client]
	// probe is held by the first use, so that a host without a server is searched once.
	probe           chan struct{}
	present, absent atomic.Bool
}

func newServer(pool *session.Pool, account *shell.Account) *server {
	start := func(ctx context.Context, s session.Session) (*sftp.Client, error) {
		conn, err := account.Start(ctx, s, serverProgram)
		if err != nil {
			return nil, err
		}
		return sftp.Start(ctx, conn.Stdout, conn)
	}
	return &server{pool: pool, probe: make(chan struct{}, 1), kind: &session.Kind[*sftp.Client]{Use: session.Multiplexed, Prepare: start}}
}

// take returns a nil client if there is none to use.
func (s *server) take(ctx context.Context) (*sftp.Client, func(reusable bool), error) {
	if !s.present.Load() {
		select {
		case s.probe <- struct{}{}:
			defer func() { <-s.probe }()
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	if s.absent.Load() || s.pool.Limit() < minSessions {
		return nil, nil, nil
	}
	client, release, err := session.Take(ctx, s.pool, s.kind)
	if errors.Is(err, sftp.ErrUnusable) {
		s.absent.Store(true)
		return nil, nil, nil
	}
	s.present.Store(err == nil)
	return client, release, err
}

// send has the server carry out a batch, and reports whether there is a server.
func (s *server) send(ctx context.Context, batch *sftp.Batch) (bool, error) {
	client, release, err := s.take(ctx)
	if client == nil {
		return false, err
	}
	extended, cancel := shell.WithGrace(ctx, shell.GracePeriod)
	defer cancel()
	err = client.Do(extended, batch)
	release(err == nil)
	switch {
	case err == nil:
		return true, nil
	case ctx.Err() != nil:
		return false, ctx.Err()
	}
	return false, session.ErrLost
}

// entryOf turns the reply to an lstat into an entry. It is nil for a link or an unexplained failure.
func entryOf(file string, stat *sftp.Reply) *jobs.Entry {
	attributes := stat.Attributes
	switch {
	case stat.Missing():
		return &jobs.Entry{Path: file}
	case !stat.OK() || jobs.TypeOfMode(attributes.Mode) == schemas.Symlink:
		return nil
	}
	return &jobs.Entry{
		Path: file, Type: jobs.TypeOfMode(attributes.Mode), Mode: schemas.Mode(attributes.Mode & 0o7777),
		UID: int64(attributes.UID), GID: int64(attributes.GID),
		Size: int64(attributes.Size), ModTime: time.Unix(int64(attributes.Modified), 0),
	}
}

// read adds the reading of a small file to a batch. The result is nil unless it was read whole.
func read(batch *sftp.Batch, file string, size int64) (result func() *jobs.Entry) {
	stat, content := batch.ReadFile(file, int(size))
	return func() *jobs.Entry {
		entry := entryOf(file, stat)
		data, whole := content()
		if !whole || entry == nil || entry.Type != schemas.Regular {
			return nil
		}
		return new(withContent(*entry, data))
	}
}

// inspect opens only what it knows to be a regular file: a pipe would hang the server.
func (s *server) inspect(ctx context.Context, file string, want jobs.Want, known *jobs.Entry) (entry jobs.Entry, done bool, err error) {
	if known == nil {
		var batch sftp.Batch
		stat := batch.Lstat(file)
		if sent, err := s.send(ctx, &batch); !sent {
			return entry, false, err
		}
		known = entryOf(file, stat)
	}
	switch {
	case known == nil || known.Linked:
		return entry, false, nil
	case satisfies(*known, want):
		return *known, true, nil
	case known.Size > small:
		return entry, false, nil
	}
	var batch sftp.Batch
	result := read(&batch, file, known.Size)
	if sent, err := s.send(ctx, &batch); !sent {
		return entry, false, err
	}
	if found := result(); found != nil {
		return *found, true, nil
	}
	return entry, false, nil
}

// lock builds the lock aside, with the stage in it, and renames it into place,
// which works only if no one is in there. If it has the stage, it returns the lstat of file. A caller
// that then cannot use the lock, or finds that it entered without a stage, must have the shell take it back.
func (s *server) lock(ctx context.Context, file, stage string) (stat *sftp.Reply, entered bool, err error) {
	lock, token := splitStage(stage)
	dir, _ := path.Split(lock)
	aside := dir + "." + token + schemas.LockSuffix

	var batch sftp.Batch
	batch.Mkdir(aside, 0o755)
	made := batch.Mkdir(aside+"/"+token, 0o700)
	moved := batch.Replace(aside, lock)
	stat = batch.Lstat(file)
	batch.Rmdir(aside + "/" + token)
	batch.Rmdir(aside)
	if sent, err := s.send(ctx, &batch); !sent || !moved.OK() {
		return nil, false, err
	}
	if !made.OK() {
		return nil, true, nil
	}
	return stat, true, nil
}

func splitStage(stage string) (lock, token string) {
	dir, token := path.Split(stage)
	return strings.TrimSuffix(dir, "/"), token
}

// removeStage adds the removal of an empty stage and its lock to a batch.
func removeStage(batch *sftp.Batch, stage string) (removed *sftp.Reply) {
	lock, _ := splitStage(stage)
	removed = batch.Rmdir(stage)
	batch.Rmdir(lock)
	return removed
}

func (s *server) unlock(ctx context.Context, stage string) (done bool, err error) {
	var batch sftp.Batch
	removed := removeStage(&batch, stage)
	sent, err := s.send(ctx, &batch)
	return sent && removed.OK(), err
}

func (s *server) touch(ctx context.Context, stage string) (done bool, err error) {
	var batch sftp.Batch
	touched := batch.Touch(stage, time.Now())
	sent, err := s.send(ctx, &batch)
	return sent && (touched.OK() || touched.Missing()), err
}

// create writes a file that does not exist yet, and reads it back. It returns nil if it is not done.
func (s *server) create(ctx context.Context, d stagedWrite, content []byte) (*writeResult, error) {
	var staging sftp.Batch
	staged := staging.CreateFile(d.staged, content, d.permissions())
	target := staging.Lstat(d.target)
	if sent, err := s.send(ctx, &staging); !sent || !staged() || !target.Missing() {
		return nil, err
	}
	var swap sftp.Batch
	moved := swap.Rename(d.staged, d.target)
	dir, _ := path.Split(d.target)
	swap.Sync(dir)
	result := read(&swap, d.target, d.Size)
	var left *sftp.Reply
	if d.Last {
		left = removeStage(&swap, d.stage) // A failed rename leaves the stage full, and so the lock held.
	}
	if sent, err := s.send(ctx, &swap); !sent || !moved.OK() {
		return nil, err
	}
	return &writeResult{entry: result(), unlocked: left != nil && left.OK()}, nil
}
