package filters

import (
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func combine(c *call, input value) value {
	m := merger{c, c.Truth(c.Keyword("recursive", false)), c.Text(c.Keyword("list_merge", "replace"))}
	dicts := flattened(c, nil, append(python.Tuple{input}, c.Rest()...), 1, true)
	if len(dicts) == 0 {
		return c.NewDict(python.Plain)
	}
	result := dicts[len(dicts)-1]
	for _, weaker := range slices.Backward(dicts[:len(dicts)-1]) {
		result = m.dicts(c.Dict(weaker), c.Dict(result))
	}
	return result
}

type merger struct {
	*call
	recursive bool
	listMerge string
}

func (m merger) dicts(weak, strong *python.Dict) *python.Dict {
	if !slices.Contains([]string{"replace", "keep", "append", "prepend", "append_rp", "prepend_rp"}, m.listMerge) {
		m.Fail("list_merge must be replace, keep, append, prepend, append_rp or prepend_rp")
	}
	m.Enter()
	defer m.Leave()
	if m.Equal(weak, m.NewDict(python.Plain)) || m.Equal(weak, strong) {
		return strong.Copy()
	}
	if strong.Len() == 0 {
		return weak
	}
	merged := weak.Copy()
	for key, each := range strong.All() {
		before, _ := merged.Get(key)
		merged.Set(key, m.values(before, each))
	}
	return merged
}

func (m merger) values(weak, strong value) value {
	if python.TypeName(weak) != python.TypeName(strong) {
		return strong
	}
	if dict, is := weak.(*python.Dict); is && m.recursive {
		return m.dicts(dict, m.Dict(strong))
	}
	if _, is := weak.(*python.List); !is || m.listMerge == "replace" {
		return strong
	}
	how, withoutRepeats := strings.CutSuffix(m.listMerge, "_rp")
	if withoutRepeats {
		weak = m.NewList(slices.DeleteFunc(m.Items(weak), func(each value) bool { return m.Contains(strong, each) })...)
	}
	switch how {
	case "append":
		return m.Arithmetic("+", weak, strong)
	case "prepend":
		return m.Arithmetic("+", strong, weak)
	}
	return weak
}

func dictToItems(c *call, input value) value {
	keyName, valueName := c.Optional("key_name", "key"), c.Optional("value_name", "value")
	items := c.NewList()
	for key, each := range c.Dict(input).All() {
		entry := c.NewDict(python.Plain)
		entry.Set(keyName, key)
		entry.Set(valueName, each)
		c.Append(items, entry)
	}
	return items
}

// member is dict[key] as a filter written in Python reads it: a missing key is an error, and not undefined.
func member(c *call, dict, key value) value {
	found, has := c.Dict(dict).Get(key)
	if !has {
		c.Fail("%s: an item lacks the key", c.Name)
	}
	return found
}

func itemsToDict(c *call, input value) value {
	keyName, valueName := c.Optional("key_name", "key"), c.Optional("value_name", "value")
	if !isSequence(input) {
		c.Expected("a list", input)
	}
	dict := c.NewDict(python.Plain)
	for _, entry := range c.Items(input) {
		dict.Set(member(c, entry, keyName), member(c, entry, valueName))
	}
	return dict
}

// elements has a dictionary's values, or a list's items.
func elements(c *call, container value) (values []value) {
	if isSequence(container) {
		return c.Items(container)
	}
	for _, each := range c.Dict(container).All() {
		values = append(values, each)
	}
	return values
}

func rekeyOnMember(c *call, input value) value {
	keyName, duplicates := c.Required("key"), c.Text(c.Optional("duplicates", "error"))
	if duplicates != "error" && duplicates != "overwrite" {
		c.Fail("duplicates must be error or overwrite")
	}
	dict := c.NewDict(python.Plain)
	for _, each := range elements(c, input) {
		key := member(c, each, keyName)
		if duplicates == "error" && dict.Has(key) {
			c.Fail("rekey_on_member: two items have the same key")
		}
		dict.Set(key, each)
	}
	return dict
}

func subelements(c *call, input value) value {
	path, skipMissing := c.Required("subelements"), c.Flag("skip_missing", false)
	if text, is := python.AsText(path); is {
		c.AllocateItems(len(text))
		path = c.Strings(strings.Split(text, "."))
	}
	if !hasType[*python.List](path) {
		c.Expected("a string or list of keys", path)
	}
	pairs := c.NewList()
	for _, element := range elements(c, input) {
		found := element
		for _, key := range c.Items(path) {
			if skipMissing && !c.Dict(found).Has(key) {
				found = c.NewList()
				break
			}
			found = member(c, found, key)
		}
		if _, is := found.(*python.List); !is {
			c.Expected("a list of subelements", found)
		}
		for _, each := range c.Items(found) {
			c.AllocateItems(4)
			c.Append(pairs, python.Tuple{element, each})
		}
	}
	return pairs
}
