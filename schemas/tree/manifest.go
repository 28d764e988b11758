// Package tree has the formats in which a tree of files travels: the manifest that lists it, and the
// pack with its content. It reads archives into those, so that no host has to parse one.
package tree

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// The modes of entries whose source has none to trust.
const (
	PlainMode      schemas.Mode = 0o644
	ExecutableMode schemas.Mode = 0o755
)

// dirBits are those that only a directory may have: setgid and sticky.
const dirBits schemas.Mode = 0o3000

// latestTime is the last second that every tar and touch can set, in the year 2242.
const latestTime = 1<<33 - 1

func modTime(seconds int64) time.Time { return time.Unix(min(max(seconds, 0), latestTime), 0) }

// Entry is a file, a directory or a symbolic link.
type Entry struct {
	// Name is a clean relative path, and any bytes but NUL.
	Name string
	Type schemas.FileType
	Mode schemas.Mode
	// Size and SHA256 are a file's, and Target is a link's.
	Size           int64
	SHA256, Target string
	// ModTime has whole seconds. It is zero if the source has none to pass on.
	ModTime time.Time
}

// Manifest is entries in the order of their names, so each comes after its directory.
type Manifest []Entry

// The errors of a tree past a limit.
var (
	ErrTooMany  = errors.New("it is past the limit of 100,000 entries")
	ErrTooLarge = errors.New("its files are past the limit of 16 GiB in all")
	errTooLong  = errors.New("its names are past the limit of 16 MiB in all")
)

// maxNames bounds the bytes of all names and targets. A host's answers repeat them.
const maxNames = 16 << 20

func (e Entry) check() error {
	parts := strings.Split(e.Name, "/")
	switch {
	case e.Name != path.Clean(e.Name) || e.Name == "." || path.IsAbs(e.Name) || parts[0] == "..":
		return errors.New("would land outside the directory")
	case slices.ContainsFunc(parts, func(part string) bool { return strings.HasSuffix(part, schemas.LockSuffix) }):
		return errors.New("has a name that is reserved for locks")
	case e.Type != schemas.Regular && e.Type != schemas.Directory && e.Type != schemas.Symlink:
		return errors.New("is a device, socket or pipe")
	case e.Type == schemas.Symlink && (e.Target == "" || len(e.Target) > schemas.MaxPath || strings.Contains(e.Target, "\x00")):
		return errors.New("is a link with no valid target")
	case e.Size > schemas.MaxSource:
		return fmt.Errorf("is %d bytes long; the limit is 16 GiB", e.Size)
	case e.Type == schemas.Regular && (len(e.SHA256) != digestLength || e.Size < 0):
		return errors.New("has no valid size and digest")
	case e.Mode > 0o777 && (e.Type != schemas.Directory || e.Mode&^dirBits > 0o777):
		return errors.New("has a setuid, setgid or sticky bit")
	}
	return field.Path("/" + e.Name).Check()
}

func entryError(name string, problem error) error {
	return fmt.Errorf("the entry %.200q %w", name, problem)
}

// Builder makes a Manifest that is safe to put on a host. The zero value is empty.
type Builder struct {
	entries     map[string]Entry
	size, names int64
}

// Add takes an entry, and the directories above it if they are new. It replaces an earlier one
// of the name, unless just one of them is a directory.
func (b *Builder) Add(entry Entry) error {
	if err := entry.check(); err != nil {
		return entryError(entry.Name, err)
	}
	old, again := b.entries[entry.Name]
	if again && (old.Type == schemas.Directory) != (entry.Type == schemas.Directory) {
		return entryError(entry.Name, errors.New("is both a directory and a file or link"))
	}
	b.put(entry)
	for dir := path.Dir(entry.Name); dir != "."; dir = path.Dir(dir) {
		if above, known := b.entries[dir]; known && above.Type != schemas.Directory {
			return entryError(entry.Name, fmt.Errorf("lies beneath the %s %.200q", above.Type, dir))
		} else if known {
			break
		}
		b.put(Entry{Name: dir, Type: schemas.Directory, Mode: ExecutableMode})
	}
	switch {
	case len(b.entries) > schemas.MaxTreeEntries:
		return ErrTooMany
	case b.names > maxNames:
		return errTooLong
	case b.size > schemas.MaxSource:
		return ErrTooLarge
	}
	return nil
}

