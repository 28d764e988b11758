package lifecycle

import (
	"testing"

	"terraform.local/tfsystem/provider/difference"
)

func TestAPlanNamesWhatWasFoundAndQuotesNoSecret(t *testing.T) {
	k := &kind{Definition: Definition{Secrets: []string{"value", "content"}}}
	for found, want := range map[difference.Attribute]string{
		{Name: "shell", Found: "/bin/zsh", Wanted: "/bin/sh"}:                   " /bin/zsh",
		{Name: "value", Found: "secret", Wanted: "other"}:                       "",
		{Name: "content", Lines: true, Found: "a\nsecret\n", Wanted: "a\nb\n"}:  " (line 2 differs)",
		{Name: "content", Lines: true, Found: "a\nb\nc\nd\n", Wanted: "a\nb\n"}: " (+2 -0 lines, from line 3)",
	} {
		if got := k.describeFound(found); got != want {
			t.Errorf("%+v is described as %q, want %q", found, got, want)
		}
	}
}
