package schemas_test

import (
	"errors"
	"strings"
	"testing"

	. "terraform.local/tfsystem/schemas" //nolint:revive // The tables are nothing but its names.
)

var filler = strings.Repeat("a", MaxInlineContent+1)

func pathOfLength(length int) string { return strings.Repeat("/aaaaaaaaa", length)[:length] }

func TestValidSpecs(t *testing.T) {
	for i, spec := range []Spec{
		File{Path: pathOfLength(MaxPath), Content: new(filler[:MaxInlineContent])},
		File{Path: "/" + filler[:MaxFileName], Size: MaxSource, ValidateWith: "visudo -cf %s"},
		File{Path: "//a/./..b/ $(x)\n'é", Ownership: Ownership{UID: new(int64(MaxID)), Group: "domain users"}},
		Dir{Path: "/"},
		Dir{Path: "/srv/", Ensure: Absent, Recursive: true},
		Line{Path: "/a", Line: " ", Match: "^a", After: "b"},
		Line{Path: "/a", Ensure: Absent, Match: "^a"},
		Command{Command: filler[:MaxArgument], Stdin: "\x00", OKExitCodes: []int64{0, 255}},
		Command{Argv: []string{"ls", "", "-l"}, Env: map[string]string{"_A": filler[:MaxArgument-len("_A=")]}},
		Record{Op: Forget, ID: "A"},
		Backup{Path: "/a", Copy: 2},
		Ping{},
	} {
		if err := spec.Validate(); err != nil {
			t.Errorf("case %d, a %s: %v", i, spec.Kind(), err)
		}
	}
}

