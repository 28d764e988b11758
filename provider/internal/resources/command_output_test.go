package resources

import (
	"maps"
	"reflect"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestOnlyTheLongestOutputsAreCut(t *testing.T) {
	printing := func(stdout, stderr string) output {
		return outputOf(kinds.CommandState{Stdout: []byte(stdout), Stderr: []byte(stderr), ExitCode: new(int64(3))})
	}
	outputs := map[string]output{
		"quiet":  printing("ok", ""),
		"loud":   printing(strings.Repeat("a", 100), "hm"),
		"hidden": printing("", strings.Repeat("é", 50)).placed(true),
	}
	want := map[string]output{"quiet": printing("ok", ""), "loud": printing("aaaaa", "hm"), "hidden": printing("", "éé").placed(true)}
	cut := map[string]bool{}
	fitOutputs(outputs, 14, func(host string) { cut[host] = true })
	if !reflect.DeepEqual(outputs, want) || !maps.Equal(cut, map[string]bool{"loud": true, "hidden": true}) {
		t.Errorf("got %v, having cut %v", outputs, cut)
	}
	fitOutputs(outputs, 14, func(host string) { t.Errorf("%s is cut again", host) })
}
