package python

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func stringMethod(text, name string) Function {
	method, has := stringMethods[name]
	if !has {
		return nil
	}
	if method == nil {
		return Unsupported("the method " + name)
	}
	return func(c *Call) Value {
		c.Scan(text)
		return method(c, text)
	}
}

type textMethod func(c *Call, text string) Value

// stringMethods has nil for those that Python has and we lack.
var stringMethods map[string]textMethod

func init() {
	stringMethods = map[string]textMethod{
		"upper":      func(c *Call, text string) Value { return c.Upper(text) },
		"lower":      func(c *Call, text string) Value { return c.Lower(text) },
		"capitalize": func(c *Call, text string) Value { return c.Capitalize(text) },
		"title":      title,
		"strip":      func(c *Call, text string) Value { return c.Strip(text, c.NextOr(nil), strings.TrimFunc) },
		"lstrip":     func(c *Call, text string) Value { return c.Strip(text, c.NextOr(nil), strings.TrimLeftFunc) },
		"rstrip":     func(c *Call, text string) Value { return c.Strip(text, c.NextOr(nil), strings.TrimRightFunc) },
		"split":      Split,
		"rsplit":     rsplit,
		"splitlines": func(c *Call, text string) Value { return c.Strings(c.Lines(text, c.Flag("keepends", false))) },
		"partition":  partition(strings.Index, false),
		"rpartition": partition(strings.LastIndex, true),
		"join":       join,
		"replace": func(c *Call, text string) Value {
			return c.Replace(text, c.Text(c.Next()), c.Text(c.Next()), c.Int(c.Optional("count", int64(-1))))
		},
		"removeprefix": func(c *Call, text string) Value { return strings.TrimPrefix(text, c.Text(c.Next())) },
		"removesuffix": func(c *Call, text string) Value { return strings.TrimSuffix(text, c.Text(c.Next())) },
		"startswith":   affix(strings.HasPrefix),
		"endswith":     affix(strings.HasSuffix),
		"count":        func(c *Call, text string) Value { return int64(strings.Count(text, c.Text(c.Next()))) },
		"find":         find(strings.Index, false),
		"rfind":        find(strings.LastIndex, false),
		"index":        find(strings.Index, true),
		"rindex":       find(strings.LastIndex, true),
		"ljust":        func(c *Call, text string) Value { return c.pad(text, c.Int(c.Next()), fillChar(c), '<') },
		"rjust":        func(c *Call, text string) Value { return c.pad(text, c.Int(c.Next()), fillChar(c), '>') },
		"center":       func(c *Call, text string) Value { return c.Center(text, c.Int(c.Next()), fillChar(c)) },
		"zfill":        zfill,
		"format":       formatMethod,
		"isupper":      func(_ *Call, text string) Value { return IsUpper(text) },
		"islower":      func(_ *Call, text string) Value { return IsLower(text) },
		"isascii":      func(_ *Call, text string) Value { return IsASCII(text) },
		"isspace":      consistsOf(IsSpace),
		"isalpha":      consistsOf(unicode.IsLetter),
		"isalnum":      consistsOf(func(char rune) bool { return unicode.IsLetter(char) || unicode.IsNumber(char) }),
		"isdecimal":    consistsOf(unicode.IsDigit),
		"isdigit":      isDigits,
		"isnumeric":    isDigits,

		"casefold": nil, "encode": nil, "expandtabs": nil, "format_map": nil, "isidentifier": nil, "isprintable": nil,
		"istitle": nil, "maketrans": nil, "swapcase": nil, "translate": nil,
	}
}

func title(c *Call, text string) Value {
	runs := c.Runs(text, isCased)
	for i, run := range runs {
		runs[i] = c.Capitalize(run)
	}
	return c.Concat(runs...)
}

func (c *Call) separator(value Value) string {
	separator := c.Text(value)
	if separator == "" {
		c.Fail("%s: the separator is empty", c.Name)
	}
	return separator
}

// Split is text.split(sep, maxsplit).
func Split(c *Call, text string) Value {
	return c.Strings(c.splitBy(text, c.Optional("sep", nil), c.Int(c.Optional("maxsplit", int64(-1)))))
}

func (c *Call) splitBy(text string, separator Value, limit int) (parts []string) {
	if separator != nil {
		return c.split(text, c.separator(separator), limit)
	}
	for {
		if text = strings.TrimLeftFunc(text, IsSpace); text == "" {
			return parts
		}
		c.AllocateItems(2)
		end := strings.IndexFunc(text, IsSpace)
		if end < 0 || len(parts) == limit {
			return append(parts, text)
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
}

func rsplit(c *Call, text string) Value {
	separator := c.Optional("sep", nil)
	if separator != nil {
		separator = c.Reversed(c.Text(separator))
	}
	parts := c.splitBy(c.Reversed(text), separator, c.Int(c.Optional("maxsplit", int64(-1))))
	slices.Reverse(parts)
	for i, part := range parts {
		parts[i] = c.Reversed(part)
	}
	return c.Strings(parts)
}

// Reversed is text[::-1].
func (r *Runtime) Reversed(text string) string {
	chars := r.Chars(text)
	slices.Reverse(chars)
	return r.Concat(chars...)
}

func partition(search func(text, part string) int, fromRight bool) textMethod {
	return func(c *Call, text string) Value {
		given := c.Next()
		separator := c.separator(given)
		switch at := search(text, separator); {
		case at >= 0:
			return Tuple{text[:at], given, text[at+len(separator):]}
		case fromRight:
			return Tuple{"", "", text}
		}
		return Tuple{text, "", ""}
	}
}

func join(c *Call, separator string) Value {
	items := c.Items(c.Next())
	pieces := make([]string, len(items))
	for i, item := range items {
		pieces[i] = c.Text(item)
	}
	return c.Join(pieces, separator)
}

func affix(has func(text, part string) bool) textMethod {
	return func(c *Call, text string) Value {
		wanted := c.Next()
		candidates, is := wanted.(Tuple)
		if !is {
			candidates = Tuple{wanted}
		}
		return slices.ContainsFunc(candidates, func(candidate Value) bool { return has(text, c.Text(candidate)) })
	}
}

func find(search func(text, part string) int, required bool) textMethod {
	return func(c *Call, text string) Value {
		if at := search(text, c.Text(c.Next())); at >= 0 {
			return int64(utf8.RuneCountInString(text[:at]))
		}
		if required {
			c.Fail("%s: the text is not in the string", c.Name)
		}
		return int64(-1)
	}
}

func fillChar(c *Call) string {
	fill := c.Text(c.NextOr(" "))
	if utf8.RuneCountInString(fill) != 1 {
		c.Fail("%s fills with exactly one character", c.Name)
	}
	return fill
}

func zfill(c *Call, text string) Value {
	sign := ""
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		sign = text[:1]
	}
	return sign + c.pad(text[len(sign):], max(c.Int(c.Next()), 0)-len(sign), "0", '>')
}

func consistsOf(class func(rune) bool) textMethod {
	return func(_ *Call, text string) Value { return text != "" && strings.TrimLeftFunc(text, class) == "" }
}

func isDigits(c *Call, text string) Value {
	// Go has no table of what Python counts as a digit or a numeral, such as ² and 三.
	if strings.ContainsFunc(text, func(char rune) bool { return unicode.In(char, unicode.No, unicode.Nl, unicode.Han) }) {
		c.Fail("%s is not supported for numerals other than decimal digits; use isdecimal", c.Name)
	}
	return consistsOf(unicode.IsDigit)(c, text)
}
