package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"

	"terraform.local/tfsystem/schemas"
)

// The record is lines of the form
//
//	VERSION LENGTH CRC32 JSON
//
// each a change that says how many changes its writer had seen. It counts only if none that came since
// touched the same things. All readers fold the lines alike, so a writer appends, reads on, and so
// learns whether it must try again. A line that is too short was torn, and never counted.
const version = 1

// line is one change.
type line struct {
	ID string `json:"id"`
	// Log is the ID of the first line that counted, and Base the number that did, as far as the writer had read.
	Log  string `json:"log,omitempty"`
	Base int    `json:"base,omitempty"`
	// Seal ends the log, so that it can be replaced. It counts only if nothing came since Base.
	Seal bool `json:"seal,omitempty"`
	contents
}

// encode starts with a newline too, which parts the line from one that was torn.
func (l line) encode() []byte {
	body, _ := json.Marshal(l) // Text and numbers always encode.
	return fmt.Appendf(nil, "\n%d %d %08x %s\n", version, len(body), crc32.ChecksumIEEE(body), body)
}

var (
	errTorn    = errors.New("it ends in the middle of a line")
	errDamaged = errors.New("it is damaged")
	errNewer   = errors.New("it was written by a newer release")

	lineStart = regexp.MustCompile(`^(\d{1,9}) (\d{1,9}) ([0-9a-f]{8}) `)
	tornStart = regexp.MustCompile(`^\d*( \d*( [0-9a-f]{0,8})?)?$`)
)

func decodeLine(text []byte) (l line, err error) {
	start := lineStart.FindSubmatch(text[:min(len(text), 32)])
	if start == nil && tornStart.Match(text) {
		return l, errTorn
	} else if start == nil {
		return l, errDamaged
	}
	written, _ := strconv.Atoi(string(start[1])) // The pattern admits only numbers.
	length, _ := strconv.Atoi(string(start[2]))
	body := text[len(start[0]):]
	intact := fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) == string(start[3])
	switch {
	case written > version:
		return l, errNewer
	case len(body) < length && !intact:
		return l, errTorn
	case written != version || len(body) != length || !intact || json.Unmarshal(body, &l) != nil || l.ID == "":
		return l, errDamaged
	}
	return l, nil
}

// log is a record as far as it has been read.
type log struct {
	contents
	// text is its whole lines.
	text []byte
	id   string
	// counted has the lines that count, and touched the number of the last to touch each scope.
	counted map[string]bool
	touched map[string]int
	order   int
	sealed  bool
	// torn says that the last line is, and fault that the rest cannot be trusted.
	torn  bool
	fault error
}

func newLog() *log {
	return &log{contents: newContents(), counted: map[string]bool{}, touched: map[string]int{}}
}

// feed takes in what follows text.
func (l *log) feed(more []byte) {
	size := len(l.text) + len(more)
	l.text = slices.Grow(l.text, len(more))
	for text := range bytes.Lines(more) {
		content, whole := bytes.CutSuffix(text, []byte("\n"))
		if whole {
			l.text = append(l.text, text...)
		}
		if len(content) == 0 || errors.Is(l.fault, errNewer) {
			continue
		}
		next, err := decodeLine(content)
		switch {
		case errors.Is(err, errTorn) || err == nil && !whole:
			// A full disk tears a line where a block ends. Anywhere else, lines that counted may have been cut off.
			const block = 1024
			l.torn = whole || size%block != 0
		case err != nil:
			l.fault = err
		case l.fault == nil:
			l.torn = false
			l.apply(next)
		}
	}
}

func (l *log) apply(next line) {
	switch {
	case l.sealed || next.Base > 0 && next.Log != l.id:
		return
	case next.Base > len(l.counted):
		l.fault = errDamaged // It builds on lines that have gone.
		return
	case next.Seal && next.Base != len(l.counted):
		return
	}
	scopes := next.scopes()
	for _, scope := range scopes {
		if l.touched[scope] > next.Base {
			return
		}
	}
	l.counted[next.ID], l.sealed = true, next.Seal
	l.id = cmp.Or(l.id, next.ID)
	for _, scope := range scopes {
		l.touched[scope] = len(l.counted)
	}
	for _, e := range next.Entries {
		if e != nil {
			l.order = max(l.order, e.Order)
		}
	}
	merge(l.Entries, next.Entries)
	merge(l.Resources, next.Resources)
}

// scopes has one name for a file and its parts, since what a change says of one may rest on the others.
func (c contents) scopes() (scopes []string) {
	for thing := range c.Entries {
		scopes = append(scopes, schemas.Whole(thing))
	}
	for id := range c.Resources {
		scopes = append(scopes, "@"+id)
	}
	return scopes
}

func merge[T any](into, changes map[string]*T) {
	for key, value := range changes {
		into[key] = value
		if value == nil {
			delete(into, key)
		}
	}
}

func (l *log) draft() *draft {
	return &draft{base: l.contents, change: newContents(), order: l.order + 1}
}

// needsCompaction reports whether the log is mostly lines that later ones have replaced, or holds nothing.
func (l *log) needsCompaction() bool {
	const small, usualItem = 32 << 10, 512
	return len(l.text) > 0 && l.size() == 0 || len(l.text) > small && len(l.counted) > 16 && len(l.text) > 3*usualItem*l.size()
}
