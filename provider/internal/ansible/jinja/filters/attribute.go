package filters

import (
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func item(c *call, of, key value) value {
	found, has := c.Item(of, key)
	if !has {
		found = c.Undefined("an attribute that " + c.Name + " reads")
	}
	return c.Read(found)
}

// picker reads an attribute such as "address.0.city". With none, it picks the item itself.
func picker(c *call, attribute, fallback value) func(value) value {
	var path []value
	if text, is := python.AsText(attribute); is {
		c.AllocateItems(strings.Count(text, "."))
		for part := range strings.SplitSeq(text, ".") {
			if number, err := strconv.ParseUint(part, 10, 63); err == nil {
				path = append(path, int64(number))
			} else {
				path = append(path, part)
			}
		}
	} else if attribute != nil {
		path = []value{attribute}
	}
	return func(picked value) value {
		c.Step(len(path))
		for _, key := range path {
			if picked = item(c, picked, key); fallback != nil && python.IsMissing(picked) {
				picked = fallback
			}
		}
		return picked
	}
}

// keyPicker is a picker for comparing, which ignores case unless it is told not to.
func keyPicker(c *call, caseSensitive bool, attribute value) func(value) value {
	pick := picker(c, attribute, nil)
	return func(of value) value {
		key := pick(of)
		if text, is := python.AsText(key); is && !caseSensitive {
			return c.Lower(text)
		}
		return key
	}
}

func attr(c *call, input value) value {
	found, has := c.OwnAttribute(input, c.Text(c.Required("name")))
	if !has {
		return c.Undefined("the attribute that attr reads")
	}
	return found
}

func extract(c *call, input value) value {
	found, more := item(c, c.Required("container"), input), c.Optional("morekeys", nil)
	if _, is := more.(*python.List); is {
		for _, key := range c.Items(more) {
			found = item(c, found, key)
		}
	} else if more != nil {
		found = item(c, found, more)
	}
	return found
}

// applier takes the name of a filter or test from the call, and all other arguments for it.
func applier(c *call, isTest bool) func(value) value {
	name, positional, keywords := c.Text(c.Next()), c.Rest(), c.RestKeywords()
	if Check(name, isTest) != nil {
		c.Fail("%s is given the name of a filter or test that does not exist", c.Name) // the name may be a misplaced secret
	}
	return func(input value) value {
		c.Step(1 + len(positional) + len(keywords))
		return Apply(&call{Runtime: c.Runtime, Name: name, Positional: append([]value{input}, positional...), Keywords: slices.Clone(keywords)}, isTest)
	}
}

// skipsEmpty tells that there is nothing to map or select. Jinja then reads no argument, and takes none or 0 for an empty list.
func skipsEmpty(c *call, input value) bool {
	if c.Truth(input) {
		return false
	}
	c.Rest()
	c.RestKeywords()
	return true
}

func mapItems(c *call, input value) value {
	results := c.NewList()
	if skipsEmpty(c, input) {
		return results
	}
	var change func(value) value
	if len(c.Positional) == 0 {
		change = picker(c, c.Required("attribute"), c.Keyword("default", nil))
	} else {
		change = applier(c, false)
	}
	for each := range c.Each(input) {
		c.Append(results, change(each))
	}
	return results
}

func selection(keep, byAttribute bool) filter {
	return func(c *call, input value) value {
		results := c.NewList()
		if skipsEmpty(c, input) {
			return results
		}
		pick, test := picker(c, nil, nil), python.Use
		if byAttribute {
			pick = picker(c, c.Next(), nil)
		}
		if len(c.Positional) > 0 {
			test = applier(c, true)
		}
		for each := range c.Each(input) {
			if c.Truth(test(pick(each))) == keep {
				c.Append(results, each)
			}
		}
		return results
	}
}