func TestInvalidSpecsBlameTheField(t *testing.T) {
	owned := func(o Ownership) Spec { return File{Path: "/a", Ownership: o} }
	for i, c := range []struct {
		spec Spec
		want string
	}{
		{File{}, "path: must be an absolute path"},
		{File{Path: "~/a"}, "path: must be an absolute path"},
		{File{Path: "/a/"}, "path: must end in a file name"},
		{File{Path: "/a/."}, "path: must end in a file name"},
		{File{Path: "/a/../b"}, `path: must not go through ".."`},
		{File{Path: "/a\x00b"}, "path: must not hold a NUL"},
		{File{Path: pathOfLength(MaxPath + 1)}, "path: is 4096 bytes long"},
		{File{Path: "/" + filler[:MaxFileName+1]}, "path: holds a name longer"},
		{File{Path: "/a", Ensure: "Present"}, "ensure: must be"},
		{File{Path: "/a", Content: &filler}, "content: is 16777217 bytes"},
		{File{Path: "/a", ContentWO: &filler}, "content_wo: is 16777217 bytes"},
		{File{Path: "/a", ContentBase64: []byte(filler)}, "content_base64: is 16777217 bytes"},
		{File{Path: "/a", Content: new(""), ContentWO: new("")}, "content_wo: conflicts with content"},
		{File{Path: "/a", ContentWO: new(""), ContentBase64: []byte{}}, "content_base64: conflicts with content_wo"},
		{File{Path: "/a", Size: MaxSource + 1}, "size: must be from 0"},
		{File{Path: "/a", Size: -1}, "size: must be from 0"},
		{File{Path: "/a", ValidateWith: "nginx -t"}, "validate: must hold %s"},
		{File{Path: "/a", Parentage: Parentage{PruneTo: "a"}}, "prune_to: must be an absolute path"},
		{owned(Ownership{Owner: "a", UID: new(int64(0))}), "uid: conflicts with owner"},
		{owned(Ownership{Group: "a", GID: new(int64(0))}), "gid: conflicts with group"},
		{owned(Ownership{UID: new(int64(-1))}), "uid: must be from 0"},
		{owned(Ownership{GID: new(int64(MaxID + 1))}), "gid: must be from 0"},
		{owned(Ownership{Owner: "1000"}), "owner: must be a name"},
		{owned(Ownership{Owner: "a:b"}), `owner: "a:b" is not`},
		{owned(Ownership{Group: "-R"}), `group: "-R" is not`},
		{owned(Ownership{Group: "a "}), `group: "a " is not`},

		{Dir{Path: "/", Ensure: Absent}, "path: is the root"},
		{Dir{Path: "//./", Recursive: true}, "path: is the root"},
		{Dir{Path: "/tmp/..", Ensure: Absent}, "path: is the root"},
		{Dir{Path: "/a", Ownership: Ownership{Owner: "0"}}, "owner: must be a name"},

		{Line{Path: "/a", Match: "a"}, "line: is required"},
		{Line{Path: "/a", Ensure: Absent}, "line: is required"},
		{Line{Path: "/a", Line: "a\n"}, "line: must be one line"},
		{Line{Path: "/a", Line: "a\r"}, "line: must be one line"},
		{Line{Path: "/a", Line: "\uFEFFa"}, "line: starts with a byte order mark"},
		{Line{Path: "/a", Line: filler}, "line: is 16777217 bytes"},
		{Line{Path: "/a", Line: "a", Match: "(?=a)"}, "match: is not an RE2"},
		{Line{Path: "/a", Line: "a", After: "("}, "after: is not an RE2"},
		{Line{Path: "/a", Line: "a", Before: "["}, "before: is not an RE2"},
		{Line{Path: "/a", Line: "a", After: "a", Before: "b"}, "before: conflicts with after"},
		{Line{Path: "/a", Line: "a", Keep: -1}, "keep: must not be negative"},

		{Command{Command: " \n"}, "command: must hold a command"},
		{Query{}, "command: must hold a command"},
		{Command{Command: filler[:MaxArgument+1]}, "command: is 131072 bytes"},
		{Command{Command: "a", Argv: []string{"a"}}, "argv: conflicts with command"},
		{Command{Argv: []string{}}, "argv: must start with a program"},
		{Command{Argv: []string{"", "a"}}, "argv: must start with a program"},
		{Command{Argv: []string{"-c", "a"}}, "argv: must start with a program"},
		{Command{Argv: []string{"a", "\x00"}}, "argv: must not hold a NUL"},
		{Command{Command: "a", OKExitCodes: []int64{256}}, "ok_exit_codes: must be from 0"},
		{Command{Command: "a", Env: map[string]string{"A\n": ""}}, `env: "A\n" is not a variable name`},
		{Command{Command: "a", EnvWO: map[string]string{"A": filler[:MaxArgument-1]}}, "env_wo: A is 131072 bytes"},
		{Command{Command: "a", Stdin: filler}, "stdin: is 16777217 bytes"},
		{Command{Command: "a", Dir: "a"}, "dir: must be an absolute path"},
		{Command{Command: "a", Creates: "a"}, "creates: must be an absolute path"},
		{Command{Command: "a", User: "-s"}, `user: "-s" is not`},

		{Record{Op: Forget}, "id: goes with forget"},
		{Record{Op: "purge"}, "op: cannot be"},
		{Backup{Path: "/a", Copy: -1}, "copy: must not be negative"},
	} {
		err := c.spec.Validate()
		if _, ok := errors.AsType[*FieldError](err); !ok || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("case %d: got %.200v, want %s", i, err, c.want)
		}
	}
}

func TestCommandKeyShowsTheProgramOnlyInClear(t *testing.T) {
	for _, c := range []struct {
		spec Command
		want string
	}{
		{Command{Command: "\n /usr/bin/mysql -psecret", Sensitive: new(false)}, "mysql"},
		{Command{Argv: []string{"mysql", "-psecret"}, Sensitive: new(false)}, "mysql"},
		{Command{Command: "TOKEN=secret deploy", Sensitive: new(false)}, "command"},
		{Command{Command: "mysql"}, "command"},
		{Command{Command: "mysql", Sensitive: new(true)}, "command"},
	} {
		if got := c.spec.Key(); got != c.want {
			t.Errorf("%q: got %q, want %q", c.spec.Script(), got, c.want)
		}
	}
}
