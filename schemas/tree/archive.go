package tree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Archive is a tar or zip file that has been read to its end, and found safe to unpack.
type Archive struct {
	Manifest Manifest
	// digests has one for each member, empty unless that has content.
	digests []string
}

// A member is an entry as its archive has it.
type member struct {
	Entry
	// hard says that Target names an earlier member, of which this is a copy.
	hard bool
	open Opener
}

// Choice is the part of an archive that is wanted.
type Choice struct {
	// Strip is how many components go from the start of each name. The patterns apply to what is left.
	Strip            int
	Include, Exclude kinds.PathPatterns
}

// ChoiceOf is that of a spec.
func ChoiceOf(spec kinds.Archive) Choice {
	return Choice{int(spec.StripComponents), spec.Include, spec.Exclude}
}

func (c Choice) includes(name string) bool { return len(c.Include) == 0 || c.Include.Cover(name) }

// narrow drops the directories that are not included, and hold nothing that is.
func (c Choice) narrow(all Manifest) (Manifest, error) {
	for _, pattern := range c.Include {
		if !slices.ContainsFunc(all, func(entry Entry) bool { return kinds.PathPatterns{pattern}.Cover(entry.Name) }) {
			return nil, fmt.Errorf("include has %q, which matches none of the names that strip_components and exclude leave", pattern)
		}
	}
	needed := map[string]bool{".": true}
	for _, entry := range all {
		if c.includes(entry.Name) {
			for name := entry.Name; !needed[name]; name = path.Dir(name) {
				needed[name] = true
			}
		}
	}
	return slices.DeleteFunc(all, func(entry Entry) bool { return !needed[entry.Name] }), nil
}

// ReadArchive lists the chosen part of an archive. Names lose a leading slash, as with tar.
// Owners are dropped, and of the modes a file's setuid, setgid and sticky bits and the right of all to write. Hard links become copies.
func ReadArchive(ctx context.Context, file *io.SectionReader, choice Choice) (*Archive, error) {
	var archive Archive
	var builder Builder
	var unpacked, names int64
	named := false
	earlier, buffer := map[string]Entry{}, make([]byte, 64<<10)
	err := eachMember(ctx, file, func(m member) (err error) {
		parts := strings.FieldsFunc(m.Name, func(r rune) bool { return r == '/' })
		names += int64(len(m.Name) + len(m.Target))
		switch {
		case slices.Contains(parts, ".."):
			return entryError(m.Name, errors.New("would land outside the directory"))
		case len(archive.digests) > schemas.MaxTreeEntries: // One more may be the top directory.
			return ErrTooMany
		case names > maxNames:
			return errTooLong
		case m.Size < 0 || m.Size > schemas.MaxSource-unpacked:
			return ErrTooLarge
		}
		entry := m.Entry
		if m.hard {
			if entry = earlier[path.Clean("./"+m.Target)]; entry.Type != schemas.Regular && entry.Type != schemas.Symlink {
				return entryError(m.Name, errors.New("is a hard link to what is no earlier file of the archive"))
			}
		} else if m.Type == schemas.Regular {
			if m.SHA256, err = digestOf(m.open, buffer); err != nil {
				return damaged(err)
			}
			entry.SHA256, unpacked = m.SHA256, unpacked+m.Size
		}
		archive.digests, earlier[path.Clean("./"+m.Name)] = append(archive.digests, m.SHA256), entry
		if entry.Name = path.Join(parts[min(choice.Strip, len(parts)):]...); entry.Name == "" || entry.Name == "." {
			return nil
		}
		named = true
		// A directory that is not included may yet hold what is, and then keeps its mode.
		if choice.Exclude.Cover(entry.Name) || entry.Type != schemas.Directory && !choice.includes(entry.Name) {
			return nil
		}
		entry.Mode = trustedMode(entry)
		return builder.Add(entry)
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if !named && choice.Strip > 0 {
		return nil, fmt.Errorf("nothing is left of it with strip_components = %d", choice.Strip)
	}
	if archive.Manifest, err = choice.narrow(builder.Manifest()); err != nil {
		return nil, err
	}
	return &archive, nil
}

// trustedMode also leaves the owner able to check and replace the entry.
func trustedMode(entry Entry) schemas.Mode {
	switch entry.Type {
	case schemas.Directory:
		return entry.Mode&(dirBits|0o775) | 0o700
	case schemas.Regular:
		return entry.Mode&0o775 | 0o400
	}
	return 0
}

func digestOf(open Opener, buffer []byte) (string, error) {
	content, err := open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	hash := sha256.New()
	_, err = io.CopyBuffer(hash, content, buffer)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Contents reads the archive's file again.
func (a *Archive) Contents(ctx context.Context, file *io.SectionReader) Contents {
	return func(offer func(string, Opener) error) error {
		left := a.digests
		return eachMember(ctx, file, func(m member) error {
			if len(left) == 0 {
				return ErrChanged
			}
			digest := left[0]
			left = left[1:]
			return offer(digest, m.open)
		})
	}
}
