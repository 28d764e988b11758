// Package acl changes some entries of a POSIX access control list, so that they take effect and nobody else's rights change.
package acl

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Rights are the bits of one digit of a mode.
type Rights uint8

// The rights.
const (
	Execute Rights = 1 << iota
	Write
	Read
	// Search is X: Execute for a directory, and for a file that its owner may execute.
	Search
)

var letters = map[rune]Rights{'r': Read, 'w': Write, 'x': Execute, 'X': Search}

func (r Rights) String() string {
	text := []byte("---")
	for n, letter := range "rwxX" {
		if r&letters[letter] != 0 && text[min(n, 2)] == '-' {
			text[min(n, 2)] = byte(letter)
		}
	}
	return string(text)
}

// Tag says whom an entry is for, as in "user:ann" or "other:".
type Tag string

// The tags that name nobody.
const (
	Owner       Tag = "user:"
	OwningGroup Tag = "group:"
	Other       Tag = "other:"
	Mask        Tag = "mask:"
)

// Cut returns "user", "group", "other" or "mask", and the name or id.
func (t Tag) Cut() (class, name string) {
	class, name, _ = strings.Cut(string(t), ":")
	return class, name
}

// Named returns the tag of the same class for another name or id.
func (t Tag) Named(name string) Tag {
	class, _ := t.Cut()
	return Tag(class + ":" + name)
}

// IsNamed reports whether it is for a particular user or group.
func (t Tag) IsNamed() bool { return !strings.HasSuffix(string(t), ":") }

// IsMasked reports whether the mask bounds its rights.
func (t Tag) IsMasked() bool { return t.IsNamed() || t == OwningGroup }

// Entry is one line of a list.
type Entry struct {
	Tag    Tag
	Rights Rights
	// Bare says that its text had no rights, which only a removal can do without.
	Bare bool
}

func (e Entry) String() string { return string(e.Tag) + ":" + e.Rights.String() }

var (
	entryText = regexp.MustCompile(`^(?:(u|user|g|group):([^:]*)|(o|other|m|mask):?)(?::([rwxX-]{0,4}|[0-7]))?$`)
	classes   = map[byte]string{'u': "user", 'g': "group", 'o': "other", 'm': "mask"}
)

// ParseEntry takes the spellings of setfacl.
func ParseEntry(text string) (Entry, error) {
	parts := entryText.FindStringSubmatch(text)
	switch {
	case strings.HasPrefix(text, "d:") || strings.HasPrefix(text, "default:"):
		return Entry{}, errors.New("must be without default:, since default = true says that of all; use one resource for each list")
	case parts == nil:
		return Entry{}, fmt.Errorf(`must each be one entry such as "user:ann:rw-" or "group:staff:r-x", not %q`, text)
	}
	entry := Entry{Tag: Tag(classes[text[0]] + ":" + parts[2]), Bare: parts[4] == ""}
	for _, letter := range parts[4] {
		if entry.Rights |= letters[letter]; letter >= '0' && letter <= '7' {
			entry.Rights = Rights(letter - '0')
		}
	}
	return entry, nil
}
