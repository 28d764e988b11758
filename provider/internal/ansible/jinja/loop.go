package jinja

import (
	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
)

// loop is one run of a for tag, and the value of its variable loop.
type loop struct {
	*renderer
	node  *syntax.For
	frame *frame
	depth int64

	items python.Value
	next  python.Iterator
	// ahead has what loop.last and the like have read early. Nothing else is, as the loop's condition can depend on its body.
	ahead             []python.Value
	index, length     int64 // from 1; length is 0 until it is asked for
	previous, current python.Value
	lastChanged       python.Value
}

func (r *renderer) forTag(f *frame, node *syntax.For) {
	l := &loop{renderer: r, node: node, frame: f, depth: 1, items: r.evaluate(f, node.Items)}
	if node.Recursive {
		r.print(r.capture(l.iterate))
	} else {
		l.iterate()
	}
}

func (l *loop) iterate() {
	l.next = l.MustIterate(l.items)
	place := l.Place
	for l.peek() {
		l.previous, l.current = l.current, l.ahead[0]
		l.ahead = l.ahead[1:]
		l.index++
		inner := l.enter(l.frame, l.node.Body)
		l.assign(inner, l.node.Target, l.current)
		if l.node.Body.UsesLoop || l.node.Recursive {
			inner.set("loop", l)
		}
		l.execute(inner, l.node.Body.Statements)
		l.Place = place
	}
	if l.index == 0 && l.node.Else != nil {
		l.execute(l.enter(l.frame, l.node.Else), l.node.Else.Statements)
	}
}

// peek tells whether there is another item.
func (l *loop) peek() bool { return len(l.ahead) > 0 || l.readAhead() }

func (l *loop) readAhead() bool {
	for item, more := l.next(); more; item, more = l.next() {
		if l.node.Condition != nil {
			inner := l.enter(l.frame, &syntax.Body{})
			l.assign(inner, l.node.Target, item)
			if !l.Truth(l.evaluate(inner, l.node.Condition)) {
				continue
			}
		}
		l.ahead = append(l.ahead, item)
		return true
	}
	return false
}

func (l *loop) count() int64 {
	if l.length == 0 && l.node.Condition == nil {
		length, _ := l.Length(l.items)
		l.length = int64(length)
	}
	if l.length == 0 {
		for l.readAhead() {
			l.AllocateItems(2)
		}
		l.length = l.index + int64(len(l.ahead))
	}
	return l.length
}

func (l *loop) TypeName() string { return "LoopContext" }

func (l *loop) Attribute(name string) (value python.Value, has bool) {
	switch name {
	case "index":
		return l.index, true
	case "index0":
		return l.index - 1, true
	case "revindex":
		return l.count() - l.index + 1, true
	case "revindex0":
		return l.count() - l.index, true
	case "length":
		return l.count(), true
	case "first":
		return l.index == 1, true
	case "last":
		return !l.peek(), true
	case "depth":
		return l.depth, true
	case "depth0":
		return l.depth - 1, true
	case "previtem":
		return l.previous, l.index > 1
	case "nextitem":
		if l.peek() {
			return l.ahead[0], true
		}
	case "cycle":
		return python.Function(l.cycle), true
	case "changed":
		return python.Function(l.changed), true
	}
	return nil, false
}

func (l *loop) cycle(c *python.Call) python.Value {
	choices := c.Rest()
	if len(choices) == 0 {
		c.Fail("cycle needs arguments")
	}
	return choices[int(l.index-1)%len(choices)]
}

func (l *loop) changed(c *python.Call) python.Value {
	before := l.lastChanged
	l.lastChanged = python.Tuple(c.Rest())
	return !c.Equal(before, l.lastChanged)
}

// Call is loop(items) in a recursive loop.
func (l *loop) Call(c *python.Call) python.Value {
	if !l.node.Recursive {
		c.Fail("only a loop that is marked recursive can be called")
	}
	c.Enter()
	defer c.Leave()
	deeper := &loop{renderer: l.renderer, node: l.node, frame: l.frame, depth: l.depth + 1, items: c.Required("iterable")}
	return l.capture(deeper.iterate)
}
