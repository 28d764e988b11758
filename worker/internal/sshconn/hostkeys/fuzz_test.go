package hostkeys

import (
	"strings"
	"testing"
)

func FuzzKnownHosts(f *testing.F) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	for _, seed := range []string{"web,[a]:2 " + key + " a comment", "@revoked * " + key, "@cert-authority w?b,!a " + key, "|1|YQ==|Yg== " + key, key, "SHA256:" + strings.Repeat("A", 43)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		known := file{index: index{byName: map[string][]entry{}}}
		known.add(line)
		for _, found := range known.entries("web") {
			if found.key == nil || !strings.ContainsAny(strings.ToLower(line), "w*?|") || strings.HasPrefix(strings.ToLower(line), "@revoked") {
				t.Fatalf("%q vouches for web", line)
			}
		}
		// A pin that cannot be read must not pass for none.
		if pins, err := parsePins(line); line != "" && len(pins) == 0 && err == nil {
			t.Fatalf("%q pins nothing", line)
		}
	})
}