func (b *Builder) put(entry Entry) {
	if b.entries == nil {
		b.entries = map[string]Entry{}
	}
	b.entries[entry.Name] = entry
	b.size, b.names = b.size+entry.Size, b.names+int64(len(entry.Name)+len(entry.Target))
}

// Manifest lists what was added.
func (b *Builder) Manifest() Manifest {
	manifest := make(Manifest, 0, len(b.entries))
	for _, name := range slices.Sorted(maps.Keys(b.entries)) {
		manifest = append(manifest, b.entries[name])
	}
	return manifest
}

// An entry is written as its name, type, mode, size, digest and target, each followed by a NUL.
// If it has a time, "@" and that follow the size.
const fieldsOfEntry = 6

func (m Manifest) text() (text []byte) {
	for _, e := range m {
		text = fmt.Appendf(text, "%s\x00%s\x00%s\x00%d", e.Name, e.Type, e.Mode, e.Size)
		if !e.ModTime.IsZero() {
			text = fmt.Appendf(text, "@%d", e.ModTime.Unix())
		}
		text = fmt.Appendf(text, "\x00%s\x00%s\x00", e.SHA256, e.Target)
	}
	return text
}

// Digest is the same for trees with the same entries.
func (m Manifest) Digest() string { return schemas.Digest(m.text()) }

// Encode is undone by Decode.
func (m Manifest) Encode() []byte {
	var encoded bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&encoded, gzip.BestSpeed) // The level is valid.
	_, _ = writer.Write(m.text())                              // A bytes.Buffer does not fail.
	_ = writer.Close()
	return encoded.Bytes()
}

// Decode reads a manifest, which it trusts no more than an archive. Even an empty one is not nil.
func Decode(encoded []byte) (Manifest, error) {
	errMalformed := errors.New("it is malformed")
	reader, err := gzip.NewReader(bytes.NewReader(encoded))
	if err != nil {
		return nil, errMalformed
	}
	const longest = maxNames + 128*schemas.MaxTreeEntries
	text, err := io.ReadAll(io.LimitReader(reader, longest+1))
	if err != nil || len(text) > longest {
		return nil, errMalformed
	}
	var builder Builder
	for rest := string(text); rest != ""; {
		fields := strings.SplitN(rest, "\x00", fieldsOfEntry+1)
		if len(fields) <= fieldsOfEntry {
			return nil, errMalformed
		}
		entry, err := decodeEntry(fields)
		if err != nil {
			return nil, errMalformed
		}
		if err := builder.Add(entry); err != nil {
			return nil, err
		}
		rest = fields[fieldsOfEntry]
	}
	return builder.Manifest(), nil
}

func decodeEntry(fields []string) (Entry, error) {
	mode, modeErr := schemas.ParseMode(fields[2])
	sizeText, timeText, timed := strings.Cut(fields[3], "@")
	size, sizeErr := strconv.ParseUint(sizeText, 10, 62)
	entry := Entry{Name: fields[0], Type: schemas.FileType(fields[1]), Mode: mode, Size: int64(size), SHA256: fields[4], Target: fields[5]}
	if !timed {
		return entry, errors.Join(modeErr, sizeErr)
	}
	seconds, timeErr := strconv.ParseInt(timeText, 10, 64)
	entry.ModTime = modTime(seconds)
	return entry, errors.Join(modeErr, sizeErr, timeErr)
}

// Selection has a bit for each entry of a manifest.
type Selection []byte

// Has reports whether the entry at an index is selected.
func (s Selection) Has(index int) bool { return index/8 < len(s) && s[index/8]>>(index%8)&1 == 1 }

// Add selects the entry at an index.
func (s *Selection) Add(index int) {
	for len(*s) <= index/8 {
		*s = append(*s, 0)
	}
	(*s)[index/8] |= 1 << (index % 8)
}

// Join selects all that another does.
func (s *Selection) Join(other Selection) {
	*s = append(*s, make(Selection, max(0, len(other)-len(*s)))...)
	for i, bits := range other {
		(*s)[i] |= bits
	}
}
