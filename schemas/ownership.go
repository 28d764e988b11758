package schemas

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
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
	Mode  Mode   `json:"mode"`
	UID   int64  `json:"uid"`
	GID   int64  `json:"gid"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
}

// CheckAccountName accepts the name of a user or a group.
func CheckAccountName(name string) error {
	if _, err := strconv.ParseInt(name, 10, 64); err == nil {
		return fmt.Errorf("must be a name, not the number %s; an id goes in uid or gid, where there is such an attribute", name)
	}
	forbidden := func(r rune) bool { return r == ':' || r == ',' || r == '/' || unicode.IsControl(r) }
	if name == "" || len(name) > MaxFileName || name[0] == '-' || name != strings.TrimSpace(name) || strings.ContainsFunc(name, forbidden) {
		return fmt.Errorf("%q is not the name of a user or a group", name)
	}
	return nil
}
