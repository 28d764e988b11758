package python

import "strings"

// Builder makes a string within the limits.
type Builder struct {
	runtime *Runtime
	text    strings.Builder
}

// NewBuilder starts a string.
func (r *Runtime) NewBuilder() *Builder { return &Builder{runtime: r} }

// Add appends pieces.
func (b *Builder) Add(pieces ...string) {
	for _, piece := range pieces {
		b.runtime.CheckText(b.text.Len()+len(piece), 1)
		b.runtime.Allocate(len(piece), 1)
		b.text.WriteString(piece)
	}
}

func (b *Builder) String() string { return b.text.String() }

// Concat joins pieces.
func (r *Runtime) Concat(pieces ...string) string { return r.Join(pieces, "") }

// Join is strings.Join within the limits.
func (r *Runtime) Join(pieces []string, separator string) string {
	r.CheckText(len(pieces)-1, len(separator))
	length := max(len(pieces)-1, 0) * len(separator)
	for _, piece := range pieces {
		length += len(piece)
		r.CheckText(length, 1)
	}
	r.Allocate(length, 1)
	return strings.Join(pieces, separator)
}

// Repeat is text * count.
func (r *Runtime) Repeat(text string, count int) string {
	count = max(count, 0)
	r.CheckText(count, len(text))
	r.Allocate(count, len(text))
	return strings.Repeat(text, count)
}

// Replace is strings.Replace within the limits.
func (r *Runtime) Replace(text, old, replacement string, limit int) string {
	count := strings.Count(text, old)
	if limit >= 0 {
		count = min(count, limit)
	}
	r.CheckText(count, len(replacement))
	return r.Made(strings.Replace(text, old, replacement, count))
}

// Made counts a string that a library has made, at most a few times as long as its input.
func (r *Runtime) Made(text string) string {
	r.CheckText(len(text), 1)
	r.Allocate(len(text), 1)
	return text
}
