package filters

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

var versionOperators = table(map[string]string{"== = eq": "==", "!= <> ne": "!=", "< lt": "<", "<= le": "<=", "> gt": ">", ">= ge": ">="})

// versionReaders turn a version into a tuple that sorts as it does.
var versionReaders = table(map[string]func(*call, string) python.Tuple{"loose": looseVersion, "strict": strictVersion, "semver semantic": semanticVersion})

func version(c *call, input value) value {
	other, operator := c.Required("version"), versionOperators[c.Text(c.Optional("operator", "eq"))]
	strict, kind := c.Optional("strict", nil), c.Optional("version_type", nil)
	switch {
	case strict != nil && kind != nil:
		c.Fail("version takes strict or version_type, not both")
	case !c.Truth(input) || !c.Truth(other):
		c.Fail("a version to compare is empty")
	case operator == "":
		c.Fail("the operator of version must be one of ==, !=, <, <=, > and >=")
	case c.Truth(strict):
		kind = "strict"
	}
	read := versionReaders[cmp.Or(c.Text(cmp.Or(kind, "")), "loose")]
	if read == nil {
		c.Fail("version_type supports loose, strict and semver")
	}
	if isSequence(input) || isSequence(other) || hasType[*python.Dict](input) || hasType[*python.Dict](other) {
		c.Fail("a version must be a string or a number")
	}
	a, b := read(c, c.Str(input)), read(c, c.Str(other))
	if c.Equal(a, b) {
		return python.Satisfies(0, operator)
	}
	if c.Compare("<", a, b) {
		return python.Satisfies(-1, operator)
	}
	return python.Satisfies(1, operator)
}

var (
	loosePart   = regexp.MustCompile(`\d+|[a-z]+|[^\da-z.]+`)
	strictForm  = regexp.MustCompile(`^(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?$`)
	semverForm  = regexp.MustCompile(`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?(?:\+[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*)?$`)
	leadingZero = regexp.MustCompile(`^0\d+$`)
)

// versionPart is a number if it can be.
func versionPart(c *call, text string) value {
	if number, ok := c.ParseInt(text, 10); ok {
		return number
	}
	return text
}

func looseVersion(c *call, text string) (parts python.Tuple) {
	c.AllocateItems(4 * len(text))
	for _, part := range loosePart.FindAllString(text, -1) {
		parts = append(parts, versionPart(c, part))
	}
	return parts
}

func strictVersion(c *call, text string) (parts python.Tuple) {
	match := strictForm.FindStringSubmatch(text)
	if match == nil {
		c.Fail("a version does not have the strict form, such as 1.2.3")
	}
	match[4] = cmp.Or(match[4], "release") // after a and b
	for _, part := range match[1:] {
		parts = append(parts, versionPart(c, cmp.Or(part, "0")))
	}
	return parts
}

func semanticVersion(c *call, text string) python.Tuple {
	const invalid = "a version is not a semantic one, such as 1.2.3-rc.1"
	match := semverForm.FindStringSubmatch(text)
	if match == nil {
		c.Fail(invalid)
	}
	parts := python.Tuple{versionPart(c, match[1]), versionPart(c, match[2]), versionPart(c, match[3]), match[4] == ""}
	for part := range strings.SplitSeq(match[4], ".") {
		c.AllocateItems(4)
		if leadingZero.MatchString(part) {
			c.Fail(invalid)
		}
		// Numbers come before words.
		if _, err := strconv.ParseUint(part, 10, 63); err == nil {
			parts = append(parts, false, versionPart(c, part))
		} else {
			parts = append(parts, true, part)
		}
	}
	return parts
}
