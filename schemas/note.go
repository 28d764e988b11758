package schemas

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
)

// Note is a small record kept on a host, for what Terraform's state cannot
// carry from one resource to the next that manages the same thing.
type Note struct {
	// Name may be a plain hash of something secret.
	Name   string `json:"name" secret:"always"`
	Ensure Ensure `json:"ensure,omitempty"`
	Text   []byte `json:"text,omitempty" secret:"always"`
}

// NoteState is the note that a host holds. Text is nil if there is none.
type NoteState struct {
	Path string `json:"path" secret:"reply"`
	Text []byte `json:"text,omitzero" secret:"reply"`
}

// Kind implements Spec.
func (Note) Kind() string { return "note" }

// Key implements Spec.
func (Note) Key() string { return "" }

// Locks implements Spec. A note has one writer.
func (Note) Locks() []string { return nil }

var noteName = regexp.MustCompile(`^\w[\w-]*$`)

// Validate implements Spec.
func (n Note) Validate() error {
	if len(n.Name) > 128 || !noteName.MatchString(n.Name) {
		return field("name", errors.New("must be letters, digits, _ and -"))
	}
	return cmp.Or(field("ensure", n.Ensure.check()), field("text", CheckInlineSize(len(n.Text))))
}

// Drift implements Wanted.
func (n Note) Drift(found NoteState) []string {
	if drift, settled := n.Ensure.drift(found.Text != nil); settled || bytes.Equal(n.Text, found.Text) {
		return drift
	}
	return []string{"text"}
}
