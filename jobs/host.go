// Package jobs says what each kind of job does on a host. The kinds live in
// sub-packages, one a family, and are written against Host.
package jobs

import (
	"context"
	"io"
	"strconv"
	"time"

	"terraform.local/tfsystem/schemas"
)

// Host is one job's view of its host, as root if the job asked for sudo.
//
// Scripts are for a POSIX shell with the usual utilities, BusyBox's and BSD's
// included. They never appear on a command line. A script that ran and failed
// is an Output, not an error. Errors are *schemas.Failure or the context's.
type Host interface {
	// Login is who the job acts as.
	Login(ctx context.Context) (Login, error)

	// Query runs a short script that changes nothing and leaves no process
	// behind, with LC_ALL=C and the sbin folders in PATH. It reuses an open shell,
	// and jobs that wait with the same script share one run of it.
	Query(ctx context.Context, script string) (Output, error)
	// Lookup is Query for answers that many jobs share, such as the id of a
	// user. A success is reused for a few seconds, or until the next Run.
	Lookup(ctx context.Context, script string) (Output, error)
	// Gather is Query for a script about its arguments. The jobs that wait with the same script share one run, with all
	// their things, and each gets its own part of the output. A line of the byte 036 and N starts a piece of the Nth part.
	// If that run fails, each thing gets a run of its own.
	Gather(ctx context.Context, script, thing string) (Output, error)
	// Change is Query for a short script that changes something. If the job
	// has lost one of its locks, it runs nothing and fails with CodeConflict.
	Change(ctx context.Context, script string) (Output, error)
	// Run runs a command of any length in a session of its own. When ctx ends,
	// the command and its children are stopped before Run returns. If the
	// connection breaks, the error is CodeLost when the command certainly did
	// not start, and CodeUnknown otherwise.
	Run(ctx context.Context, command Command) (Output, error)

	Nodes
	Labels

	// Inspect describes what path leads to, following links. A path that does
	// not exist is an Entry of type Missing; one that cannot be looked at is an error.
	Inspect(ctx context.Context, path string, want Want) (Entry, error)
	// WriteFile replaces what path leads to, atomically and durably. It fails
	// with CodeConflict if another writer came between.
	WriteFile(ctx context.Context, path string, write Write) error
	// Append adds data to the end of a private file, durably, and returns all that the file then holds from an offset on.
	// It makes the file and its directory if need be. With nil data it only reads, and a missing file is empty.
	Append(ctx context.Context, path string, data []byte, from int64) ([]byte, error)
	// Resolve returns a path without the links in it, as far as it exists.
	Resolve(ctx context.Context, path string) (string, error)

	// Reserve takes the lock of path itself, even if that is a link, and returns a private directory inside it, two
	// levels below that of path. It goes with the lock, so a job that has lost that has nothing left to rename into place.
	Reserve(ctx context.Context, path string) (dir string, err error)
	// Stage is Reserve, and then feeds input to a script in that directory.
	Stage(ctx context.Context, path, script string, input io.Reader) (dir string, output Output, err error)
	// Release gives up the lock that Reserve took.
	Release(path string)
	// Unlock gives up the job's locks early. A lock is an entry beside its
	// path, named with schemas.LockSuffix, so until then that directory is not empty.
	Unlock()
}

// PrivateMode is that of a new file that may hold a secret.
const PrivateMode schemas.Mode = 0o600

// Login is the account that a job acts as.
type Login struct {
	User  string
	UID   int64
	Umask schemas.Mode
}

// Command is a script for Host.Run.
type Command struct {
	// Script runs in the user's own environment, with Env added.
	Script string
	Env    map[string]string
	Stdin  []byte
	// Dir is the working directory; one that cannot be entered is an error.
	Dir string
	// User runs the script as another account.
	User string
	// Online gives the command the proxy settings of /etc/environment, which sudo drops.
	Online bool
	// Finish lets the command run on when ctx ends or the connection breaks,
	// for transactions that must not be cut short. Run still returns at once.
	Finish bool
	// Brief, with Finish alone, says that the command takes moments. It then runs as by Change, which is cheaper than a session.
	Brief bool
	// Tee sees the kept output as it arrives. Calls do not overlap, and it must not keep data.
	Tee func(stream schemas.Stream, data []byte)
}

// Output is how a script ended. When Run fails it holds what was printed until then.
type Output struct {
	Stdout, Stderr []byte
	// ExitCode is 128+N for a script ended by signal N.
	ExitCode int
	// Truncated says that Run dropped what a stream held past schemas.MaxOutput.
	// Query, Lookup and Change fail with CodeTooLarge past schemas.MaxEditedFile instead.
	Truncated bool
}

// Want says how much of a regular file Inspect reads.
type Want struct {
	// Digest asks for Entry.SHA256, whatever the size.
	Digest bool
	// ContentUpTo asks for Entry.Content if the file is no larger than this.
	ContentUpTo int64
}

// Entry is what Inspect found.
type Entry struct {
	// Path is where the links in the last element lead, even if nothing is there.
	Path string
	// Linked says that the inspected path is itself a symbolic link.
	Linked   bool
	Type     schemas.FileType
	Mode     schemas.Mode
	UID, GID int64
	Size     int64
	ModTime  time.Time
	// SHA256 is in hex. It is set if asked for, and whenever Content is.
	SHA256 string
	// Content is nil unless it was read; an empty file's is empty.
	Content []byte
}

// Write is a new version of a file.
type Write struct {
	// Over is what Inspect last found at the path.
	Over Entry
	// Content yields Size bytes. An error from it abandons the write.
	Content io.Reader
	Size    int64
	// Fill, in place of Content, has the host itself write the staged file. It can use the Host.
	Fill func(ctx context.Context, stagedPath string) error
	// Mode, UID and GID, where nil, stay those of the old file; a new file
	// gets the system's defaults. ACLs stay where the host's cp can copy them.
	Mode     *schemas.Mode
	UID, GID *int64
	// Check sees the finished file before anyone else does, and may veto it.
	// It can use the Host.
	Check func(ctx context.Context, stagedPath string) error
	// Last promises that the job will only inspect this path once more, so its lock may go with the write.
	Last bool
}

// TypeOfMode reads the type in a mode as stat has it.
func TypeOfMode(mode uint32) schemas.FileType {
	switch mode & 0o170000 {
	case 0o100000:
		return schemas.Regular
	case 0o040000:
		return schemas.Directory
	case 0o120000:
		return schemas.Symlink
	}
	return schemas.Special
}

// Owner is chown's argument for the ids that are set. It is empty if neither is.
func Owner(uid, gid *int64) (owner string) {
	if uid != nil {
		owner = strconv.FormatInt(*uid, 10)
	}
	if gid != nil {
		owner += ":" + strconv.FormatInt(*gid, 10)
	}
	return owner
}
