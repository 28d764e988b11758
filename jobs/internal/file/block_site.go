package file

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
)

// mark is a marker in its file.
type mark struct {
	kinds.Marker
	span
}

// A markerReader reports whether a line is a marker of some sort.
type markerReader func(line []byte) (kinds.Marker, bool)

func ourMarkers(line []byte) (kinds.Marker, bool) {
	if !bytes.Contains(line, []byte(kinds.MarkerSign)) {
		return kinds.Marker{}, false
	}
	return kinds.ParseMarker(string(line))
}

// ansibleMarkers are those that say whose they are.
func ansibleMarkers(line []byte) (kinds.Marker, bool) {
	if !bytes.Contains(line, []byte(kinds.AnsibleBlock)) {
		return kinds.Marker{}, false
	}
	marker, title := kinds.ParseForeignMarker(string(line))
	return marker, title != ""
}

func (t text) marks(read markerReader) iter.Seq[mark] {
	return func(yield func(mark) bool) {
		for at, line := range t.lines() {
			if marker, is := read(line); is && !yield(mark{marker, at}) {
				return
			}
		}
	}
}

// blockAround spans the block that offset is inside of, or else nothing at offset.
func (t text) blockAround(offset int) span {
	for _, read := range []markerReader{ourMarkers, ansibleMarkers} {
		if block, inside := t.markedAround(offset, read); inside {
			return block
		}
	}
	return span{offset, offset, offset}
}

func (t text) markedAround(offset int, read markerReader) (block span, inside bool) {
	var last mark
	for next := range t.marks(read) {
		if next.start >= offset {
			return span{last.start, next.end, next.next}, next.End && !last.End && next.Name == last.Name
		}
		last = next
	}
	return block, false
}

// site is where a file has a block.
type site struct {
	// marks are both markers, or none. If they leave any doubt of where the block ends, damage says why.
	marks  []mark
	damage string
	// template is that of the markers, unless they are ours.
	template kinds.MarkerTemplate
	// relabel says that they are to give way to the spec's.
	relabel bool
}

func (s site) isEmpty() bool { return s.marks == nil && s.damage == "" }

// body has LF at the end of each line.
func (t text) body(s site) string {
	return strings.ReplaceAll(string(t[s.marks[0].next:s.marks[1].start]), "\r\n", "\n")
}

// findBlock looks for a spec's own markers first.
func (t text) findBlock(spec kinds.Block) site {
	if spec.Marker != "" {
		if own := t.findTemplate(spec.Marker, spec); !own.isEmpty() || !spec.TakeOver {
			return own
		}
	}
	ours := t.findPair(string(spec.Name), ourMarkers)
	ours.relabel = spec.Marker != ""
	if !ours.isEmpty() || !spec.TakeOver || spec.Marker != "" {
		return ours
	}
	if named := t.findTitled(spec, spec.Name.IsTitle); !named.isEmpty() || spec.Body() == "" {
		return named
	}
	// Ansible's default markers name no block, so only its lines can tell that it is this one.
	unnamed := t.findTitled(spec, func(title string) bool { return title == kinds.AnsibleBlock })
	if unnamed.marks == nil || t.body(unnamed) != spec.Body() {
		return site{}
	}
	// Our markers keep its name when its lines change, but only in a style that the file is known to take.
	begin, _ := spec.Markers()
	if ansible, _ := unnamed.template.Lines(); ansible != begin.Around(kinds.AnsibleBlock) {
		return site{}
	}
	unnamed.relabel = true
	return unnamed
}

// findTitled finds a foreign block. A comment that has no counterpart marks none.
func (t text) findTitled(spec kinds.Block, isTitle func(string) bool) (found site) {
	var seen []kinds.Marker
	for next := range t.marks(func(line []byte) (kinds.Marker, bool) {
		marker, title := kinds.ParseForeignMarker(string(line))
		return marker, isTitle(title)
	}) {
		if slices.Contains(seen, next.Marker) {
			continue
		}
		if _, inOurs := t.markedAround(next.start, ourMarkers); inOurs {
			continue
		}
		seen = append(seen, next.Marker)
		switch {
		case !slices.Contains(seen, kinds.Marker{Name: next.Name, End: !next.End}):
		case found.isEmpty():
			found = t.findTemplate(kinds.MarkerTemplate(next.Name), spec)
		default:
			return site{damage: fmt.Sprintf("line %d marks a second block of that name, and only marker can choose between them", t.lineNumber(next.start))}
		}
	}
	return found
}

// findTemplate takes the markers of Ansible's other blocks for intruders, unless the spec has them among its lines.
func (t text) findTemplate(template kinds.MarkerTemplate, spec kinds.Block) site {
	body := spec.Body()
	found := t.findPair(template.Clean(), func(line []byte) (kinds.Marker, bool) {
		if marker, is := template.Read(string(line)); is {
			return marker, true
		}
		if marker, is := ansibleMarkers(line); is {
			return marker, !strings.Contains(body, string(line))
		}
		return ourMarkers(line)
	})
	found.template = template
	return found
}

func (t text) findPair(name string, read markerReader) site {
	damaged := func(format string, marks ...mark) site {
		var numbers []any
		for _, m := range marks {
			numbers = append(numbers, t.lineNumber(m.start))
		}
		return site{damage: fmt.Sprintf(format, numbers...)}
	}
	var own []mark
	var intruder *mark
	for next := range t.marks(read) {
		switch {
		case next.Name != name:
			if len(own) == 1 && intruder == nil {
				intruder = &next
			}
		case len(own) == 0 && next.End:
			return damaged("line %d ends the block, but no line before it begins it", next)
		case len(own) == 2 || len(own) == 1 && !next.End:
			return damaged("the block begins in line %d, and has one marker too many in line %d", own[0], next)
		default:
			own = append(own, next)
		}
	}
	switch {
	case len(own) == 1:
		return damaged("line %d begins the block, but no line ends it", own[0])
	case intruder != nil:
		return damaged("line %d, inside the block, is the marker of another", *intruder)
	}
	return site{marks: own}
}
