package inverse

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const (
	isSecretReason  = "it is a secret"
	privateReason   = "not everyone on the host may read it; --show-private includes it"
	ambiguousReason = "its literals do not tell which element is which"
)

// walk goes through the block of one instance, beside its values.
type walk struct {
	tree *tree
	file *file
	// dir is the module's folder.
	dir         string
	differences []*Difference
}

func (w *walk) note(p pair, at hcl.Range) *Difference {
	d := &Difference{File: w.file.path, Line: at.Start.Line, Attribute: p.path, private: p.isPrivate()}
	switch {
	case d.private:
		d.leave(privateReason)
	case p.holdsSecret():
		d.leave(isSecretReason)
	default:
		d.Configured, d.Found = brief(p.planned), brief(p.found)
	}
	w.differences = append(w.differences, d)
	return d
}

func (w *walk) leave(p pair, at hcl.Range, reason string) {
	d := w.note(p, at)
	d.leave(cmp.Or(d.LeftAlone, reason))
}

// item is an entry of a container in the source.
type item struct {
	// index is its place in the container.
	index int
	at    hcl.Range
	// literals tell which element of a set it is.
	literals cty.Value
	// obstacle says why it cannot be removed.
	obstacle string
	descend  func(pair)
}

func (w *walk) remove(c *container, it item, p pair) {
	if it.obstacle != "" {
		w.leave(p, it.at, it.obstacle)
	} else if d := w.note(p, it.at); d.LeftAlone == "" {
		c.changes = append(c.changes, change{index: it.index, difference: d})
	}
}

func (w *walk) insert(c *container, at hcl.Range, p pair, added change) {
	if p.found.IsNull() && c.kind == bodyKind {
		w.leave(p, at, "the provider gives it a value when it is not set")
	} else if added.difference = w.note(p, at); added.difference.LeftAlone == "" {
		c.changes = append(c.changes, added)
	}
}

// sequence lines up the items of a list or a set with the found elements. New ones go to end if there is no item to follow.
func (w *walk) sequence(c *container, at hcl.Range, items []item, end int, p pair, add func(cty.Value) change) {
	planned, found := elementsOf(p.planned), elementsOf(p.found)
	matched := len(planned) == len(items)
	if matched && p.shape.unordered {
		written := make([]cty.Value, len(items))
		for i, it := range items {
			written[i] = it.literals
		}
		planned, matched = inSourceOrder(planned, written)
	}
	if !matched || p.isSecret() {
		w.leave(p, at, ambiguousReason)
		return
	}
	matches := p.align(planned, found)
	next := 0 // of the items, the one that a new element of a list goes before
	for j, element := range found {
		if i := slices.Index(matches, j); i != none {
			next = i + 1
			continue
		}
		added := add(element)
		switch {
		case len(items) == 0:
			added.index = end
		case p.shape.unordered:
			added.index = items[len(items)-1].index + 1
		case next == 0:
			added.index = items[0].index
		default:
			added.index = items[next-1].index + 1
		}
		w.insert(c, at, p.element(j, unset, element), added)
	}
	for i, it := range items {
		if matches[i] == none {
			w.remove(c, it, p.element(i, planned[i], unset))
		} else {
			it.descend(p.element(i, planned[i], found[matches[i]]))
		}
	}
}

// block goes through the attributes and the nested blocks.
func (w *walk) block(block *hclsyntax.Block, p pair) {
	body := block.Body
	c := &container{file: w.file, inside: span{block.OpenBraceRange.End.Byte, block.CloseBraceRange.Start.Byte}, kind: bodyKind}
	for attribute := range maps.Values(body.Attributes) {
		c.items = append(c.items, spanOf(attribute.SrcRange))
	}
	for _, nested := range body.Blocks {
		c.items = append(c.items, spanOf(nested.Range()))
	}
	slices.SortFunc(c.items, func(a, b span) int { return a.start - b.start })
	for _, name := range p.names() {
		switch field, attribute := p.field(name), body.Attributes[name]; {
		case !field.differs():
			if attribute != nil {
				w.hide(attribute.Expr, field)
			}
		case attribute != nil && field.found.IsNull():
			w.remove(c, w.itemOf(c, attribute.SrcRange, attribute.Expr), field)
		case attribute != nil:
			w.hide(attribute.Expr, field)
			w.expression(attribute.Expr, field)
		case !field.shape.isBlock:
			index, width := placeFor(c, body)
			w.insert(c, block.DefRange(), field, change{index: index, write: w.assignment(name, width, field.found)})
		}
	}
	for _, name := range p.names() { // New blocks go after new attributes.
		if field := p.field(name); field.shape.isBlock && body.Attributes[name] == nil && field.differs() {
			w.blocks(c, block, name, field)
		}
	}
	c.planSplices()
}

// placeFor finds the place for a new attribute: after the last of one line, with its equals sign under that one's.
func placeFor(c *container, body *hclsyntax.Body) (index, width int) {
	for _, attribute := range body.Attributes {
		at := slices.Index(c.items, spanOf(attribute.SrcRange))
		if at >= index && attribute.SrcRange.Start.Line == attribute.SrcRange.End.Line {
			index, width = at+1, attribute.EqualsRange.Start.Column-attribute.SrcRange.Start.Column-1
		}
	}
	return index, width
}

func (w *walk) blocks(c *container, parent *hclsyntax.Block, name string, p pair) {
	var items []item
	for _, nested := range parent.Body.Blocks {
		switch {
		case nested.Type == "dynamic" && slices.Equal(nested.Labels, []string{name}):
			w.leave(p, nested.DefRange(), "a dynamic block makes it")
			return
		case nested.Type == name && p.shape.labelled:
			w.leave(p, nested.DefRange(), "blocks with labels are not edited")
			return
		case nested.Type == name:
			items = append(items, item{
				index: slices.Index(c.items, spanOf(nested.Range())), at: nested.DefRange(),
				literals: literalsIn(nested.Body), obstacle: w.obstacleIn(nested.Body),
				descend: func(p pair) { w.block(nested, p) },
			})
		}
	}
	object := cmp.Or(p.shape.element, p.shape)
	add := func(value cty.Value) change {
		return change{index: len(c.items), apart: true, write: func(indent string) string { return w.blockSource(name, object, value, indent) }}
	}
	switch {
	case p.shape.labelled:
		w.leave(p, parent.DefRange(), "blocks with labels are not edited")
	case p.shape.element != nil:
		w.sequence(c, parent.DefRange(), items, len(c.items), p, add)
	case len(items) == 0:
		w.insert(c, parent.DefRange(), p, add(p.found))
	case p.found.IsNull():
		w.remove(c, items[0], p)
	default:
		items[0].descend(p)
	}
}

func (w *walk) obstacleIn(body *hclsyntax.Body) string {
	var obstacles []string
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		obstacles = append(obstacles, w.obstacle(body.Attributes[name].Expr))
	}
	for _, nested := range body.Blocks {
		obstacles = append(obstacles, w.obstacleIn(nested.Body))
	}
	return cmp.Or(obstacles...)
}
