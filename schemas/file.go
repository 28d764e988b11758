package schemas

import (
	"fmt"
	"strconv"
)

// Mode is the twelve permission bits of a file. It travels as octal text.
type Mode uint32

// ParseMode reads three or four octal digits, with or without a leading zero.
func ParseMode(text string) (Mode, error) {
	bits, err := strconv.ParseUint(text, 8, 12)
	if err != nil || len(text) < 3 || len(text) > 5 {
		return 0, fmt.Errorf(`must be three or four octal digits, such as "0644", not %q`, text)
	}
	return Mode(bits), nil
}

func (m Mode) String() string { return fmt.Sprintf("%04o", uint32(m)) }

// MarshalText implements encoding.TextMarshaler.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Mode) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMode(string(text))
	return err
}

// Owned is the mode, owner and group that a host reports. A name is empty if
// its id has none or nobody asked for it. Where an id has several names, it
// is the one that the spec used.
type Owned struct {
	Mode  Mode   `json:"mode" attr:"never_null"`
	UID   int64  `json:"uid" attr:"never_null"`
	GID   int64  `json:"gid" attr:"never_null"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
}

// FileType is what a path leads to.
type FileType string

// The file types. Missing is the zero value.
const (
	Missing   FileType = ""
	Regular   FileType = "file"
	Directory FileType = "directory"
	Symlink   FileType = "link"
	Special   FileType = "other"
)

// LockSuffix ends the names of the hidden directories that serve as locks.
const LockSuffix = ".tfsystem-lock"
