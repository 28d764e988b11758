package inventory

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

const (
	digits   = `\d(?:_?\d)*`
	exponent = `[eE][-+]?` + digits
	fraction = `(?:` + digits + `)?\.` + digits + `|` + digits + `\.`

	maxBrackets = 200 // Python's own limit
)

// Python's tokens, each at the start of a text.
var (
	imaginaryToken = regexp.MustCompile(`^(?:` + fraction + `|` + digits + `)(?:` + exponent + `)?[jJ]`)
	floatToken     = regexp.MustCompile(`^(?:(?:` + fraction + `)(?:` + exponent + `)?|` + digits + exponent + `)`)
	intToken       = regexp.MustCompile(`^(?:0[xX](?:_?[[:xdigit:]])+|0[oO](?:_?[0-7])+|0[bB](?:_?[01])+|[1-9](?:_?\d)*|0(?:_?0)*)`)
	stringToken    = regexp.MustCompile(`^(?i:r|u|b|rb|br)?(?:"""(?:[^\\]|\\.)*?"""|'''(?:[^\\]|\\.)*?'''|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')`)
	escapeSequence = regexp.MustCompile(`\\(?:[0-7]{1,3}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)
)

// evaluate types an INI value as Ansible does: it is a Python literal if it can be read as one, and else the text itself.
// So True and 1.10 are a boolean and a number, but true and 0644 are strings.
func evaluate(text string, origin vars.Origin) vars.Value {
	p := literalParser{rest: text, origin: origin}
	value := p.tuple("")
	switch {
	case p.failed:
		return pyyaml.Text(text, origin)
	case p.unsupported:
		return vars.Refused{Err: fmt.Errorf("%s: Ansible reads this value as a Python set, complex number or the like, which is not supported; move the variable to a YAML file", origin)}
	}
	return value
}

type literalParser struct {
	rest     string
	origin   vars.Origin
	brackets int
	// failed says that the text is no literal, and unsupported that it may be one for which there is no vars.Value.
	failed, unsupported bool
}

// take consumes a symbol if it is next. The empty symbol is the end of the text, or a comment.
func (p *literalParser) take(symbol string) (found bool) {
	p.rest = strings.TrimLeft(p.rest, " \t")
	if symbol == "" {
		return p.rest == "" || p.rest[0] == '#'
	}
	p.rest, found = strings.CutPrefix(p.rest, symbol)
	return found
}

func (p *literalParser) token(form *regexp.Regexp) string {
	token := form.FindString(strings.TrimLeft(p.rest, " \t"))
	p.take(token)
	return token
}

// items calls read for each item up to the closing symbol, and tells whether there was a comma.
func (p *literalParser) items(closing string, read func()) (hasComma bool) {
	if p.brackets > maxBrackets {
		p.failed = true
	}
	p.brackets++
	for separated := true; !p.failed && !p.take(closing); {
		if p.failed = !separated; separated {
			read()
		}
		separated = p.take(",")
		hasComma = hasComma || separated
	}
	p.brackets--
	return hasComma
}

func (p *literalParser) list(closing string) (list []vars.Value, hasComma bool) {
	list = []vars.Value{}
	hasComma = p.items(closing, func() { list = append(list, p.value()) })
	return list, hasComma
}

// tuple is a list to Ansible. Without a comma, the parentheses only group.
func (p *literalParser) tuple(closing string) vars.Value {
	list, hasComma := p.list(closing)
	if len(list) == 1 && !hasComma {
		return list[0]
	}
	p.failed = p.failed || len(list) == 0 && closing == ""
	return list
}

func (p *literalParser) dict() *vars.Dict {
	dict := &vars.Dict{}
	p.items("}", func() {
		key := p.value()
		if !p.take(":") {
			p.unsupported = true // A set, whose order changes from run to run.
			return
		}
		switch value := p.value(); key := key.(type) {
		case vars.Template:
			dict.Set(key.Text, value)
		case []vars.Value, *vars.Dict, vars.Refused:
			p.unsupported = true
		default:
			dict.Set(key, value)
		}
	})
	return dict
}

func (p *literalParser) value() vars.Value {
	var value vars.Value
	switch {
	case p.take("-"):
		value = p.signed(-1)
	case p.take("+"):
		value = p.signed(1)
	default:
		value = p.atom()
	}
	// The only sum that is a literal is a complex number.
	if p.take("+") || p.take("-") {
		p.unsupported = true
		p.failed = p.failed || p.token(imaginaryToken) == ""
	}
	return value
}

func (p *literalParser) signed(sign int64) vars.Value {
	if inner := strings.TrimLeft(p.rest, " \t("); strings.HasPrefix(inner, "-") || strings.HasPrefix(inner, "+") {
		p.failed = true
		return nil
	}
	switch number := p.atom().(type) {
	case int64:
		return sign * number
	case float64:
		return float64(sign) * number
	case vars.Refused:
		return number
	}
	p.failed = true
	return nil
}

func (p *literalParser) atom() vars.Value {
	switch {
	case p.take("("):
		return p.tuple(")")
	case p.take("["):
		list, _ := p.list("]")
		return list
	case p.take("{"):
		return p.dict()
	case p.take("True"):
		return true
	case p.take("False"):
		return false
	case p.take("None"):
		return nil
	case p.take("..."):
		return "..."
	case p.take("set()"):
		return []vars.Value{}
	case stringToken.MatchString(p.rest):
		return p.strings()
	}
	return p.number()
}

func (p *literalParser) number() vars.Value {
	if p.token(imaginaryToken) != "" {
		p.unsupported = true
		return int64(0)
	}
	if token := p.token(floatToken); token != "" {
		number, _ := strconv.ParseFloat(strings.ReplaceAll(token, "_", ""), 64) // out of range is infinite, as in Python
		return number
	}
	if token := p.token(intToken); token != "" {
		return pyyaml.Integer(token, p.origin)
	}
	p.failed = true
	return nil
}

// strings joins those that follow each other.
func (p *literalParser) strings() vars.Value {
	var joined strings.Builder
	for token := p.token(stringToken); token != ""; token = p.token(stringToken) {
		start := strings.IndexAny(token, `'"`)
		prefix, quoted := strings.ToLower(token[:start]), token[start:]
		quotes := 1
		if len(quoted) >= 6 && quoted[1] == quoted[0] {
			quotes = 3
		}
		// Two quotes and a third open a long string that is never closed.
		p.failed = p.failed || len(quoted) == 2 && strings.HasPrefix(p.rest, quoted[:1])
		p.unsupported = p.unsupported || strings.Contains(prefix, "b")
		text := quoted[quotes : len(quoted)-quotes]
		if prefix == "" || prefix == "u" {
			text = escapeSequence.ReplaceAllStringFunc(text, p.unescape)
		}
		joined.WriteString(text)
	}
	return pyyaml.Text(joined.String(), p.origin)
}

// unescape leaves an unknown sequence as it is.
func (p *literalParser) unescape(sequence string) string {
	if at := strings.IndexByte(`\'"abfnrtv`, sequence[1]); at >= 0 {
		return "\\'\"\a\b\f\n\r\t\v"[at : at+1]
	}
	number, base := sequence[1:], 8
	switch sequence[1] {
	case 'x', 'u', 'U':
		number, base = sequence[2:], 16
	case 'N':
		p.unsupported = true // A character by its name.
	}
	code, err := strconv.ParseInt(number, base, 32)
	if err != nil || code > utf8.MaxRune {
		p.failed = p.failed || base == 16
		return sequence
	}
	p.unsupported = p.unsupported || !utf8.ValidRune(rune(code))
	return string(rune(code))
}
