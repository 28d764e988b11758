package filters

import (
	"regexp"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/pyregexp"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func check(c *call, err error) {
	if err != nil {
		c.Fail("%s: %w", c.Name, err)
	}
}

func compile(c *call, pattern pyregexp.Pattern) *pyregexp.Regexp {
	c.CheckTime()
	compiled, err := pyregexp.Compile(pattern)
	check(c, err)
	return compiled
}

func eachMatch(c *call, expression *pyregexp.Regexp, text string, found func(pyregexp.Match) bool) {
	c.Step(10 + len(text)*expression.Size/32)
	check(c, expression.Each(text, func(match pyregexp.Match) bool {
		c.Step(10)
		c.CheckTime()
		return found(match)
	}))
}

func firstMatch(c *call, expression *pyregexp.Regexp, text string) (first pyregexp.Match) {
	eachMatch(c, expression, text, func(match pyregexp.Match) bool {
		first = match
		return false
	})
	return first
}

func regexReplace(c *call, input value) value {
	text, pattern, replacement := c.Str(input), c.Text(c.Optional("pattern", "")), c.Text(c.Optional("replacement", ""))
	expression := compile(c, pyregexp.Pattern{Text: pattern, IgnoreCase: c.Flag("ignorecase", false), Multiline: c.Flag("multiline", false)})
	limit, required := c.Int(c.Optional("count", int64(0))), c.Int(c.Optional("mandatory_count", int64(0)))
	c.AllocateItems(4 * strings.Count(replacement, `\`))
	parts, err := expression.Replacement(replacement)
	check(c, err)

	out, copied, count := c.NewBuilder(), 0, 0
	eachMatch(c, expression, text, func(match pyregexp.Match) bool {
		if limit < 0 {
			return false
		}
		c.Step(len(parts))
		out.Add(text[copied:match[0]])
		for _, part := range parts {
			if part.Group >= 0 {
				part.Text, _ = match.Text(text, part.Group)
			}
			out.Add(part.Text)
		}
		copied, count = match[1], count+1
		return count != limit
	})
	if required != 0 && count != required {
		c.Fail("regex_replace matches %d times, which is not its mandatory_count", count)
	}
	out.Add(text[copied:])
	return out.String()
}

func regexFindall(c *call, input value) value {
	text, found := c.Str(input), c.NewList()
	expression := compile(c, pyregexp.Pattern{Text: c.Text(c.Required("regex")), Multiline: c.Flag("multiline", false), IgnoreCase: c.Flag("ignorecase", false)})
	eachMatch(c, expression, text, func(match pyregexp.Match) bool {
		c.AllocateItems(2 * len(expression.Names))
		groups := make(python.Tuple, len(expression.Names))
		for i := range groups {
			groups[i], _ = match.Text(text, i)
		}
		if len(groups) <= 2 {
			c.Append(found, groups[len(groups)-1])
		} else {
			c.Append(found, groups[1:])
		}
		return true
	})
	return found
}

var groupArgument = regexp.MustCompile(`^\\(?:g<([A-Za-z_]\w*)>|(\d+))$`)

func regexSearch(c *call, input value) value {
	text := c.Str(input)
	expression := compile(c, pyregexp.Pattern{
		Text: c.Text(c.Required("regex")), IgnoreCase: c.Truth(c.Keyword("ignorecase", false)), Multiline: c.Truth(c.Keyword("multiline", false)),
	})
	match, wanted, groups := firstMatch(c, expression, text), c.Rest(), c.NewList()
	for _, argument := range wanted {
		reference := groupArgument.FindStringSubmatch(c.Text(argument))
		if reference == nil {
			c.Fail(`regex_search takes groups as \1 or \g<name>`)
		}
		if match == nil {
			continue
		}
		group, err := expression.Group(reference[1] + reference[2])
		check(c, err)
		if matched, has := match.Text(text, group); has {
			c.Append(groups, matched)
		} else {
			c.Append(groups, nil)
		}
	}
	switch {
	case match == nil:
		return nil
	case len(wanted) == 0:
		return text[match[0]:match[1]]
	}
	return groups
}

var specialChars = map[string]string{"python": "()[]{}?*+-|^$\\.&~# \t\n\r\v\f", "posix_basic": `].[^$*\`}

func regexEscape(c *call, input value) value {
	special, known := specialChars[c.Text(c.Optional("re_type", "python"))]
	if !known {
		c.Fail("the re_type of regex_escape must be python or posix_basic")
	}
	out := c.NewBuilder()
	for _, char := range c.Chars(c.Str(input)) {
		if strings.Contains(special, char) {
			out.Add(`\`)
		}
		out.Add(char)
	}
	return out.String()
}

// matches makes the tests match and search. Without a method it is regex, which takes one as an argument.
func matches(method string) filter {
	return func(c *call, input value) value {
		pattern := pyregexp.Pattern{Text: c.Text(c.Optional("pattern", "")), IgnoreCase: c.Flag("ignorecase", false), Multiline: c.Flag("multiline", false)}
		how := method
		if how == "" {
			how = c.Text(c.Optional("match_type", "search"))
		}
		pattern.AtStart, pattern.AtEnd = how != "search", how == "fullmatch"
		if pattern.AtStart && !pattern.AtEnd && how != "match" {
			c.Fail("match_type must be search, match or fullmatch")
		}
		return firstMatch(c, compile(c, pattern), c.Str(input)) != nil
	}
}
