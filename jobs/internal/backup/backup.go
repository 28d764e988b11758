// Package backup keeps copies of the files that jobs overwrite and did not write, and puts them back.
//
// A copy's name tells all that is known of it, so the folder needs no index.
package backup

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/shellwords"
)

const (
	// nameFormat is the time, the digest of the path, the mode, uid, gid and size.
	nameFormat = "%d-%16x-%o-%d-%d-%d"
	// minAge is how long a copy is not given up to make room, so that one apply cannot push out its own.
	minAge = time.Hour
	// listingTTL is how long a Folder goes by its last listing.
	listingTTL = time.Minute
)

// kept is a copy in the folder.
type kept struct {
	kinds.BackupCopy
	of []byte
}

func digestOf(file string) []byte {
	digest := sha256.Sum256([]byte(path.Clean(file)))
	return digest[:8]
}

func newCopy(dir string, file jobs.Entry, now time.Time) kept {
	c := kept{kinds.BackupCopy{Time: now, Size: file.Size, Mode: file.Mode, UID: file.UID, GID: file.GID}, digestOf(file.Path)}
	c.File = path.Join(dir, fmt.Sprintf(nameFormat, now.UnixNano(), c.of, uint32(c.Mode), c.UID, c.GID, c.Size))
	return c
}

func parseName(dir, name string) (c kept, ok bool) {
	var nanoseconds int64
	var mode uint32
	if _, err := fmt.Sscanf(name, nameFormat, &nanoseconds, &c.of, &mode, &c.UID, &c.GID, &c.Size); err != nil || mode > 0o7777 || c.Size < 0 {
		return c, false
	}
	c.Time, c.Mode, c.File = time.Unix(0, nanoseconds).UTC(), schemas.Mode(mode), path.Join(dir, name)
	return c, name == fmt.Sprintf(nameFormat, nanoseconds, c.of, mode, c.UID, c.GID, c.Size)
}

// list returns the copies, the oldest first.
func list(ctx context.Context, host jobs.Host, dir string) (copies []kept, err error) {
	names, err := jobs.Must(ctx, host.Query, "list the backups", jobs.Script(`cd %s 2>/dev/null || exit 0; printf '%%s/' *`, dir))
	for name := range strings.SplitSeq(names, "/") {
		if c, ok := parseName(dir, name); ok {
			copies = append(copies, c)
		}
	}
	slices.SortFunc(copies, func(a, b kept) int { return a.Time.Compare(b.Time) })
	return copies, err
}

// Folder is the backups of one account on one host. The jobs of a connection share it.
type Folder struct {
	lock   *semaphore.Weighted
	listed time.Time
	copies []kept
}

// NewFolder returns one that has yet to be listed.
func NewFolder() *Folder { return &Folder{lock: semaphore.NewWeighted(1)} }

func dirIn(folder string) string { return path.Join(folder, "backups") }

// Keep copies files into the backups of an account's folder, and returns those that the bounds leave out.
func (f *Folder) Keep(ctx context.Context, host jobs.Host, folder string, files []jobs.Entry) (unkept []string, err error) {
	copies, err := f.makeRoom(ctx, host, dirIn(folder), files)
	if err != nil {
		return nil, err
	}
	var script strings.Builder
	for i, file := range files {
		switch {
		case copies[i] == "":
			unkept = append(unkept, file.Path)
		case len(file.Content) > 0:
			if _, err := host.Append(ctx, copies[i], file.Content, 0); err != nil {
				_ = jobs.Remove(ctx, host, "the copy", copies[i]) // The first error is the one to report.
				return nil, err
			}
		default:
			// -P: whoever may write beside the file must not get root to copy another.
			script.WriteString(jobs.Script("cp -P %s %s || { rm -f %[2]s; exit 1; }\n", file.Path, copies[i]))
		}
	}
	if script.Len() > 0 {
		whole := jobs.Script("umask 077; mkdir -p %s || exit\n", dirIn(folder)) + script.String() + jobs.Script("sync -f %s 2>/dev/null || sync", dirIn(folder))
		err = jobs.MustChange(ctx, host, "keep the old content", whole)
	}
	return unkept, err
}

// makeRoom deletes the copies that are too old or in the way, and names one for each file that fits.
func (f *Folder) makeRoom(ctx context.Context, host jobs.Host, dir string, files []jobs.Entry) (names []string, err error) {
	if err := f.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.lock.Release(1)
	now := time.Now()
	if now.Sub(f.listed) > listingTTL {
		if f.copies, err = list(ctx, host, dir); err != nil {
			return nil, err
		}
		f.listed = now
	}
	names, evicted := f.admit(dir, files, now)
	for batch := range slices.Chunk(evicted, 500) {
		if err := jobs.MustChange(ctx, host, "delete old backups", "rm -f "+shellwords.Join(batch...)); err != nil {
			f.listed = time.Time{}
			return nil, err
		}
	}
	return names, nil
}

func (f *Folder) admit(dir string, files []jobs.Entry, now time.Time) (names, evicted []string) {
	var used int64
	for _, c := range f.copies {
		used += c.Size
	}
	evictWhile := func(age time.Duration, needed func() bool) {
		for len(f.copies) > 0 && now.Sub(f.copies[0].Time) > age && needed() {
			used, evicted, f.copies = used-f.copies[0].Size, append(evicted, f.copies[0].File), f.copies[1:]
		}
	}
	evictWhile(kinds.MaxBackupsAge, func() bool { return true })
	names = make([]string, len(files))
	for i, file := range files {
		if file.Size > kinds.MaxBackup {
			continue
		}
		full := func() bool { return used+file.Size > kinds.MaxBackups }
		evictWhile(minAge, full)
		if !full() {
			c := newCopy(dir, file, now)
			names[i], used, f.copies = c.File, used+c.Size, append(f.copies, c)
		}
	}
	return names, evicted
}
