package filters

import (
	"path"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

// These follow Python's posixpath, which cleans less than Go's path.

func basename(name string) string {
	_, file := path.Split(name)
	return file
}

func dirname(name string) string {
	dir, _ := path.Split(name)
	if trimmed := strings.TrimRight(dir, "/"); trimmed != "" {
		return trimmed
	}
	return dir
}

func normpath(name string) string {
	if strings.HasPrefix(name, "//") && !strings.HasPrefix(name, "///") {
		return "/" + path.Clean(name)
	}
	return path.Clean(name)
}

func splitext(c *call, input value) value {
	name := c.Text(input)
	extension := path.Ext(strings.TrimLeft(basename(name), "."))
	return python.Tuple{strings.TrimSuffix(name, extension), extension}
}

func pathJoin(c *call, input value) value {
	if _, is := python.AsText(input); is {
		return input
	}
	if !isSequence(input) || !c.Truth(input) {
		c.Fail("path_join needs a string, or a list of strings that is not empty")
	}
	joined := ""
	for _, each := range c.Items(input) {
		switch part := c.Text(each); {
		case joined == "" || strings.HasPrefix(part, "/"):
			joined = part
		case strings.HasSuffix(joined, "/"):
			joined = c.Concat(joined, part)
		default:
			joined = c.Concat(joined, "/", part)
		}
	}
	return joined
}
