package python

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// layout is how one value is written, by % or by format().
type layout struct {
	fill      string
	align     byte // one of < > ^ and =, or 0 for the type's own
	sign      string
	alternate bool
	grouping  string
	width     int
	precision int // -1 if there is none
	verb      string
}

// isOneOf holds for these verbs, and for none.
func (l layout) isOneOf(verbs string) bool { return strings.Contains(verbs, l.verb) }

var (
	percentField = regexp.MustCompile(`^(?:\(([^()]*)\))?([-+ #0]*)(\d*)(\.\d*)?[hlL]?([srdiuxXoeEfFgGc])`)
	braceField   = regexp.MustCompile(`^(\w*)(?:!([rs]))?(?::((?:[^{}]|\{\w*\})*))?\}`)
	braceLayout  = regexp.MustCompile(`^(?s:(.)?([<>^=]))?([-+ ]?)(#?)(0?)(\d*)([,_]?)(\.\d+)?([sdbxXoeEfFgG%]?)$`)
)

// Percent is format % values.
func (r *Runtime) Percent(format string, values Value) string {
	arguments, isTuple := AsTuple(values)
	if !isTuple {
		arguments = Tuple{values}
	}
	out := r.NewBuilder()
	for {
		text, rest, found := strings.Cut(format, "%")
		out.Add(text)
		if !found {
			break
		}
		if format, found = strings.CutPrefix(rest, "%"); found {
			out.Add("%")
			continue
		}
		r.Step(10)
		field := percentField.FindStringSubmatch(rest)
		if field == nil {
			r.Fail("a %% field is incomplete or not supported; write %%%% for a percent sign")
		}
		var argument Value
		if rest[0] == '(' {
			argument, found = r.Dict(values).Get(field[1])
			arguments = nil
		} else if found = len(arguments) > 0; found {
			argument, arguments = arguments[0], arguments[1:]
		}
		if !found {
			r.Fail("a %% field has no value")
		}
		out.Add(r.percentValue(argument, field[2], layout{width: r.size(field[3], 0), precision: r.size(field[4], -1), verb: field[5]}))
		format = rest[len(field[0]):]
	}
	switch values.(type) {
	case *Dict, *List: // Python takes whatever has subscripts for a mapping, which need not be used
	default:
		if len(arguments) > 0 {
			r.Fail("there are more values than %% fields")
		}
	}
	return out.String()
}

// size reads a width, or a precision with its dot.
func (r *Runtime) size(digits string, fallback int) int {
	if digits == "" {
		return fallback
	}
	size, _ := strconv.Atoi("0" + strings.TrimPrefix(digits, ".")) // too large is the largest
	r.CheckText(size, 1)
	return size
}

func (r *Runtime) percentValue(value Value, flags string, l layout) string {
	l.fill, l.align, l.alternate = " ", '>', strings.Contains(flags, "#")
	if strings.Contains(flags, "+") {
		l.sign = "+"
	} else if strings.Contains(flags, " ") {
		l.sign = " "
	}
	if strings.Contains(flags, "-") {
		l.align = '<'
	} else if strings.Contains(flags, "0") && !l.isOneOf("src") {
		l.fill, l.align = "0", '='
	}
	switch l.verb {
	case "s":
		return r.layText(r.Str(value), l)
	case "r":
		return r.layText(r.Repr(value), l)
	case "c":
		code := r.Int(value)
		if code < 0 || code > utf8.MaxRune || !utf8.ValidRune(rune(code)) {
			r.Fail("%%c needs the number of a character")
		}
		return r.pad(string(rune(code)), l.width, l.fill, l.align)
	case "d", "i", "u":
		if number, is := value.(float64); is {
			value = r.Truncate(number)
		}
		return r.layInteger(int64(r.Int(value)), l)
	case "x", "X", "o":
		return r.layInteger(int64(r.Int(value)), l)
	}
	return r.layFloat(r.Float(value), l)
}

// formatMethod is text.format(...).
func formatMethod(c *Call, text string) Value {
	f := formatter{Runtime: c.Runtime, positional: c.Rest(), named: c.KeywordDict()}
	return f.expand(text)
}

type formatter struct {
	*Runtime
	positional []Value
	named      *Dict
	next       int
	numbered   bool
}

