package info

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// A sample is the script's output, with "== " for each NUL. Its last section is what the parsers must make of it.
func TestSamples(t *testing.T) {
	for _, name := range []string{"rocky", "alpine", "macos"} {
		sample, err := os.ReadFile("testdata/" + name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		printed, want, _ := strings.Cut(string(sample), "== want\n")
		if got := fmt.Sprintln(parse(strings.ReplaceAll(printed, "== ", "\x00"))); got != want {
			t.Errorf("%s:\ngot  %swant %s", name, got, want)
		}
	}
}
