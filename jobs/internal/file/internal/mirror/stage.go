package mirror

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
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
	maxFlushed = 32
	exitNoTar  = 127
)

const (
	beginScript = `PATH=$PATH:/usr/sbin:/sbin; unset TAR_OPTIONS; command -v tar >/dev/null || exit 127
mkdir new && cd new`
	unpackScript = `tar -xpof - && cat >/dev/null`
)

// stage builds entries out of sight, with their final modes and owners, and returns where.
// The host's tar only ever sees names that were checked, in a directory with nothing else in it.
func (s *Survey) stage(ctx context.Context, host jobs.Host, entries []tree.Entry, contents tree.Contents) (string, error) {
	twins, byOwner := map[string][]tree.Entry{}, map[string][]string{}
	beforeUnpacking, afterUnpacking := s.aclSteps(entries)
	steps := []string{beginScript, beforeUnpacking, unpackScript}
	var files []string
	for _, entry := range entries {
		if owner := s.ownerOf(entry); owner != "" {
			byOwner[owner] = append(byOwner[owner], entry.Name)
		}
		if entry.Type != schemas.Regular {
			continue
		}
		files = append(files, entry.Name)
		if earlier := twins[entry.SHA256]; len(earlier) > 0 && entry.Size > maxRepeated {
			steps = append(steps, jobs.Script("cp %s %s && chmod %s %s", "./"+earlier[0].Name, "./"+entry.Name, s.modeOf(entry).String(), "./"+entry.Name),
				touch(s.timeOf(entry))+jobs.Script(" %s", "./"+entry.Name))
		} else {
			twins[entry.SHA256] = append(earlier, entry)
		}
	}
	steps = append(steps, afterUnpacking)
	for _, owner := range lists.Keys(byOwner) {
		steps = append(steps, overNames("chown -h "+owner, byOwner[owner]))
	}
	steps = append(steps, flush(files))

	stream := tree.Stream(func(to io.Writer) error { return s.writeTar(to, entries, twins, contents) })
	defer stream.Close()
	dir, output, err := host.Stage(ctx, kinds.TreeLock(s.goal.Path), strings.Join(steps, " || exit\n"), stream)
	switch {
	case errors.Is(err, tree.ErrLacking):
		return "", schemas.Failf(schemas.CodeHost, "its contents changed on the host during the apply; apply again")
	case errors.Is(err, tree.ErrChanged):
		return "", schemas.Failf(schemas.CodeInvalid, "%v", err)
	case err == nil && output.ExitCode == exitNoTar:
		return "", schemas.Failf(schemas.CodeUnsupported, "the host lacks tar or xargs; install them").WithDetail(output.Tail())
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

// writeTar puts links last, so that nothing is written through one even where names ignore case.
func (s *Survey) writeTar(to io.Writer, entries []tree.Entry, twins map[string][]tree.Entry, contents tree.Contents) error {
	buffered := bufio.NewWriterSize(to, 256<<10)
	archive, buffer := tar.NewWriter(buffered), make([]byte, 64<<10)
	begin := func(flag byte, entry tree.Entry, mode schemas.Mode) error {
		return archive.WriteHeader(&tar.Header{
			Format: tar.FormatGNU, Typeflag: flag, Name: "./" + entry.Name, Linkname: entry.Target, Mode: int64(mode), Size: entry.Size, ModTime: s.timeOf(entry),
		})
	}
	for _, entry := range s.dirsOf(entries) {
		if err := begin(tar.TypeDir, entry, entry.Mode); err != nil {
			return err
		}
	}
	err := contents.Deliver(entries, func(file tree.Entry, content io.Reader) error {
		again := func() io.Reader { return content }
		if len(twins[file.SHA256]) > 1 {
			whole, err := io.ReadAll(content)
			if err != nil {
				return err
			}
			again = func() io.Reader { return bytes.NewReader(whole) }
		}
		for _, twin := range twins[file.SHA256] {
			if err := begin(tar.TypeReg, twin, s.modeOf(twin)); err != nil {
				return err
			}
			if _, err := io.CopyBuffer(archive, again(), buffer); err != nil {
				return err
			}
		}
		return nil
	})
	for _, entry := range entries {
		if entry.Type == schemas.Symlink && err == nil {
			err = begin(tar.TypeSymlink, entry, 0o777)
		}
	}
	if err != nil {
		return err
	}
	return cmp.Or(archive.Close(), buffered.Flush())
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
