package blocks

import (
	"slices"
	"strings"
)

// node is an attribute, a block, or an element of a nested attribute.
type node struct {
	// name is empty for an element, and for a comment. For an instance it is the address.
	name string
	// head is all of a plain attribute. Otherwise children follow it, and then tail.
	head, tail string
	children   []*node
	// variable declares the one that head refers to.
	variable string

	isBlock, optional, computed, empty bool
	dropped                            bool
	// first and last are its lines, as it was last written.
	first, last int
}

// page is source text whose indentation is left to the formatter.
type page struct {
	strings.Builder
	lines     int
	variables []string
}

func (p *page) line(text string) {
	p.WriteString(text + "\n")
	p.lines += strings.Count(text, "\n") + 1
}

func (p *page) write(n *node) {
	n.first = p.lines + 1
	p.line(n.head)
	if n.variable != "" {
		p.variables = append(p.variables, n.variable)
	}
	for i, child := range n.kept() {
		if child.isBlock && i > 0 {
			p.line("")
		}
		p.write(child)
	}
	if n.tail != "" {
		p.line(n.tail)
	}
	n.last = p.lines
}

func (n *node) kept() []*node {
	return slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { return child.dropped })
}

// around lists the nodes that a line was written in, from n inwards.
func (n *node) around(line int) []*node {
	if line < n.first || line > n.last {
		return nil
	}
	for _, child := range n.kept() {
		if inner := child.around(line); inner != nil {
			return append([]*node{n}, inner...)
		}
	}
	return []*node{n}
}
