package filters

import (
	"slices"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

// setOperation is union or one of its kin.
type setOperation struct {
	// keeps tells whether an item is in the result, by the lists that it is in.
	keeps func(inFirst, inSecond bool) bool
	// ofIntegers is nil where Python's order is not known.
	ofIntegers func(first, second *integerSet) *integerSet
}

var (
	union               = setOperation{func(a, b bool) bool { return a || b }, (*integerSet).union}
	intersect           = setOperation{func(a, b bool) bool { return a && b }, (*integerSet).intersection}
	difference          = setOperation{func(a, b bool) bool { return a && !b }, (*integerSet).difference}
	symmetricDifference = setOperation{func(a, b bool) bool { return a != b }, nil}
)

// apply keeps the order of the input. Ansible returns the order of a Python set, which for strings changes from run to run,
// and for integers is fixed and so is followed here.
func (s setOperation) apply(c *call, input value) value {
	other := c.Required("b")
	first, second := c.Items(input), c.Items(other)
	both := slices.Concat(first, second)
	candidates, hashable := distinctByHash(c, both, python.Use)
	inFirst, inSecond := input, other
	if hashable {
		inFirst, inSecond = setOf(c, first), setOf(c, second)
	} else {
		c.Arithmetic("+", input, other) // both must be lists
		candidates = distinct(c, both)
	}
	kept := slices.DeleteFunc(candidates, func(each value) bool { return !s.keeps(c.Contains(inFirst, each), c.Contains(inSecond, each)) })
	if !hashable || len(kept) < 2 || slices.ContainsFunc(both, func(each value) bool { return isString(each) || isSequence(each) }) {
		return c.NewList(kept...)
	}
	if s.ofIntegers == nil || !allAre(both, hasType[int64]) {
		c.Fail("%s is not supported for these numbers, as the order of its result is not known; use reject('in', ...) or unique", c.Name)
	}
	return c.NewList(s.ofIntegers(newIntegerSet(c, first), newIntegerSet(c, second)).items()...)
}

func setOf(c *call, items []value) *python.Dict {
	set := c.NewDict(python.Plain)
	for _, each := range items {
		set.Set(each, nil)
	}
	return set
}

// integerSet puts integers in the slots where CPython's set would, as that decides their order.
type integerSet struct {
	*call
	slots []value
	used  int
}

func newIntegerSet(c *call, items []value) *integerSet {
	set := &integerSet{call: c, slots: make([]value, 8)}
	for _, each := range items {
		set.add(each)
	}
	return set
}

func (s *integerSet) items() []value {
	return slices.DeleteFunc(slices.Clone(s.slots), func(slot value) bool { return slot == nil })
}

// slot finds the one that has the number, or else the empty one where it belongs.
func (s *integerSet) slot(number value) *value {
	const neighbours, hashModulus = 9, 1<<61 - 1
	hash := number.(int64) % hashModulus
	if hash == -1 {
		hash = -2
	}
	mask, perturb := uint64(len(s.slots)-1), uint64(hash)
	for at := perturb & mask; ; at = (at*5 + 1 + perturb) & mask {
		s.Step(1)
		last := at
		if at+neighbours <= mask {
			last += neighbours
		}
		for i := at; i <= last; i++ {
			if s.slots[i] == nil || s.slots[i] == number {
				return &s.slots[i]
			}
		}
		perturb >>= 5
	}
}

func (s *integerSet) has(number value) bool { return *s.slot(number) != nil }

func (s *integerSet) isCrowded(used int) bool { return used*5 >= (len(s.slots)-1)*3 }

func (s *integerSet) add(number value) {
	if s.has(number) {
		return
	}
	*s.slot(number) = number
	s.used++
	if s.isCrowded(s.used) && s.used > 50000 {
		s.resize(s.used * 2)
	} else if s.isCrowded(s.used) {
		s.resize(s.used * 4)
	}
}

func (s *integerSet) resize(above int) {
	items, size := s.items(), 8
	for size <= above {
		size *= 2
	}
	s.AllocateItems(size)
	s.slots = make([]value, size)
	for _, each := range items {
		*s.slot(each) = each
	}
}

func (s *integerSet) merge(other *integerSet) *integerSet {
	if other.used > 0 && s.isCrowded(s.used+other.used) {
		s.resize((s.used + other.used) * 2)
	}
	if s.used == 0 && len(s.slots) == len(other.slots) {
		s.used = other.used
		copy(s.slots, other.slots)
	}
	for _, each := range other.items() {
		s.add(each)
	}
	return s
}

func (s *integerSet) clone() *integerSet { return newIntegerSet(s.call, nil).merge(s) }

func (s *integerSet) union(other *integerSet) *integerSet { return s.clone().merge(other) }

func (s *integerSet) intersection(other *integerSet) *integerSet {
	if other.used > s.used {
		s, other = other, s
	}
	return newIntegerSet(s.call, slices.DeleteFunc(other.items(), func(each value) bool { return !s.has(each) }))
}

func (s *integerSet) difference(other *integerSet) *integerSet {
	if s.used/4 <= other.used {
		return newIntegerSet(s.call, slices.DeleteFunc(s.items(), other.has))
	}
	rest := s.clone()
	for i, slot := range rest.slots {
		if slot != nil && other.has(slot) {
			rest.slots[i] = nil
		}
	}
	return rest
}
