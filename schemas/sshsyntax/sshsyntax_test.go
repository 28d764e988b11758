package sshsyntax

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWildcardsAgreeWithRegexp(t *testing.T) {
	translate := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab*?\[]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab\[]{0,6}`).Draw(t, "name")
		want := regexp.MustCompile("^" + translate.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(name)
		if Matches([]string{pattern}, name) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func TestQuotedWordsComeBack(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.StringMatching(`[a é\t"'\\#=]*`)).Draw(t, "words")
		var text string
		for _, word := range words {
			text += ` "` + escape.Replace(word) + `"`
		}
		if got, err := Words(text); err != nil || !slices.Equal(got, words) {
			t.Fatalf("%s gives %q, %v", text, got, err)
		}
	})
}
