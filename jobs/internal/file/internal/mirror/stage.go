package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/tree"
)

const (
	// Files with the same content are each sent up to this size, and copied on the host above it.
	maxRepeated = 256 << 10
	// Past this many files, flushing the file system is faster than flushing each.
	maxFlushed    = 32
	exitNoProgram = 127
)

const beginScript = `PATH=$PATH:/usr/sbin:/sbin; mkdir new && cd new`

// stage builds entries out of sight, with their final modes and owners, and returns where.
func (s *Survey) stage(ctx context.Context, host jobs.Host, entries []tree.Entry, contents tree.Contents) (string, error) {
	twins, byOwner := map[string][]tree.Entry{}, map[string][]string{}
	var files, copying []string
	for _, entry := range entries {
		if owner := s.ownerOf(entry); owner != "" {
			byOwner[owner] = append(byOwner[owner], entry.Name)
		}
		if entry.Type != schemas.Regular {
			continue
		}
		files = append(files, entry.Name)
		if earlier := twins[entry.SHA256]; len(earlier) > 0 && entry.Size > maxRepeated {
			copying = append(copying, jobs.Script("cp %s %s && chmod %s %s", "./"+earlier[0].Name, "./"+entry.Name, s.modeOf(entry).String(), "./"+entry.Name),
				touch(s.timeOf(entry))+jobs.Script(" %s", "./"+entry.Name))
		} else {
			twins[entry.SHA256] = append(earlier, entry)
		}
	}
	load := s.loadOf(entries, twins)
	unpacking, write := unpackTar, load.writeTar
	if s.lacksTar {
		unpacking, write = load.unpackPieces(), load.writePieces
	}
	beforeUnpacking, afterUnpacking := s.aclSteps(entries)
	steps := slices.Concat([]string{beginScript, beforeUnpacking, unpacking}, copying, []string{afterUnpacking})
	for _, owner := range lists.Keys(byOwner) {
		steps = append(steps, overNames("chown -h "+owner, byOwner[owner]))
	}
	steps = append(steps, flush(files))

	stream := tree.Stream(func(to io.Writer) error { return write(to, contents) })
	defer stream.Close()
	dir, output, err := host.Stage(ctx, kinds.TreeLock(s.goal.Path), strings.Join(steps, " || exit\n"), stream)
	switch {
	case errors.Is(err, tree.ErrLacking):
		return "", schemas.Failf(schemas.CodeHost, "its contents changed on the host during the apply; apply again")
	case errors.Is(err, tree.ErrChanged):
		return "", schemas.Failf(schemas.CodeInvalid, "%v", err)
	case err == nil && output.ExitCode == exitNoProgram:
		return "", schemas.Failf(schemas.CodeUnsupported, "the host lacks xargs or another of the usual utilities; install it").WithDetail(output.Tail())
	}
	return dir, cmp.Or(err, output.Err("write its files"))
}

func (s *Survey) timeOf(entry tree.Entry) time.Time {
	if entry.ModTime.IsZero() {
		return s.now
	}
	return entry.ModTime
}

// flush is a script that puts names on disk.
func flush(names []string) string {
	if len(names) > maxFlushed {
		return "{ sync -f . 2>/dev/null || sync; }"
	}
	return overNames("sync", names)
}

// loadOf takes the files that are to be sent, by their digests.
func (s *Survey) loadOf(entries []tree.Entry, twins map[string][]tree.Entry) load {
	l := load{entries: entries, dirs: s.dirsOf(entries), files: map[string][]tree.Entry{}}
	for i, dir := range l.dirs {
		l.dirs[i].ModTime = s.timeOf(dir)
	}
	for _, entry := range entries {
		if entry.Type == schemas.Symlink {
			entry.ModTime = s.timeOf(entry)
			l.links = append(l.links, entry)
		}
	}
	for digest, files := range twins {
		for _, file := range files {
			file.Mode, file.ModTime = s.modeOf(file), s.timeOf(file)
			l.files[digest] = append(l.files[digest], file)
		}
	}
	return l
}

// dirsOf lists the directories among entries with their final modes, and before each entry any that only has to hold it.
func (s *Survey) dirsOf(entries []tree.Entry) (dirs []tree.Entry) {
	listed := map[string]bool{".": true}
	var hold func(name string)
	hold = func(name string) {
		if !listed[name] {
			hold(path.Dir(name))
			listed[name], dirs = true, append(dirs, tree.Entry{Name: name, Mode: 0o700})
		}
	}
	for _, entry := range entries {
		hold(path.Dir(entry.Name))
		if entry.Type == schemas.Directory {
			listed[entry.Name], dirs = true, append(dirs, tree.Entry{Name: entry.Name, Mode: s.modeOf(entry), ModTime: entry.ModTime})
		}
	}
	return dirs
}
