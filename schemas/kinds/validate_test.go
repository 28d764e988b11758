package kinds_test

import (
	"errors"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

var filler = strings.Repeat("a", schemas.MaxInlineContent+1)

func pathOfLength(length int) string { return strings.Repeat("/aaaaaaaaa", length)[:length] }

func TestValidSpecs(t *testing.T) {
	for i, spec := range []schemas.Spec{
		kinds.File{Path: field.FilePath(pathOfLength(schemas.MaxPath)), Content: new(field.Content(filler[:schemas.MaxInlineContent]))},
		kinds.File{Path: field.FilePath("/" + filler[:schemas.MaxFileName]), Size: schemas.MaxSource, ValidateWith: "visudo -cf %s"},
		kinds.File{Path: "//a/./..b/ $(x)\n'é", Ownership: kinds.Ownership{UID: new(field.ID(schemas.MaxID)), Group: "domain users"}},
		kinds.Dir{Path: "/"},
		kinds.Dir{Path: "/srv/", Ensure: schemas.Absent, Recursive: true},
		kinds.Line{Path: "/a", Line: " ", Match: "^a", After: "b"},
		kinds.Line{Path: "/a", Ensure: schemas.Absent, Match: "^a"},
		kinds.Command{Command: field.Script(filler[:schemas.MaxArgument]), Stdin: "\x00", OKExitCodes: []int64{0, 255}},
		kinds.Command{Argv: []string{"ls", "", "-l"}, Env: map[string]string{"_A": filler[:schemas.MaxArgument-len("_A=")]}},
		schemas.Record{Op: schemas.Forget, ID: "A"},
		kinds.Backup{Path: "/a", Copy: 2},
		kinds.Ping{},
	} {
		if err := field.Validate(spec); err != nil {
			t.Errorf("case %d, a %s: %v", i, spec.Kind(), err)
		}
	}
}

func TestInvalidSpecsBlameTheField(t *testing.T) {
	owned := func(o kinds.Ownership) schemas.Spec { return kinds.File{Path: "/a", Ownership: o} }
	for i, c := range []struct {
		spec schemas.Spec
		want string
	}{
		{kinds.File{}, "path: must be an absolute path"},
		{kinds.File{Path: "~/a"}, "path: must be an absolute path"},
		{kinds.File{Path: "/a/"}, "path: must end in a file name"},
		{kinds.File{Path: "/a/."}, "path: must end in a file name"},
		{kinds.File{Path: "/a/../b"}, `path: must not go through ".."`},
		{kinds.File{Path: "/a\x00b"}, "path: must not hold a NUL"},
		{kinds.File{Path: field.FilePath(pathOfLength(schemas.MaxPath + 1))}, "path: is 4096 bytes long"},
		{kinds.File{Path: field.FilePath("/" + filler[:schemas.MaxFileName+1])}, "path: holds a name longer"},
		{kinds.File{Path: "/a", Ensure: "Present"}, "ensure: must be"},
		{kinds.File{Path: "/a", Content: new(field.Content(filler))}, "content: is 16777217 bytes"},
		{kinds.File{Path: "/a", ContentWO: new(field.Content(filler))}, "content_wo: is 16777217 bytes"},
		{kinds.File{Path: "/a", ContentBase64: []byte(filler)}, "content_base64: is 16777217 bytes"},
		{kinds.File{Path: "/a", Content: new(field.Content("")), ContentWO: new(field.Content(""))}, "content: conflicts with content_wo"},
		{kinds.File{Path: "/a", ContentWO: new(field.Content("")), ContentBase64: []byte{}}, "content_base64: conflicts with content_wo"},
		{kinds.File{Path: "/a", Size: schemas.MaxSource + 1}, "size: must be from 0"},
		{kinds.File{Path: "/a", Size: -1}, "size: must be from 0"},
		{kinds.File{Path: "/a", ValidateWith: "nginx -t"}, "validate: must hold %s"},
		{kinds.File{Path: "/a", ParentOptions: kinds.ParentOptions{PruneTo: "a"}}, "prune_to: must be an absolute path"},
		{owned(kinds.Ownership{Owner: "a", UID: new(field.ID(0))}), "uid: conflicts with owner"},
		{owned(kinds.Ownership{Group: "a", GID: new(field.ID(0))}), "gid: conflicts with group"},
		{owned(kinds.Ownership{UID: new(field.ID(-1))}), "uid: must be from 0"},
		{owned(kinds.Ownership{GID: new(field.ID(schemas.MaxID + 1))}), "gid: must be from 0"},
		{owned(kinds.Ownership{Owner: "1000"}), "owner: must be a name"},
		{owned(kinds.Ownership{Owner: "a:b"}), `owner: "a:b" is not`},
		{owned(kinds.Ownership{Group: "-R"}), `group: "-R" is not`},
		{owned(kinds.Ownership{Group: "a "}), `group: "a " is not`},

		{kinds.Dir{Path: "/", Ensure: schemas.Absent}, "path: is the root"},
		{kinds.Dir{Path: "//./", Recursive: true}, "path: is the root"},
		{kinds.Dir{Path: "/tmp/..", Ensure: schemas.Absent}, "path: is the root"},
		{kinds.Dir{Path: "/a", Ownership: kinds.Ownership{Owner: "0"}}, "owner: must be a name"},

		{kinds.Line{Path: "/a", Match: "a"}, "line: is required"},
		{kinds.Line{Path: "/a", Ensure: schemas.Absent}, "line: is required"},
		{kinds.Line{Path: "/a", Line: "a\n"}, "line: must be one line"},
		{kinds.Line{Path: "/a", Line: "a\r"}, "line: must be one line"},
		{kinds.Line{Path: "/a", Line: "\uFEFFa"}, "line: starts with a byte order mark"},
		{kinds.Line{Path: "/a", Line: kinds.LineText(filler)}, "line: is 16777217 bytes"},
		{kinds.Line{Path: "/a", Line: "a", Match: "(?=a)"}, "match: is not an RE2"},
		{kinds.Line{Path: "/a", Line: "a", After: "("}, "after: is not an RE2"},
		{kinds.Line{Path: "/a", Line: "a", Before: "["}, "before: is not an RE2"},
		{kinds.Line{Path: "/a", Line: "a", After: "a", Before: "b"}, "before: conflicts with after"},
		{kinds.Line{Path: "/a", Line: "a", Keep: -1}, "keep: must not be negative"},

		{kinds.Command{Command: " \n"}, "command: must hold a command"},
		{kinds.Query{}, "command: must hold a command"},
		{kinds.Command{Command: field.Script(filler[:schemas.MaxArgument+1])}, "command: is 131072 bytes"},
		{kinds.Command{Command: "a", Argv: []string{"a"}}, "argv: conflicts with command"},
		{kinds.Command{Argv: []string{}}, "argv: must start with a program"},
		{kinds.Command{Argv: []string{"", "a"}}, "argv: must start with a program"},
		{kinds.Command{Argv: []string{"-c", "a"}}, "argv: must start with a program"},
		{kinds.Command{Argv: []string{"a", "\x00"}}, "argv: must not hold a NUL"},
		{kinds.Command{Command: "a", OKExitCodes: []int64{256}}, "ok_exit_codes: must be from 0"},
		{kinds.Command{Command: "a", Env: map[string]string{"A\n": ""}}, `env: "A\n" is not a variable name`},
		{kinds.Command{Command: "a", EnvWO: map[string]string{"A": filler[:schemas.MaxArgument-1]}}, "env_wo: A is 131072 bytes"},
		{kinds.Command{Command: "a", Stdin: field.Content(filler)}, "stdin: is 16777217 bytes"},
		{kinds.Command{Command: "a", Dir: "a"}, "dir: must be an absolute path"},
		{kinds.Command{Command: "a", Creates: "a"}, "creates: must be an absolute path"},
		{kinds.Command{Command: "a", User: "-s"}, `user: "-s" is not`},

		{schemas.Record{Op: schemas.Forget}, "id: goes with forget"},
		{schemas.Record{Op: "purge"}, "op: cannot be"},
		{kinds.Backup{Path: "/a", Copy: -1}, "copy: must not be negative"},
	} {
		err := field.Validate(c.spec)
		if _, ok := errors.AsType[*schemas.FieldError](err); !ok || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("case %d: got %.200v, want %s", i, err, c.want)
		}
	}
}

func TestCommandKeyShowsTheProgramOnlyInClear(t *testing.T) {
	for _, c := range []struct {
		spec kinds.Command
		want string
	}{
		{kinds.Command{Command: "\n /usr/bin/mysql -psecret", Sensitive: new(false)}, "mysql"},
		{kinds.Command{Argv: []string{"mysql", "-psecret"}, Sensitive: new(false)}, "mysql"},
		{kinds.Command{Command: "TOKEN=secret deploy", Sensitive: new(false)}, "command"},
		{kinds.Command{Command: "mysql"}, "command"},
		{kinds.Command{Command: "mysql", Sensitive: new(true)}, "command"},
	} {
		if got := c.spec.Key(); got != c.want {
			t.Errorf("%q: got %q, want %q", c.spec.Script(), got, c.want)
		}
	}
}
