package unitfile_test

import (
	"flag"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"pgregory.net/rapid"

	"terraform.local/tfsystem/provider/internal/unitfile"
)

func init() {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
}

var unitWord = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|[^\s"'\\;]+)(?: |$)`)

// readWords splits a line as systemd does, and fails on a character of special that systemd would expand.
// The service scenario has the real systemd read such text.
func readWords(t *rapid.T, line, special string) (words []string) {
	for line != "" {
		word := unitWord.FindString(line)
		if word == "" {
			t.Fatalf("no word starts %q", line)
		}
		line, word = line[len(word):], strings.TrimSuffix(word, " ")
		if word[0] == '"' {
			var err error
			if word, err = strconv.Unquote(word); err != nil {
				t.Fatal(err)
			}
		}
		for _, sign := range strings.Split(special, "") {
			if strings.Contains(strings.ReplaceAll(word, sign+sign, ""), sign) {
				t.Fatalf("%q has a lone %s", word, sign)
			}
			word = strings.ReplaceAll(word, sign+sign, sign)
		}
		words = append(words, word)
	}
	return words
}

func TestLiteralTextReadsBack(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune("anx \t\r\n\x01\x7f\"'\\%${};#=-é\u2028")))
	rapid.Check(t, func(t *rapid.T) {
		command := append([]string{"/bin/app"}, rapid.SliceOfN(text, 0, 4).Draw(t, "arguments")...)
		value := text.Draw(t, "value")
		commands, _ := types.ListValueFrom(t.Context(), types.ListType{ElemType: types.StringType}, [][]string{command})
		unit, err := unitfile.Format(types.DynamicValue(object(map[string]attr.Value{
			"Service": object(map[string]attr.Value{"Environment": setting("A", value), "ExecStart": commands}),
		})))
		lines := strings.FieldsFunc(unit, func(r rune) bool { return r < ' ' })
		if err != nil || len(lines) != 3 {
			t.Fatalf("got %q, %v", unit, err)
		}
		if got := readWords(t, strings.TrimPrefix(lines[1], "Environment="), "%"); !slices.Equal(got, []string{"A=" + value}) {
			t.Errorf("%s reads as %q", lines[1], got)
		}
		if got := readWords(t, strings.TrimPrefix(lines[2], "ExecStart="), "%$"); !slices.Equal(got, command) {
			t.Errorf("%s reads as %q", lines[2], got)
		}
	})
}

func FuzzSetting(f *testing.F) {
	f.Add("Service", "ExecStart", "a \\\r\n b")
	f.Add("Service", "Environment", "A=b c")
	f.Fuzz(func(t *testing.T, section, key, value string) {
		unit, err := unitfile.Format(types.DynamicValue(object(map[string]attr.Value{
			section: object(map[string]attr.Value{key: types.StringValue(value)}),
		})))
		// Whatever is accepted is one section with one setting, which does not run on.
		lines := strings.FieldsFunc(unit, func(r rune) bool { return r == '\n' || r == '\r' || r == 0 })
		if err == nil && (len(lines) != 2 || lines[0] != "["+section+"]" || !strings.HasPrefix(lines[1], key+"=") || strings.HasSuffix(strings.ReplaceAll(lines[1], `\\`, ""), `\`)) {
			t.Fatalf("got %q", unit)
		}
	})
}
