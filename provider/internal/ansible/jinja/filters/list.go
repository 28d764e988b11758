package filters

import (
	"slices"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func length(c *call, input value) value {
	count, has := c.Length(input)
	if !has {
		c.Expected("a string, list or dictionary", input)
	}
	return int64(count)
}

func first(c *call, input value) value {
	if found, has := c.MustIterate(input)(); has {
		return found
	}
	return c.Undefined("the first item of an empty list")
}

func last(c *call, input value) value {
	if _, is := input.(*python.List); !is {
		input = python.Tuple(c.Items(input))
	}
	if found, has := c.Item(input, int64(-1)); has {
		return found
	}
	return c.Undefined("the last item of an empty list")
}

func join(c *call, input value) value {
	separator, pick := c.Str(c.Optional("d", "")), picker(c, c.Optional("attribute", nil), nil)
	out := c.NewBuilder()
	for i, each := range c.Items(input) {
		if i > 0 {
			out.Add(separator)
		}
		out.Add(c.Str(pick(each)))
	}
	return out.String()
}

func positive(c *call, number value) int {
	if c.Int(number) < 1 {
		c.Fail("%s needs a number above zero", c.Name)
	}
	return c.Int(number)
}

func batch(c *call, input value) value {
	size, fill := positive(c, c.Required("linecount")), c.Optional("fill_with", nil)
	batches := c.NewList()
	for chunk := range slices.Chunk(c.Items(input), size) {
		row := c.NewList(chunk...)
		for filled := len(chunk); fill != nil && filled < size; filled++ {
			c.Append(row, fill)
		}
		c.Append(batches, row)
	}
	return batches
}

func sliceInto(c *call, input value) value {
	count, fill := positive(c, c.Required("slices")), c.Optional("fill_with", nil)
	items, columns := c.Items(input), c.NewList()
	shortest, longer := len(items)/count, len(items)%count
	for i := range count {
		size := shortest
		if i < longer {
			size++
		}
		column := c.NewList(items[:size]...)
		if fill != nil && i >= longer {
			c.Append(column, fill)
		}
		c.Append(columns, column)
		items = items[size:]
	}
	return columns
}

func isSequence(candidate value) bool {
	switch candidate.(type) {
	case *python.List, python.Tuple, python.Group, python.Range:
		return true
	}
	return false
}

func flatten(c *call, input value) value {
	levels := -1
	if given := c.Optional("levels", nil); given != nil {
		levels = max(c.Int(given), 0)
	}
	return c.NewList(flattened(c, nil, input, levels, c.Flag("skip_nulls", true))...)
}

// flattened appends the items of nested lists. Negative levels have no end.
func flattened(c *call, flat []value, nested value, levels int, skipNulls bool) []value {
	c.Enter()
	defer c.Leave()
	for _, each := range c.Items(nested) {
		switch {
		case skipNulls && c.Contains(python.Tuple{nil, "None", "null"}, each):
		case isSequence(each) && levels != 0:
			flat = flattened(c, flat, each, levels-1, skipNulls)
		default:
			flat = append(flat, each)
		}
	}
	return flat
}

// columns has the items of the input and of each positional argument.
func columns(c *call, input value) (lists [][]value, lengths []int) {
	for _, list := range append([]value{input}, c.Rest()...) {
		items := c.Items(list)
		lists, lengths = append(lists, items), append(lengths, len(items))
	}
	return lists, lengths
}

func zip(c *call, input value) value {
	lists, lengths := columns(c, input)
	if c.Truth(c.Keyword("strict", false)) && slices.Min(lengths) != slices.Max(lengths) {
		c.Fail("zip: the lists differ in length")
	}
	return rows(c, lists, slices.Min(lengths), nil)
}

func zipLongest(c *call, input value) value {
	lists, lengths := columns(c, input)
	return rows(c, lists, slices.Max(lengths), c.Keyword("fillvalue", nil))
}

func rows(c *call, lists [][]value, count int, fill value) *python.List {
	table := c.NewList()
	for i := range count {
		c.AllocateItems(len(lists))
		row := slices.Repeat(python.Tuple{fill}, len(lists))
		for column, list := range lists {
			if i < len(list) {
				row[column] = list[i]
			}
		}
		c.Append(table, row)
	}
	return table
}

func product(c *call, input value) value {
	lists, _ := columns(c, input)
	combinations := []value{python.Tuple{}}
	for range positive(c, c.Keyword("repeat", int64(1))) {
		for _, list := range lists {
			c.Step(1)
			var longer []value
			for _, start := range combinations {
				for _, each := range list {
					c.AllocateItems(4)
					longer = append(longer, c.Arithmetic("+", start, python.Tuple{each}))
				}
			}
			combinations = longer
		}
	}
	return c.NewList(combinations...)
}

func unique(c *call, input value) value {
	sensitivity, attribute := c.Optional("case_sensitive", nil), c.Optional("attribute", nil)
	items, key := c.Items(input), keyPicker(c, c.Truth(sensitivity), attribute)
	strictKey := func(each value) value { return c.Insist(c.Catch(func() value { return key(each) })) }
	if kept, can := distinctByHash(c, items, strictKey); can {
		return c.NewList(kept...)
	}
	if sensitivity == false || c.Truth(attribute) {
		c.Fail("unique takes no arguments when it compares lists or dictionaries")
	}
	return c.NewList(distinct(c, items)...)
}

// distinctByHash keeps the first item of each key, if all keys have a hash.
func distinctByHash(c *call, items []value, key func(value) value) (kept []value, can bool) {
	seen := map[value]bool{}
	c.AllocateItems(4 * len(items))
	for _, each := range items {
		hash, can := c.Hash(key(each))
		if !can {
			return nil, false
		}
		if !seen[hash] {
			seen[hash], kept = true, append(kept, each)
		}
	}
	return kept, true
}

func distinct(c *call, items []value) (kept []value) {
	for _, each := range items {
		if !c.Contains(python.Tuple(kept), each) {
			kept = append(kept, each)
		}
	}
	return kept
}