func (f *formatter) expand(text string) string {
	out := f.NewBuilder()
	for {
		at := strings.IndexAny(text, "{}")
		if at < 0 {
			out.Add(text)
			return out.String()
		}
		out.Add(text[:at])
		brace, rest := text[at:at+1], text[at+1:]
		if strings.HasPrefix(rest, brace) {
			out.Add(brace)
			text = rest[1:]
			continue
		}
		f.Step(10)
		field := braceField.FindStringSubmatch(rest)
		if field == nil || brace == "}" {
			f.Fail("format: a field is incomplete, or has an attribute or subscript, which is not supported")
		}
		value := f.argument(field[1])
		switch field[2] {
		case "r":
			value = f.Repr(value)
		case "s":
			value = f.Str(value)
		}
		out.Add(f.formatValue(value, f.expand(field[3])))
		text = rest[len(field[0]):]
	}
}

func (f *formatter) argument(name string) Value {
	at, err := strconv.Atoi(name)
	if name == "" {
		at = f.next
		f.next++
	} else if err == nil {
		f.numbered = true
	} else if value, has := f.named.Get(name); has {
		return value
	} else {
		at = len(f.positional)
	}
	if f.numbered && f.next > 0 {
		f.Fail("format: either all fields have numbers, or none")
	}
	if at >= len(f.positional) {
		f.Fail("format: a field has no value")
	}
	return f.positional[at]
}

func (r *Runtime) formatValue(value Value, specification string) string {
	if specification == "" {
		return r.Str(value)
	}
	const unfit = "format: a field's layout does not fit its value, or is not supported"
	field := braceLayout.FindStringSubmatch(specification)
	if field == nil {
		r.Fail(unfit)
	}
	fill, align, zero := field[1], field[2], field[5]
	l := layout{
		fill: cmp.Or(fill, zero, " "), sign: field[3], alternate: field[4] != "",
		width: r.size(field[6], 0), grouping: field[7], precision: r.size(field[8], -1), verb: field[9],
	}
	if text, is := AsText(value); is {
		if align == "=" || l.sign != "" || l.alternate || l.grouping != "" || !l.isOneOf("s") {
			r.Fail(unfit)
		}
		l.align = cmp.Or(align, "<")[0]
		return r.layText(text, l)
	}
	if zero != "" {
		align = cmp.Or(align, "=")
	}
	l.align, l.sign = cmp.Or(align, ">")[0], strings.TrimPrefix(l.sign, "-")
	integer, isInteger := AsInt(value)
	switch {
	case l.grouping != "" && (l.align == '=' || !l.isOneOf("dfF%")):
	case isInteger && l.isOneOf("dbxXo") && l.precision < 0:
		return r.layInteger(integer, l)
	case l.verb == "" && l.precision < 0, strings.ContainsAny(l.verb, "eEfFgG%"):
		return r.layFloat(r.Float(value), l)
	}
	r.Fail(unfit)
	return ""
}

func (r *Runtime) layText(text string, l layout) string {
	if l.precision >= 0 && l.precision < len(text) {
		chars := r.Chars(text)
		text = strings.Join(chars[:min(l.precision, len(chars))], "")
	}
	return r.pad(text, l.width, l.fill, l.align)
}

func (r *Runtime) layInteger(number int64, l layout) string {
	base, prefix := 10, ""
	switch l.verb {
	case "b":
		base = 2
	case "o":
		base = 8
	case "x", "X":
		base = 16
	}
	if l.alternate && base != 10 {
		prefix = "0" + l.verb
	}
	digits, negative := strings.CutPrefix(strconv.FormatInt(number, base), "-")
	return r.layNumber(negative, prefix, r.pad(digits, l.precision, "0", '>'), l)
}

func (r *Runtime) layFloat(number float64, l layout) string {
	if l.alternate || math.IsInf(number, 0) || math.IsNaN(number) {
		r.Fail("layouts are not supported for inf and nan, nor # for floats")
	}
	if l.precision < 0 {
		l.precision = 6
	}
	var digits string
	switch size := math.Abs(number); l.verb {
	case "":
		digits = FormatFloat(size)
	case "%":
		digits = strconv.FormatFloat(size*100, 'f', l.precision, 64) + "%"
	default:
		digits = strconv.FormatFloat(size, strings.ToLower(l.verb)[0], l.precision, 64)
	}
	return r.layNumber(math.Signbit(number), "", digits, l)
}

func (r *Runtime) layNumber(negative bool, prefix, digits string, l layout) string {
	if negative {
		l.sign = "-"
	}
	if l.verb != strings.ToLower(l.verb) {
		digits = strings.ToUpper(digits)
	}
	if l.grouping != "" {
		for at := len(digits) - len(strings.TrimLeft(digits, "0123456789")) - 3; at > 0; at -= 3 {
			digits = r.Concat(digits[:at], l.grouping, digits[at:])
		}
	}
	prefix = l.sign + prefix
	if l.align == '=' {
		return prefix + r.pad(digits, l.width-len(prefix), l.fill, '>')
	}
	return r.pad(prefix+digits, l.width, l.fill, l.align)
}
