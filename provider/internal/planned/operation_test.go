package planned

import (
	"slices"
	"strings"
	"testing"
)

func TestCommandAndMode(t *testing.T) {
	for _, c := range []struct{ line, added, want string }{
		{"terraform plan -out=destroy", "", "plan"},
		{"tofu -chdir=apply plan --destroy", "", "plan destroy"},
		{"terraform apply -auto-approve", "-no-color -destroy", "apply destroy"},
		{"terraform apply -destroy=false", "-destroy", "apply"},
		{"terraform apply -refresh-only", "", "apply refresh"},
		{"terraform apply -refresh=false destroy", "", "apply"},
		{"terraform destroy", "", "destroy"},
		{"bash secret.sh apply", "", ""},
		{"terraform -version", "", ""},
		{"", "", ""},
	} {
		command, mode := commandAndMode(strings.Fields(c.line), func(name string) string { return map[string]string{"TF_CLI_ARGS_apply": c.added}[name] })
		if got := strings.TrimSpace(command + " " + mode); got != c.want {
			t.Errorf("%q with %q: got %q, want %q", c.line, c.added, got, c.want)
		}
	}
}

// The history must get no word of a command line but the engine's own.
func FuzzCommandAndMode(f *testing.F) {
	f.Add("terraform -chdir=x apply -var=password=x -destroy")
	f.Fuzz(func(t *testing.T, line string) {
		command, mode := commandAndMode(strings.Fields(line), func(string) string { return "" })
		if command != "" && !slices.Contains(engineCommands, command) || !slices.Contains([]string{"", destroy, refresh}, mode) {
			t.Fatalf("got %q, %q", command, mode)
		}
	})
}
