package inventory

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

func TestQuotedWordsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching(`[a #'"\\=é\t]{0,6}`), 1, 5).Draw(t, "words")
		var line string
		for _, word := range words {
			if rapid.Bool().Draw(t, "single") {
				line += "'" + strings.ReplaceAll(word, "'", `'\''`) + "' "
			} else {
				line += `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(word) + "\"\t"
			}
		}
		if got, err := splitWords(line + "# it's a comment"); err != nil || !slices.Equal(got, words) {
			t.Fatalf("%s: got %q, %v", line, got, err)
		}
	})
}

func TestLiteralsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[^{]*`).Draw(t, "text")
		whole, fraction := rapid.Int64Min(-1<<63+1).Draw(t, "whole"), rapid.Float64().Draw(t, "fraction")
		literal := fmt.Sprintf("[%s, (%d, %s)]", strconv.QuoteToASCII(text), whole, strconv.FormatFloat(fraction, 'e', -1, 64))
		if got := evaluate(literal, vars.Origin{}); !reflect.DeepEqual(got, []vars.Value{text, []vars.Value{whole, fraction}}) {
			t.Fatalf("%s: got %#v", literal, got)
		}
	})
}

func TestRangesCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, step := rapid.IntRange(0, 99).Draw(t, "first"), rapid.IntRange(1, 9).Draw(t, "step")
		last, port := rapid.IntRange(first, 999).Draw(t, "last"), rapid.Int64Range(1, 65535).Draw(t, "port")
		var want []string
		for n := first; n <= last; n += step {
			want = append(want, fmt.Sprintf("web%03d.example", n))
		}
		got, gotPort, err := expand(fmt.Sprintf("web[%03d:%03d:%d].example:%d", first, last, step, port))
		if err != nil || gotPort != port || !slices.Equal(got, want) {
			t.Fatalf("got %v, %d, %v; want %v", got, gotPort, err, want)
		}
	})
}

func FuzzEvaluate(f *testing.F) {
	for _, seed := range []string{`[1, {"a": (-2.5e3, None)}]`, `r'''a''' "\x41\N{DASH}"`, "1+2j", strings.Repeat("-(", 500)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// No literal starts with a slash.
		if got, isText := evaluate("/"+text, vars.Origin{}).(string); isText && got != "/"+text {
			t.Errorf("got %q", got)
		}
		evaluate(text, vars.Origin{})
	})
}

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"a[01:10:2][a:c]:22", "[::[1:2]]:22", "]["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		if names, _, err := expand(pattern); err == nil && (len(names) == 0 || len(names) > maxHosts) {
			t.Errorf("%d hosts", len(names))
		}
	})
}
