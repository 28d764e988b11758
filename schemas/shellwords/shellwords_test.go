package shellwords_test

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas/shellwords"
)

func eachShell(t *testing.T, test func(t *testing.T, run func(script string) (string, error))) {
	for _, shell := range [][]string{{"/bin/sh"}, {"bash"}, {"busybox", "sh"}} {
		t.Run(strings.Join(shell, " "), func(t *testing.T) {
			if _, err := exec.LookPath(shell[0]); err != nil && os.Getenv("CI") != "true" {
				t.Skip(err)
			}
			dir := t.TempDir()
			if err := os.WriteFile(dir+"/matched-by-a-glob", nil, 0o600); err != nil {
				t.Fatal(err)
			}
			test(t, func(script string) (string, error) {
				command := exec.Command(shell[0], shell[1:]...)
				command.Dir, command.Stdin = dir, strings.NewReader(script)
				command.Env = []string{"PATH=" + dir, "HOME=" + dir, "LC_ALL=C"}
				output, err := command.Output()
				return string(output), err
			})
		})
	}
}

func TestShellJoinSurvivesRealShells(t *testing.T) {
	syntax := rapid.SampledFrom([]string{"'", `"`, `\`, " ", "\n", "*", "~", "#", "$HOME", "$(echo x)", "`echo x`", "{a,b}", "a=b", "if", "é", "-n"})
	anyByte := rapid.Map(rapid.ByteMin(1), func(b byte) string { return string([]byte{b}) })
	word := rapid.Map(rapid.SliceOfN(rapid.OneOf(syntax, anyByte), 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	eachShell(t, func(t *testing.T, run func(string) (string, error)) {
		rapid.Check(t, func(t *rapid.T) {
			words := rapid.SliceOfN(word, 1, 30).Draw(t, "words")
			printed, err := run(`printf '%s\0' ` + shellwords.Join(words...))
			if got := strings.Split(strings.TrimSuffix(printed, "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
				t.Fatalf("the shell saw %q: %v", got, err)
			}
		})
	})
}

func TestFirstWordIsNeverSyntax(t *testing.T) {
	const notFound = 127
	eachShell(t, func(t *testing.T, run func(string) (string, error)) {
		for word := range strings.FieldsSeq("a=b ! { } # case coproc do done elif else esac fi for function if in select then until while") {
			_, err := run(shellwords.Join(word, "true"))
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != notFound {
				t.Errorf("%s was not looked up as a program: %v", word, err)
			}
		}
	})
}

func TestPlainWordsStayReadable(t *testing.T) {
	if got, want := shellwords.Join("ls", "-l", "/etc/a_b.conf", "", "it's"), `ls -l /etc/a_b.conf '' 'it'\''s'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
