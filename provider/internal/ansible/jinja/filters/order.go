package filters

import (
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func sort(c *call, input value) value {
	reversed, caseSensitive, attribute := c.Flag("reverse", false), c.Flag("case_sensitive", false), c.Optional("attribute", nil)
	var picks []func(value) value
	if names, is := python.AsText(attribute); is {
		for name := range strings.SplitSeq(names, ",") {
			c.AllocateItems(8)
			picks = append(picks, keyPicker(c, caseSensitive, name))
		}
	} else {
		picks = append(picks, keyPicker(c, caseSensitive, attribute))
	}
	items := c.Items(input)
	c.Sort(items, func(each value) value {
		c.AllocateItems(len(picks))
		key := make(python.Tuple, len(picks))
		for i, pick := range picks {
			key[i] = pick(each)
		}
		return key
	}, reversed)
	return c.NewList(items...)
}

func dictsort(c *call, input value) value {
	caseSensitive := c.Flag("case_sensitive", false)
	by := slices.Index([]string{"key", "value"}, c.Text(c.Optional("by", "key")))
	if by < 0 {
		c.Fail("dictsort sorts by key or by value")
	}
	pairs := c.Dict(input).Pairs()
	c.Sort(pairs, keyPicker(c, caseSensitive, int64(by)), c.Flag("reverse", false))
	return c.NewList(pairs...)
}

func extreme(operator string) filter {
	return func(c *call, input value) value {
		key := keyPicker(c, c.Flag("case_sensitive", false), c.Optional("attribute", nil))
		items := c.Items(input)
		if len(items) == 0 {
			return c.Undefined("the " + c.Name + " of an empty list")
		}
		best, bestKey := items[0], key(items[0])
		for _, candidate := range items[1:] {
			if candidateKey := key(candidate); c.Compare(operator, candidateKey, bestKey) {
				best, bestKey = candidate, candidateKey
			}
		}
		return best
	}
}

func groupby(c *call, input value) value {
	attribute := c.Required("attribute")
	c.Optional("default", nil) // Ansible raises a missing attribute before Jinja can put this in its place
	key := keyPicker(c, c.Flag("case_sensitive", false), attribute)
	items := c.Items(input)
	c.Sort(items, key, false)
	groups := c.NewList()
	for len(items) > 0 {
		size := 1
		for size < len(items) && c.Equal(key(items[size]), key(items[0])) {
			size++
		}
		c.Append(groups, python.Group{Grouper: picker(c, attribute, nil)(items[0]), List: c.NewList(items[:size]...)})
		items = items[size:]
	}
	return groups
}

func reverse(c *call, input value) value {
	if text, is := input.(string); is {
		return c.Reversed(text)
	}
	if _, is := input.(python.Markup); is {
		return c.Slice(input, nil, nil, int64(-1))
	}
	items := c.Items(input)
	slices.Reverse(items)
	return c.NewList(items...)
}
