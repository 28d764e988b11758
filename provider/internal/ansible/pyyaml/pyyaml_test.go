package pyyaml_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// show writes a value with its types and order.
func show(value vars.Value) string {
	var parts []string
	switch value := value.(type) {
	case *vars.Dict:
		for key, item := range value.All() {
			parts = append(parts, show(key)+":"+show(item))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []vars.Value:
		for _, item := range value {
			parts = append(parts, show(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case string:
		return "'" + value + "'"
	case float64:
		return fmt.Sprint(value, "f")
	case vars.Template:
		return fmt.Sprintf("template(%s %s)", value.Origin, value.Text)
	case vars.Refused:
		return "refused"
	}
	return fmt.Sprint(value)
}

func TestLoad(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "<nil>",
		"---\n# nothing\n":                  "<nil>",
		"[yes, No, ON, off, y, n, yEs]":     "[true false true false 'y' 'n' 'yEs']",
		"[~, Null, 'null', none]":           "[<nil> <nil> 'null' 'none']",
		"[0644, 0o644, 089, 1_000, -0x1F]":  "[420 '0o644' '089' 1000 -31]",
		"[0b11, 22:22, -1:00, 80:80, 0, x]": "[3 1342 -60 '80:80' 0 'x']",
		"[1e3, 1.0e3, 1.0e+3, 1.10, .5, x]": "['1e3' '1.0e3' 1000f 1.1f 0.5f 'x']",
		"[-.5, -.inf, 1:30.5, 1.2.3, 1.]":   "['-.5' -Inff 90.5f '1.2.3' 1f]",
		"[1e3, 10, 1.0]":                    "[1000f 10 1f]",
		"[!!str 1, !!int '2', !!float 3]":   "['1' 2 3f]",
		"[2020-01-02, '2020-01-02']":        "[refused '2020-01-02']",
		"é: !\nb:\nc: ! '1'":                "{'é':'' 'b':<nil> 'c':1}",
		"a: 99999999999999999999":           "{'a':refused}",
		"b: 1\na: 2\nb: 3\n1: x\nno: y":     "{'b':3 'a':2 1:'x' false:'y'}",
		"a: |\r\n  x\r\n  y\r\n":            "{'a':'x\ny\n'}",
		"\ufeff[1e3]":                       "[1000f]",
		"\xff\xfea\x00:\x00 \x00\xe9\x00":   "{'a':'é'}",
		"\n'{{ k }}': '{{ v }}'":            "{'{{ k }}':template(f:2 {{ v }})}",
		"[!unsafe ['{{ a }}'], '{# b #}']":  "[['{{ a }}'] template(f:1 {# b #})]",
		"a: !vault |\n  $ANSIBLE_VAULT;1.1": "{'a':refused}",

		"[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {w: 3, x: 3, <<: [*a, *b]}]":                                "[{'x':1 'y':1} {'y':2 'z':2} {'y':1 'z':2 'x':3 'w':3}]",
		"{\"b\":\n\t\"{{ x }}\", \"a\": [{\"__ansible_unsafe\": \"{{\"}, {\"__ansible_vault\": \"\"}]}": "{'b':template(f:2 {{ x }}) 'a':['{{' refused]}",
	} {
		if got, err := pyyaml.Load("f", []byte(text)); err != nil || show(got) != want {
			t.Errorf("%q: got %s, %v; want %s", text, show(got), err, want)
		}
	}
}

func TestLoadDataMakesNoTemplates(t *testing.T) {
	for _, text := range []string{`"{{ a }}"`, `'{{ a }}'`} {
		if got, err := pyyaml.LoadData("f", []byte(text)); err != nil || got != "{{ a }}" {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestErrorsNameTheLineAndNoValue(t *testing.T) {
	laughs := "a0: &a0 [hunter2]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		"a: 1\nb: *hunter2":           "f:2: the alias has no anchor",
		"a: 1\nb: !hunter2":           "f:2: the value has a tag",
		"a: 1\nb: !!int hunter2":      "f:2: the value has a tag",
		"a: 1\nb: {{ hunter2 }}":      "f:2: a list or mapping cannot be a key",
		"a: 1\nb: [hunter2":           "f:2: invalid YAML",
		"a: 1\nb: hunter2: c":         "f:2: invalid YAML",
		"a:\n\tb: hunter2":            "line 2 is indented with a tab",
		"a: 1\nb:\u00a0hunter2\nc: 1": "line 2 has a no-break space",
		"a: 1\n---\nb: hunter2":       "f:2: a second YAML document",
		"a: &a [hunter2, *a]":         "f:1: the alias is inside its own anchor",
		"<<: hunter2":                 "f:1: << takes a mapping",
		"a: 1\nb: hunter2\xe9":        "f:2: this is not UTF-8",
		"a\x00:\x00":                  "f:1: this is not UTF-8",
		"a: 1\n\ufeffb: hunter2":      "f:2: a byte order mark",
		"a: 1\nb: hunter2\x1a":        "f:2: the line holds the control character U+001A",
		"$ANSIBLE_VAULT;1.1\nhunter2": "f: the file is encrypted with Ansible Vault",
		laughs:                        "more than 5000000 values",
	} {
		_, err := pyyaml.Load("f", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestVaultedValueSaysWhatToDo(t *testing.T) {
	value, _ := pyyaml.Load("f", []byte("\n!vault x"))
	refused, _ := value.(vars.Refused)
	if !errors.Is(refused.Err, pyyaml.ErrVaulted) || !strings.HasPrefix(refused.Err.Error(), "f:2:") || !strings.Contains(refused.Err.Error(), "`vars`") {
		t.Errorf("got %v", value)
	}
}

func TestJSONReadsTheSameAsYAML(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching(`[ -~é\n]{0,8}`)
		text, err := json.Marshal(struct {
			Numbers map[string]int64
			Words   []string
		}{rapid.MapOf(word, rapid.Int64()).Draw(t, "numbers"), rapid.SliceOf(word).Draw(t, "words")})
		if err != nil {
			t.Fatal(err)
		}
		asJSON, jsonErr := pyyaml.Load("f", text)
		asYAML, yamlErr := pyyaml.Load("f", append(text, " # no JSON"...))
		if jsonErr != nil || yamlErr != nil || !reflect.DeepEqual(asJSON, asYAML) {
			t.Fatalf("%s: %s, %v as JSON; %s, %v as YAML", text, show(asJSON), jsonErr, show(asYAML), yamlErr)
		}
	})
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{"a: &a {b: 0x1, c: 1:2.5}\nd: {<<: *a}", `{"a": [1e3, null]}`, "- !unsafe '{{'\n- !!float ''\n- !!int ''"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := pyyaml.Load("f", data); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
