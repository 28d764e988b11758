package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// Inspect is jobs.Host's Inspect.
func (v *View) Inspect(ctx context.Context, path string, want jobs.Want) (jobs.Entry, error) {
	path = cleanPath(path)
	var known *jobs.Entry
	if last := v.swapCached(nil); last != nil && last.path == path {
		known = &last.entry
	}
	entry, err := v.inspect(ctx, path, want, known)
	if known != nil && err == nil {
		v.swapCached(&cachedEntry{path, entry})
	}
	if want.ContentUpTo == 0 || entry.Size > want.ContentUpTo {
		entry.Content = nil
		if !want.Digest {
			entry.SHA256 = ""
		}
	}
	return entry, err
}

func (s *System) inspect(ctx context.Context, path string, want jobs.Want, known *jobs.Entry) (jobs.Entry, error) {
	if known != nil && satisfies(*known, want) {
		return *known, nil
	}
	if entry, done, err := s.server.inspect(ctx, path, want, known); done || err != nil {
		return entry, err
	}
	outputs, err := s.shell.Exchange(ctx, inspectScript(path, want))
	if err != nil {
		return jobs.Entry{}, err
	}
	return parseInspection(path, outputs[0])
}

func satisfies(entry jobs.Entry, want jobs.Want) bool {
	return entry.Type != schemas.Regular || entry.Content != nil ||
		!want.Digest && (want.ContentUpTo == 0 || entry.Size > want.ContentUpTo)
}

func inspectScript(path string, want jobs.Want) string {
	upTo := want.ContentUpTo
	if upTo == 0 {
		upTo = -1 // Not even an empty file is opened.
	}
	return jobs.Script("tf_inspect %s %s %s", path, strconv.FormatInt(upTo, 10), strconv.FormatBool(want.Digest))
}

// parseInspection reads the output of tf_inspect. If only the content was unreadable, the entry is good beside the error.
func parseInspection(path string, output jobs.Output) (jobs.Entry, error) {
	resolved, rest, _ := bytes.Cut(output.Stdout, []byte{0})
	line, body, described := bytes.Cut(rest, []byte{'\n'})
	entry := jobs.Entry{Path: string(resolved), Linked: len(resolved) > 0 && string(resolved) != path}
	if !described {
		return entry, inspectionError(output)
	}
	var mode uint32
	var uid, gid, size, modified int64
	if _, err := fmt.Sscanf(string(line), "%x %d %d %d %d", &mode, &uid, &gid, &size, &modified); err != nil {
		return entry, schemas.Failf(schemas.CodeUnsupported, "cannot understand what the host's stat prints").WithDetail(string(line))
	}
	if jobs.TypeOfMode(mode) == schemas.Symlink {
		return entry, nil // BSD's stat describes the link if it leads nowhere.
	}
	entry.Type, entry.Mode, entry.Size, entry.ModTime = jobs.TypeOfMode(mode), schemas.Mode(mode&0o7777), size, time.Unix(modified, 0)
	entry.UID, entry.GID = int64(uint32(uid)), int64(uint32(gid))
	if err := output.Err("read it"); err != nil {
		return entry, schemas.AsFailure(err).WithDetail(string(output.Stderr))
	}
	if content, found := bytes.CutPrefix(body, []byte("c")); found {
		entry = withContent(entry, content)
	} else if len(body) > 2*sha256.Size {
		entry.SHA256 = string(body[1 : 1+2*sha256.Size])
	}
	return entry, nil
}

// A cause counts only at the end of a message, since a file's name can hold any words. uutils adds the number.
var (
	saysMissing = regexp.MustCompile(`(No such file or directory|Not a directory)( \(os error \d+\))?$`)
	saysLoop    = regexp.MustCompile(`(of symbolic links|Symbolic link loop)( \(os error \d+\))?$`)
)

// inspectionError is nil only if the host said that nothing is there.
func inspectionError(output jobs.Output) error {
	said := bytes.TrimSpace(output.Stderr)
	output.Stdout = nil
	switch {
	case output.ExitCode == 127:
		return schemas.Failf(schemas.CodeUnsupported, "the host lacks stat or readlink; install coreutils").WithDetail(string(said))
	case saysMissing.Match(said):
		return nil
	case saysLoop.Match(said):
		return schemas.Failf(schemas.CodeHost, "its symbolic links form a loop; remove one of them")
	}
	output.ExitCode = max(output.ExitCode, 1)
	return output.Err("look at it")
}

// withContent trusts the content over the size, which is wrong in /proc and /sys.
func withContent(entry jobs.Entry, content []byte) jobs.Entry {
	digest := sha256.Sum256(content)
	entry.Content, entry.Size, entry.SHA256 = content, int64(len(content)), hex.EncodeToString(digest[:])
	return entry
}
