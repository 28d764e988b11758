package filters

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

// onStr makes a filter of a function of str(input).
func onStr(change func(*python.Runtime, string) string) filter {
	return func(c *call, input value) value { return change(c.Runtime, c.Str(input)) }
}

// onText makes a filter that takes only strings.
func onText(change func(string) string) filter {
	return func(c *call, input value) value { return c.Made(change(c.Text(input))) }
}

func keepingMarkup(change filter) filter {
	return func(c *call, input value) value {
		result := change(c, input)
		if _, is := input.(python.Markup); is {
			return python.Markup(c.Text(result))
		}
		return result
	}
}

// plainText refuses Markup, where Python would escape the filter's arguments.
func plainText(c *call, input value) string {
	if _, is := input.(python.Markup); is {
		c.Fail("%s is not supported after escape, safe or tojson", c.Name)
	}
	return c.Str(input)
}

func center(c *call, input value) value {
	return c.Center(c.Str(input), c.Int(c.Optional("width", int64(80))), " ")
}

func trim(c *call, input value) value {
	return c.Strip(c.Str(input), c.Optional("chars", nil), strings.TrimFunc)
}

func replace(c *call, input value) value {
	old, replacement, limit := c.Str(c.Required("old")), c.Str(c.Required("new")), -1
	if count := c.Optional("count", nil); count != nil {
		limit = c.Int(count)
	}
	return c.Replace(c.Str(input), old, replacement, limit)
}

func format(c *call, input value) value {
	if len(c.Keywords) > 0 {
		return c.Percent(plainText(c, input), c.KeywordDict())
	}
	return c.Percent(plainText(c, input), python.Tuple(c.Rest()))
}

func title(c *call, input value) value {
	words := c.Runs(c.Str(input), func(char rune) bool { return python.IsSpace(char) || strings.ContainsRune("-({[<", char) })
	for i, word := range words {
		_, size := utf8.DecodeRuneInString(word)
		words[i] = c.Upper(word[:size]) + c.Lower(word[size:])
	}
	return c.Concat(words...)
}

func indent(c *call, input value) value {
	width := c.Optional("width", int64(4))
	margin, isText := python.AsText(width)
	if !isText {
		margin = c.Repeat(" ", c.Int(width))
	}
	indentFirst, indentBlank := c.Flag("first", false), c.Flag("blank", false)
	out := c.NewBuilder()
	for i, line := range c.Lines(c.Text(input)+"\n", false) {
		if i > 0 {
			out.Add("\n")
		}
		if i == 0 && indentFirst || i > 0 && (line != "" || indentBlank) {
			out.Add(margin)
		}
		out.Add(line)
	}
	return out.String()
}

func truncate(c *call, input value) value {
	chars := c.Chars(plainText(c, input))
	c.Text(input) // Python does not convert it
	limit, cutWords, end := c.Int(c.Optional("length", int64(255))), c.Flag("killwords", false), c.Text(c.Optional("end", "..."))
	leeway := 5
	if given := c.Optional("leeway", nil); given != nil {
		leeway = c.Int(given)
	}
	if limit < utf8.RuneCountInString(end) || leeway < 0 {
		c.Fail("truncate: the length is shorter than the ending, or the leeway is negative")
	}
	if len(chars)-limit <= leeway {
		return input
	}
	kept := c.Concat(chars[:limit-utf8.RuneCountInString(end)]...)
	if at := strings.LastIndexByte(kept, ' '); at >= 0 && !cutWords {
		kept = kept[:at]
	}
	return c.Concat(kept, end)
}

func isWordChar(char rune) bool {
	return char == '_' || unicode.IsLetter(char) || unicode.IsNumber(char)
}

func wordcount(c *call, input value) value {
	count := int64(0)
	for range strings.FieldsFuncSeq(c.Str(input), func(char rune) bool { return !isWordChar(char) }) {
		count++
	}
	return count
}

// pprint has only the cases in which Python breaks no lines, as with all of Ansible's lists and dictionaries.
func pprint(c *call, input value) value {
	const width = 80
	text := c.Repr(input)
	switch input.(type) {
	case *python.List, *python.Dict:
	default:
		if utf8.RuneCountInString(text) > width {
			c.Fail("pprint is not supported for long strings and tuples; use to_nice_json")
		}
	}
	return text
}

var shellWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func quote(c *call, input value) value {
	text := ""
	if input != nil {
		text = c.Str(input)
	}
	c.Step(len(text))
	if shellWord.MatchString(text) {
		return text
	}
	return c.Concat("'", c.Replace(text, "'", `'"'"'`, -1), "'")
}

type commentStyle struct{ beginning, decoration, end string }

var commentStyles = map[string]commentStyle{
	"plain":  {"", "# ", ""},
	"erlang": {"", "% ", ""},
	"c":      {"", "// ", ""},
	"cblock": {"/*", " * ", " */"},
	"xml":    {"<!--", " - ", "-->"},
}

func comment(c *call, input value) value {
	style, known := commentStyles[c.Text(c.Optional("style", "plain"))]
	if !known {
		c.Fail("the style of a comment must be plain, erlang, c, cblock or xml")
	}
	option := func(name, fallback string) string { return c.Text(c.Keyword(name, fallback)) }
	newline, decoration := option("newline", "\n"), option("decoration", style.decoration)
	bare := strings.TrimRightFunc(decoration, python.IsSpace)
	prefix, prefixes := option("prefix", bare), c.Int(c.Keyword("prefix_count", int64(1)))
	postfix, postfixes := option("postfix", bare), c.Int(c.Keyword("postfix_count", int64(1)))

	out := c.NewBuilder()
	if beginning := option("beginning", style.beginning); beginning != "" {
		out.Add(beginning, newline)
	}
	if prefix != "" && prefix != newline {
		prefix += newline
	}
	out.Add(c.Repeat(prefix, prefixes))
	decorated := decoration + c.Replace(c.Text(input), newline, newline+decoration, -1)
	out.Add(c.Replace(decorated, decoration+newline, bare+newline, -1), c.Repeat(newline+postfix, postfixes))
	if end := option("end", style.end); end != "" {
		out.Add(newline, end)
	}
	c.RestKeywords() // Ansible ignores others
	return out.String()
}
