package python

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Str is str(value).
func (r *Runtime) Str(value Value) string {
	switch value := value.(type) {
	case string, Markup:
		return r.Text(value)
	case int64:
		return strconv.FormatInt(value, 10)
	case Blank:
		return ""
	}
	return r.Repr(value)
}

// Repr is repr(value).
func (r *Runtime) Repr(value Value) string {
	out := r.NewBuilder()
	r.repr(out, value)
	return out.String()
}

func (r *Runtime) repr(out *Builder, value Value) {
	r.Enter()
	switch value := Use(value).(type) {
	case nil:
		out.Add("None")
	case bool:
		if value {
			out.Add("True")
		} else {
			out.Add("False")
		}
	case int64:
		out.Add(strconv.FormatInt(value, 10))
	case float64:
		out.Add(FormatFloat(value))
	case string:
		out.Add(r.quote(value))
	case Markup:
		out.Add("Markup(", r.quote(string(value)), ")")
	case Omit:
		out.Add("<<Omit>>")
	case Blank:
		out.Add("Undefined")
	case *List:
		r.reprItems(out, "[", r.Items(value), "]")
	case Tuple, Group:
		if items := r.Items(value); len(items) == 1 {
			r.reprItems(out, "(", items, ",)")
		} else {
			r.reprItems(out, "(", items, ")")
		}
	case *Dict:
		r.reprDict(out, value)
	case Function:
		r.Fail("a method cannot be printed; call it with (), or write x['items'] for a key that has a method's name")
	default:
		r.Fail("a value of type %s cannot be printed", TypeName(value))
	}
	r.Leave()
}

func (r *Runtime) reprItems(out *Builder, opening string, items []Value, closing string) {
	out.Add(opening)
	for i, item := range items {
		if i > 0 {
			out.Add(", ")
		}
		r.repr(out, item)
	}
	out.Add(closing)
}

func (r *Runtime) reprDict(out *Builder, dict *Dict) {
	out.Add("{")
	separator := ""
	for key, value := range dict.All() {
		out.Add(separator)
		r.repr(out, key)
		out.Add(": ")
		r.repr(out, value)
		separator = ", "
	}
	out.Add("}")
}

// CheckUTF8 is for what would treat stray bytes in a way of its own.
func (r *Runtime) CheckUTF8(text string) {
	r.Scan(text)
	if !utf8.ValidString(text) {
		r.Fail("a string is not UTF-8")
	}
}

func (r *Runtime) quote(text string) string {
	r.CheckUTF8(text)
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	out := []byte{byte(quote)}
	for _, char := range text {
		switch at := strings.IndexRune("\t\n\r", char); {
		case char == quote || char == '\\':
			out = append(out, '\\', byte(char))
		case at >= 0:
			out = append(out, '\\', "tnr"[at])
		case strconv.IsPrint(char):
			out = utf8.AppendRune(out, char)
		case char <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, char)
		case char <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, char)
		default:
			out = fmt.Appendf(out, `\U%08x`, char)
		}
	}
	return string(append(out, byte(quote)))
}

// FormatFloat is repr(number).
func FormatFloat(number float64) string {
	switch size := math.Abs(number); {
	case math.IsNaN(number):
		return "nan"
	case math.IsInf(number, 1):
		return "inf"
	case math.IsInf(number, -1):
		return "-inf"
	case size >= 1e16 || size < 1e-4 && size != 0:
		return strconv.FormatFloat(number, 'e', -1, 64)
	case number == math.Trunc(number):
		return strconv.FormatFloat(number, 'f', 1, 64)
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

var htmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&#39;", `"`, "&#34;")

// Escape makes a value safe as HTML.
func (r *Runtime) Escape(value Value) Markup {
	if markup, is := value.(Markup); is {
		return markup
	}
	return Markup(r.Made(htmlEscaper.Replace(r.Str(value))))
}
