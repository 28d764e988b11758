package inverse

import (
	"cmp"
	"slices"
	"strings"

	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
)

// container is a block's body, an object or a list, which may gain and lose items.
type container struct {
	file *file
	// inside is what lies between its brackets.
	inside span
	items  []span
	kind   containerKind

	changes []change
}

type containerKind int

const (
	bodyKind containerKind = iota
	objectKind
	listKind
)

// change removes the item at an index, or inserts one before it.
type change struct {
	index      int
	difference *Difference
	// write is nil for a removal. It gets the indentation of the item's own line, or oneLine.
	write func(indent string) string
	// apart asks for a blank line between the item and its neighbours.
	apart bool
}

// oneLine stands for the indentation of an item that shares its line.
const oneLine = "\x00"

// planSplices gives each change's difference its splices.
func (c *container) planSplices() {
	if len(c.changes) == 0 {
		return
	}
	if c.hasItemPerLine() {
		for _, change := range c.changes {
			change.difference.splices = c.lines(change)
		}
		return
	}
	// Where items share a line, the commas depend on all the changes.
	splices := c.inline
	if c.kind == bodyKind {
		splices = c.unfold
	}
	all := splices()
	for _, change := range c.changes {
		change.difference.splices = all
	}
}

// hasItemPerLine reports whether each item, and the closing bracket, starts a line.
func (c *container) hasItemPerLine() bool {
	return c.file.startsLine(c.inside.end) && (c.kind == bodyKind || !slices.ContainsFunc(c.items, func(item span) bool {
		return !c.file.startsLine(item.start) || c.kind == listKind && strings.HasPrefix(c.file.text[item.start:], "<<")
	}))
}

func (c *container) removes(index int) bool {
	return slices.ContainsFunc(c.changes, func(change change) bool { return change.index == index && change.write == nil })
}

func (c *container) lines(change change) []splice {
	f, closing := c.file, c.file.lineStart(c.inside.end)
	if change.write == nil {
		start, end := f.lineStart(c.items[change.index].start), f.nextLine(c.items[change.index].end)
		if above := f.lineStart(start - 1); f.endsLine(above) && (end == closing || f.endsLine(end)) {
			start = above
		}
		return []splice{f.splice(start, end, "")}
	}
	indent := f.indentAt(c.inside.end) + hcltext.Step
	if len(c.items) > 0 {
		indent = f.indentAt(c.items[0].start)
	}
	text := indent + change.write(indent)
	if c.kind == listKind {
		text += ","
	}
	text += "\n"
	at, splices := closing, []splice(nil)
	switch {
	case change.index > 0:
		above := c.items[change.index-1]
		at = f.nextLine(above.end)
		if change.apart {
			text = "\n" + text
		}
		hasComma := strings.HasPrefix(strings.TrimSpace(f.text[above.end:at]), ",")
		if c.kind == listKind && !hasComma && !c.removes(change.index-1) {
			splices = append(splices, f.splice(above.end, above.end, ","))
		}
	case len(c.items) > 0:
		at = f.nextLine(c.inside.start)
		if change.apart {
			text += "\n"
		}
	}
	return append(splices, f.splice(at, at, strings.ReplaceAll(text, "\n", f.newline)))
}

// inline edits a list or an object whose items share lines.
func (c *container) inline() (splices []splice) {
	added := make([][]string, len(c.items)+1)
	for _, change := range c.changes {
		if change.write != nil {
			added[change.index] = append(added[change.index], change.write(oneLine))
		}
	}
	last := none // of the items that stay
	for i := range c.items {
		if !c.removes(i) {
			last = i
		}
	}
	rest := strings.Join(slices.Concat(added[last+1:]...), ", ")
	if last == none {
		if c.kind == objectKind && rest != "" {
			rest = " " + rest + " "
		}
		return []splice{c.file.splice(c.inside.start, c.inside.end, rest)}
	}
	for i, item := range c.items[:last+1] {
		edit := c.file.splice(item.start, item.start, strings.Join(append(added[i], ""), ", "))
		if c.removes(i) {
			edit.End = c.items[i+1].start
		}
		splices = append(splices, edit)
	}
	if rest != "" {
		rest = ", " + rest
	}
	return append(splices, c.file.splice(c.items[last].end, c.items[len(c.items)-1].end, rest))
}

// unfold edits a block of one line, which holds one attribute at most.
func (c *container) unfold() []splice {
	f, outer := c.file, c.file.indentAt(c.inside.start)
	var lines string
	for _, change := range slices.SortedStableFunc(slices.Values(c.changes), func(a, b change) int { return cmp.Compare(a.index, b.index) }) {
		if change.write != nil {
			lines += "\n" + outer + hcltext.Step + change.write(outer+hcltext.Step)
		}
	}
	if lines != "" {
		lines = strings.ReplaceAll(lines+"\n"+outer, "\n", f.newline)
	}
	if len(c.items) == 0 || c.removes(0) {
		return []splice{f.splice(c.inside.start, c.inside.end, lines)}
	}
	return []splice{f.splice(c.inside.start, c.items[0].start, f.newline+outer+hcltext.Step), f.splice(c.items[0].end, c.inside.end, lines)}
}
