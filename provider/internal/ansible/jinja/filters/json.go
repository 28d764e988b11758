package filters

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

// jsonWriter is Python's json.dumps.
type jsonWriter struct {
	*call
	out                  *python.Builder
	newline, indent      string
	comma, colon         string
	sortKeys, keepsRunes bool
}

func newJSONWriter(c *call, indent value, sortKeys bool) *jsonWriter {
	w := &jsonWriter{call: c, out: c.NewBuilder(), comma: ", ", colon: ": ", sortKeys: sortKeys}
	if indent == nil {
		return w
	}
	w.newline, w.comma = "\n", ","
	if text, is := python.AsText(indent); is {
		w.indent = text
	} else {
		w.indent = c.Repeat(" ", c.Int(indent))
	}
	return w
}

func toJSON(nice bool) filter {
	return func(c *call, input value) value {
		var w *jsonWriter
		if nice {
			w = newJSONWriter(c, c.Optional("indent", int64(4)), c.Flag("sort_keys", true))
			w.comma = ","
			c.Keyword("separators", nil) // Ansible ignores them
		} else {
			w = newJSONWriter(c, c.Keyword("indent", nil), c.Truth(c.Keyword("sort_keys", false)))
		}
		if given := c.Keyword("separators", nil); given != nil {
			separators := c.Items(given)
			if len(separators) != 2 {
				c.Fail("separators must be a pair")
			}
			w.comma, w.colon = c.Text(separators[0]), c.Text(separators[1])
		}
		w.keepsRunes = !c.Truth(c.Keyword("ensure_ascii", true))
		c.Keyword("vault_to_text", nil) // no value here is vaulted or unsafe
		c.Keyword("preprocess_unsafe", nil)
		w.value(input, "")
		return w.out.String()
	}
}

var htmlInJSON = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`)

func toHTMLJSON(c *call, input value) value {
	w := newJSONWriter(c, c.Optional("indent", nil), true)
	w.value(input, "")
	return python.Markup(c.Made(htmlInJSON.Replace(w.out.String())))
}

func (w *jsonWriter) value(each value, margin string) {
	w.Enter()
	switch each := each.(type) {
	case string, python.Markup:
		w.text(w.Text(each))
	case *python.List, python.Tuple, python.Group:
		w.container("[", "]", w.Items(each), margin, w.value)
	case *python.Dict:
		pairs := each.Pairs()
		if w.sortKeys {
			w.Sort(pairs, python.Use, false)
		}
		w.container("{", "}", pairs, margin, w.member)
	default:
		w.out.Add(w.scalar(each))
	}
	w.Leave()
}

func (w *jsonWriter) container(opening, closing string, items []value, margin string, write func(value, string)) {
	w.out.Add(opening)
	inner := w.Concat(margin, w.indent)
	for i, each := range items {
		if i > 0 {
			w.out.Add(w.comma)
		}
		w.out.Add(w.newline, inner)
		write(each, inner)
	}
	if len(items) > 0 {
		w.out.Add(w.newline, margin)
	}
	w.out.Add(closing)
}

func (w *jsonWriter) member(pair value, margin string) {
	key, each := pair.(python.Tuple)[0], pair.(python.Tuple)[1]
	name, is := python.AsText(key)
	if !is {
		name = w.scalar(key)
	}
	w.text(name)
	w.out.Add(w.colon)
	w.value(each, margin)
}

var jsonWords = map[string]string{"None": "null", "True": "true", "False": "false", "nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

func (w *jsonWriter) scalar(each value) string {
	if _, is := python.AsFloat(each); !is && each != nil {
		w.Expected("a value that JSON can hold", each)
	}
	text := w.Str(each)
	if word, is := jsonWords[text]; is {
		return word
	}
	return text
}

func (w *jsonWriter) text(text string) {
	w.CheckUTF8(text)
	out := []byte{'"'}
	for _, char := range text {
		switch at := strings.IndexRune("\"\\\b\f\n\r\t", char); {
		case at >= 0:
			out = append(out, '\\', `"\bfnrt`[at])
		case char >= ' ' && (char <= '~' || w.keepsRunes):
			out = utf8.AppendRune(out, char)
		default:
			for _, unit := range utf16.AppendRune(nil, char) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	w.out.Add(string(out), `"`)
}
