package lifecycle

import "testing"

func TestOnlyTheSameJSONIsAReencoding(t *testing.T) {
	for _, c := range []struct {
		text, original string
		want           bool
	}{
		{`{"a":[1,"\u003c"],"b":1000}`, "{ \"b\": 1e3, \"a\": [1.0, \"<\"] }\r\n", true},
		{`null`, "null\n", true},
		{`{"b":1,"a":2}`, `{"a": 2, "b": 1}`, false}, // Somebody typed this.
		{"{}\n", "{ }", false},
		{`[9007199254740993]`, `[9007199254740992]`, false},
		{`[1]`, `["1"]`, false},
		{`[{}]`, `[[]]`, false},
		{`["a"]`, `[{}]`, false},
		{`{}`, "{}\n{}", false},
		{`null`, "", false},
		{`1`, "1\n", false},
	} {
		if got := isReencoding(c.text, c.original); got != c.want {
			t.Errorf("%q of %q: got %v", c.text, c.original, got)
		}
	}
}
