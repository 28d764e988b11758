package filters

import (
	"encoding/json"
	"regexp"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

var (
	surrogate     = regexp.MustCompile(`(?i)\\ud[89a-f]`)
	surrogatePair = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..`)
)

func fromJSON(c *call, input value) value {
	text := c.Text(input)
	if !json.Valid([]byte(text)) {
		c.Fail("from_json: the text is not JSON")
	}
	if strings.Contains(text, `"__ansible_`) || surrogate.MatchString(surrogatePair.ReplaceAllString(text, "")) {
		c.Fail("from_json: the text has one of Ansible's own types, or half of a character")
	}
	return load(c, text)
}

func fromYAML(c *call, input value) value {
	text, is := python.AsText(input)
	if !is {
		return input
	}
	if json.Valid([]byte(text)) {
		text += "\n#" // or it would be read as JSON, in which 1e3 is a number
	}
	return load(c, text)
}

func load(c *call, text string) value {
	const bytesOfTree = 32 // for each byte of text
	c.Allocate(len(text), bytesOfTree)
	c.Step(len(text))
	loaded, err := pyyaml.LoadData("its input", []byte(text))
	check(c, err)
	return imported(c, loaded)
}

func imported(c *call, loaded vars.Value) value {
	c.Enter()
	defer c.Leave()
	switch loaded := loaded.(type) {
	case []vars.Value:
		list := c.NewList()
		for _, each := range loaded {
			c.Append(list, imported(c, each))
		}
		return list
	case *vars.Dict:
		dict := c.NewDict(python.Plain)
		for key, each := range loaded.All() {
			dict.Set(key, imported(c, each))
		}
		return dict
	case vars.Refused:
		check(c, loaded.Err)
	}
	return loaded
}
