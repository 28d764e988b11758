package jinja_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/tfsystem/provider/internal/ansible/jinja"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// scope makes Lookup fail for a value that is an error.
type scope struct{ *vars.Dict }

func (s scope) Lookup(name string) (vars.Value, bool, error) {
	value, has := s.Get(name)
	err, _ := value.(error)
	return value, has, err
}

func (s scope) Names() (names []string, _ error) {
	for name := range s.All() {
		names = append(names, name.(string))
	}
	return names, nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func variables(t testing.TB, yaml string) scope {
	loaded, err := pyyaml.Load("vars.yml", []byte(yaml))
	must(t, err)
	return scope{loaded.(*vars.Dict)}
}

func read(t testing.TB, path string) string {
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func testVariables(t testing.TB) scope { return variables(t, read(t, "testdata/vars.yml")) }

func ownTemplates(t testing.TB) (texts []string) {
	paths, err := filepath.Glob("testdata/templates/*.j2")
	must(t, err)
	for _, path := range paths {
		texts = append(texts, read(t, path))
	}
	return texts
}

func load(name string) (*jinja.Template, error) {
	content, err := os.ReadFile(filepath.Join("testdata/templates/parts", filepath.Base(name)))
	if err != nil {
		return nil, err
	}
	return jinja.Parse(vars.Origin{File: name, Line: 1}, string(content))
}

func parse(text string) (*jinja.Template, error) {
	return jinja.Parse(vars.Origin{File: "t.j2", Line: 1}, text)
}

func render(text string, s vars.Scope) (string, error) {
	template, err := parse(text)
	if err != nil {
		return "", err
	}
	return template.Render(s, load)
}

func wantError(t *testing.T, text string, s vars.Scope, want string) error {
	t.Helper()
	got, err := render(text, s)
	if err == nil || got != "" || !strings.Contains(err.Error(), want) {
		t.Fatalf("%.80q gives %.80q and the error %v, want one with %q", text, got, err, want)
	}
	return err
}

func TestErrorsNameThePlaceAndTheWayOut(t *testing.T) {
	s := variables(t, "a: 1\nb: '{{ c }}'\nc: '{{ d.e }}'\nping: '{{ [pong] }}'\npong: '{{ ping | first }}'\nbad: '{{ 1 + }}'")
	for text, want := range map[string]string{
		"x\n{{ a }}\n{{ a.b['c'] }}\nx":             "t.j2:3: a.b is undefined",
		"#jinja2: trim_blocks: False\n{{ z }}":      "t.j2:2: z is undefined",
		"{{ [1,\n 2] |\n first | first }}":          "t.j2:3: expected a list",
		"\n{{ b }}":                                 "t.j2:2: vars.yml:3: d is undefined",
		"{{ ping | default(1) }}":                   "refers to itself",
		"{{ bad is defined }}":                      "t.j2:1: vars.yml:6: expected an expression",
		"\n{% include 'parts/base.j2' %}":           "parts/base.j2:2: numbers is undefined",
		"\n{% if a %}\nx\n":                         "has no endif",
		"{% for x in a %}{% endif %}":               "goes on with else or endfor",
		"{% do a.append(1) %}":                      "write {% set _ = ... %}",
		"{{ a | ansible.utils.ipaddr }}":            "no filter ansible.utils.ipaddr",
		"{{ z | mandatory | default(1) }}":          "z is mandatory",
		"{{ {'items': 1}.items }} ":                 "x['items']",
		"{{ now() | default(1) }}":                  "pass a fixed value",
		"{{ 60 | random }}":                         "seed=inventory_hostname",
		"{{ [1, 2] | shuffle }}":                    "seed=inventory_hostname",
		"{{ 'a' | password_hash('sha512') }}":       "hash the password once",
		"{{ lookup('pipe', 'true') | default(1) }}": "pass it in `vars`",
		"{{ query('env', 'HOME') }}":                "pass it in `vars`",
		"{{ '/' is directory }}":                    "reads the machine",
		"{% set _ = 'a'.encode() %}":                "the method encode is not supported",
		"{{ ([1] | list).count(1) }}":               "Ansible miscounts",
		"{{ 2 ** 63 }}":                             "64 bits",
		"{{ 2 ** 0.3 }}":                            "whole exponents",
		"{{ 'ab' | regex_search('(?<=a)b') }}":      "lookbehind",
		`{{ 'aa' is match('(a)\\1') }}`:             "refers back",
		"{{ 'ab' | regex_replace('a*?', '') }}":     "prefers to match nothing",
		`{{ 'é' is search('\\b') }}`:                "beyond ASCII",
	} {
		_ = wantError(t, text, s, want)
	}
}

func TestErrorsShowNoValueAndNoText(t *testing.T) {
	s := variables(t, "value: hunter2\nlist: [{a: hunter2}]")
	for _, text := range []string{
		"{{ {}[value] }}", "{{ value + 1 }}", "{{ value | from_json }}", "{{ ('[' ~ value) | from_yaml }}", "{{ ('*' ~ value) | from_yaml }}",
		"{{ list | selectattr('a', value) }}", "{{ list | map(attribute=value) }}", "{{ list | items2dict(key_name=value) }}", "{{ [].index(value) }}",
		"{{ 'a' | regex_search('(' ~ value) }}", "{{ z | mandatory(value) }}", "{{ undef(value) }}", "{{ lookup(value) }}", "{{ lookup('vars', value) }}",
		"{{ ('{' ~ value ~ '}').format() }}", "{{ value | hash(value) }}", "{{ value is version('1', value) }}", "{{ value | human_to_bytes }}",
		"pass{%hunter2%}", "{{ a 'hunter2' }}", "{{ 'hunter2 }}", "{#hunter2", "#jinja2: hunter2: 1\n",
	} {
		if err := wantError(t, text, s, "t.j2:1: "); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestRefusalIsNeverUndefined(t *testing.T) {
	errRefused := errors.New("refused")
	s := variables(t, "indirect: '{{ it | default(1) }}'")
	s.Set("other", s)
	for _, it := range []vars.Value{vars.Refused{Err: errRefused}, errRefused} {
		s.Set("it", it)
		for _, text := range []string{
			"{{ it | default(1) }}", "{{ it is defined }}", "{{ indirect | default(1) }}", "{{ other.it | default(1) }}", "{{ other.get('it') }}",
			"{{ ['it'] | map('extract', other) | select('defined') }}", "{{ lookup('vars', 'it', default=1) }}", "{% set _ = [].append(it) %}",
		} {
			if _, err := render(text, s); !errors.Is(err, errRefused) {
				t.Errorf("%s with a %T: %v", text, it, err)
			}
		}
	}
	s.Set("holder", []vars.Value{"fine", vars.Refused{Err: errRefused}})
	if got, err := render("{{ holder[0] }}", s); got != "fine" {
		t.Errorf("a refused item that is not used gives %q, %v", got, err)
	}
}

func TestVariableRendersInItsOwnScopeAndDataNever(t *testing.T) {
	const shared = "\nurl: ['http://{{ name }}']\nport: '{{ name | length }}'"
	web, db, hosts := variables(t, "name: web"+shared), variables(t, "name: db"+shared), scope{&vars.Dict{}}
	hosts.Set("web", web)
	hosts.Set("db", db)
	web.Set("hostvars", hosts)
	web.Set("fact", "{{ name }}")
	web.Set("copy", vars.Template{Text: "{{ fact }}"})
	got, err := render("{{ port }} {{ hostvars.db.port }} {{ url + hostvars['db'].url }} {{ hostvars | list }} {{ copy }} {{ [fact] | first }}", web)
	if want := "3 2 ['http://web', 'http://db'] ['web', 'db'] {{ name }} {{ name }}"; got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestGroupsKeepAChangeAndHostvarsDoNot(t *testing.T) {
	s, hosts := scope{&vars.Dict{}}, scope{&vars.Dict{}}
	hosts.Set("db", variables(t, "ports: [1]"))
	s.Set("hostvars", hosts)
	s.Set("groups", variables(t, "web: [a]"))
	got, err := render("{{ groups.web.append('b') }}{{ hostvars.db.ports.append(2) }}{{ groups.web }} {{ hostvars.db.ports }}", s)
	if want := "['a', 'b'] [1]"; got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestLimitsLeaveRoomForALoopOverAFleet(t *testing.T) {
	t.Parallel()
	s, hosts, groups := scope{&vars.Dict{}}, scope{&vars.Dict{}}, scope{&vars.Dict{}}
	each := variables(t, "port: 80\naddress: 'a:{{ port }}'")
	var names []vars.Value
	for i := range 10_000 {
		names = append(names, fmt.Sprintf("web%d.example.org", i))
		hosts.Set(names[i], each)
	}
	groups.Set("web", names)
	s.Set("hostvars", hosts)
	s.Set("groups", groups)
	got, err := render("{% for host in hostvars if host in groups.web %}{{ hostvars[host].address }}{% endfor %}", s)
	if got != strings.Repeat("a:80", len(names)) {
		t.Errorf("got %.20q, %v", got, err)
	}
}

func TestResolveGivesPlainData(t *testing.T) {
	s := variables(t, `
list: [1, a]
value: {list: "{{ list }}", number: "{{ 1 + 1 }}", text: "{{ 1 }}{{ 2 }}", none: "{{ none }}", gone: "{{ omit }}", pairs: "{{ {'a': 1.5} | dictsort }}"}
want: {list: [1, a], number: 2, text: "12", none: null, pairs: [[a, 1.5]]}
broken: [1, "{{ missing }}"]`)
	value, _ := s.Get("value")
	want, _ := s.Get("want")
	if got, err := jinja.Resolve(value, s); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
	broken, _ := s.Get("broken")
	if _, err := jinja.Resolve(broken, s); err == nil || err.Error() != "vars.yml:5: missing is undefined" {
		t.Errorf("got the error %v", err)
	}
}

func TestSetsOfStringsKeepTheOrderOfTheInput(t *testing.T) {
	got, err := render("{{ ['b', 'a', 'b'] | union(['c', 'a']) }} {{ ['c', 'b', 'a'] | difference(['b']) }}", nil)
	if want := "['b', 'a', 'c'] ['c', 'a']"; got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestRenderingsShareNothing(t *testing.T) {
	s := testVariables(t)
	template, err := parse(read(t, "testdata/templates/tags.j2")) // it changes its variables
	must(t, err)
	results := make([]string, 8)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i], _ = template.Render(s, load) })
	}
	group.Wait()
	if results[0] == "" || len(slices.Compact(results)) != 1 || !reflect.DeepEqual(s, testVariables(t)) {
		t.Errorf("the renderings differ, or changed the variables: %q", results)
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	const doubled = "{% set n = namespace(l=[1]) %}{% for i in range(60) %}{% set n.l = [n.l, n.l] %}{% endfor %}"
	const long, steps, memory, deep = "longer than 16 MiB", "takes more than", "MiB of values", "deep"
	for text, want := range map[string]string{
		"{{ 'a' * 10 ** 12 }}": long,
		"{% set a = 'a' * 10 ** 6 %}{% for i in range(17) %}{{ a }}{% endfor %}": long,
		"{{ '%99999999999s' % 1 }}":                                         long,
		"{{ '{:.99999999999f}'.format(1) }}":                                long,
		"{{ 'a' | center(10 ** 12) }}":                                      long,
		"{{ ('\n' * 10 ** 4) | indent(10 ** 4, blank=true) }}":              long,
		"{{ ('a' * 10 ** 4) | replace('a', 'b' * 10 ** 4) }}":               long,
		"{{ ('a' * 10 ** 4) | regex_replace('a', 'b' * 10 ** 4) }}":         long,
		"{{ [[[1]]] | to_json(indent=10 ** 7) }}":                           long,
		strings.Repeat("a", python.MaxText+1):                               long,
		"{{ 1 in range(2, 10 ** 12) }}":                                     steps,
		doubled + "{{ n.l == n.l }}":                                        "more than",
		"{{ [1] * 10 ** 12 }}":                                              memory,
		"{{ range(10 ** 12) | list }}":                                      memory,
		"{{ [1] | batch(10 ** 12, 0) }}":                                    memory,
		"{{ 9 ** 9999999999 }}":                                             "64 bits",
		"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}":                   deep,
		"{% set l = [] | list %}{% set _ = l.append(l) %}{{ l }}":           deep,
		"{{ " + strings.Repeat("(", 1e4) + strings.Repeat(")", 1e4) + " }}": deep,
		"{{ 1" + strings.Repeat("|abs", 1e4) + " }}":                        deep,
	} {
		_ = wantError(t, text, nil, want)
	}
}

func TestWithoutLoaderNothingIsIncluded(t *testing.T) {
	template, err := parse("{% include 'a' ignore missing %}")
	must(t, err)
	if _, err := template.Render(nil, nil); err == nil {
		t.Error("the include is skipped in silence")
	}
}

func FuzzRender(f *testing.F) {
	for _, text := range slices.Concat(ownTemplates(f), wholeFiles, wrongTemplates) {
		for line := range strings.Lines(text) {
			f.Add(line)
		}
	}
	s := testVariables(f)
	f.Fuzz(func(t *testing.T, text string) {
		first, err := render(text, s)
		if err != nil {
			if errors.Is(err, python.ErrInternal) || !strings.Contains(err.Error(), ".j2:") {
				t.Fatal(err)
			}
		} else if second, _ := render(text, s); first != second {
			t.Fatalf("got %q, and then %q", first, second)
		}
	})
}

// BenchmarkRender is one host's share of a plan: a parsed file of 60 lines, with loops, filters and variables that hold Jinja.
func BenchmarkRender(b *testing.B) {
	s := testVariables(b)
	var text strings.Builder
	for i := range 10 {
		fmt.Fprintf(&text, `section %d {{ greeting | trim | quote }} {{ missing | default(number + 1) }}
{%% for user in users if user.admin is defined %%}
  {{ user.name | lower }} = {{ user.groups | join(',') }}
{%% endfor %%}
{%% if same_list | length > 2 %%}ports = {{ same_list | sort | to_json }}{%% endif %%}

`, i)
	}
	template, err := parse(text.String())
	must(b, err)
	b.ReportAllocs()
	for b.Loop() {
		_, err := template.Render(s, nil)
		must(b, err)
	}
}
