package git

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestResolve(t *testing.T) {
	id := func(digit string) string { return strings.Repeat(digit, 40) }
	found := parseFacts([]byte("origin https://ci:token@example.com/a\nhead " + id("1") + "\nHEAD\nanswered\nref: refs/heads/main\tHEAD\n" +
		id("2") + "\tHEAD\n" + id("3") + "\trefs/heads/both\n" + id("4") + "\trefs/tags/both\n" + id("5") + "\trefs/tags/both^{}\n" +
		id("6") + "\trefs/tags/20270101\nown forged\n"))
	if found.origin != "https://example.com/a" || found.branch != "" || found.own != "" {
		t.Errorf("read %+v", found)
	}
	for ref, want := range map[kinds.GitRef]kinds.GitTarget{
		"":                    {Commit: id("2"), Ref: "refs/heads/main"},
		"both":                {Commit: id("3"), Ref: "refs/heads/both"},
		"refs/tags/both":      {Commit: id("5"), Ref: "refs/tags/both"},
		"20270101":            {Commit: id("6"), Ref: "refs/tags/20270101"},
		"ABCDEF1":             {Commit: "abcdef1"},
		kinds.GitRef(id("7")): {Commit: id("7")},
		"missing":             {},
	} {
		if got := found.resolve(ref); got != want {
			t.Errorf("%q: got %+v, want %+v", ref, got, want)
		}
	}
}

// Whatever a server says, git gets no option from it.
func FuzzFacts(f *testing.F) {
	f.Add("answered\nref: refs/heads/--orphan\tHEAD\n" + strings.Repeat("a", 40) + "\tHEAD\n")
	f.Fuzz(func(t *testing.T, printed string) {
		wanted := parseFacts([]byte(printed)).resolve("")
		if strings.HasPrefix(wanted.Branch(), "-") || wanted.Commit != "" && !objectID.MatchString(wanted.Commit) {
			t.Fatalf("wants %+v", wanted)
		}
	})
}
