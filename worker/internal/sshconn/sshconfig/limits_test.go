package sshconfig

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/deploy/lab/labtest"
)

func TestAlgorithmsAgreeWithSSH(t *testing.T) {
	_, err := exec.LookPath("ssh")
	labtest.Require(t, err == nil, "needs ssh")
	effective := func(list string) []string {
		printed, _ := exec.Command("ssh", "-F", "none", "-G", "-o", "HostKeyAlgorithms="+list, "web").Output() // It refuses a list that permits none.
		for line := range strings.Lines(string(printed)) {
			if names, found := strings.CutPrefix(strings.TrimSpace(line), "hostkeyalgorithms "); found && names != "" {
				return strings.Split(names, ",")
			}
		}
		return nil
	}
	usual, more := effective("-ssh-rsa"), "ssh-rsa"
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(rapid.SampledFrom([]string{"ssh-rsa", "ssh-ed25519", "rsa-sha2-???", "ecdsa-*256", "ssh-ed*"}), 1, 3).Draw(t, "patterns")
		list := oneOf(t, "", "+", "-", "^") + strings.Join(patterns, ",")
		got, want := Algorithms(list).Of(usual, more), effective(list)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("%s gives %q, and for ssh %q", list, got, want)
		}
	})
}

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"1G", "1.5m", "default", "4096", "999999999999T", "G"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if bytes, err := parseSize(text); bytes > 1<<62 || err != nil && bytes != 0 {
			t.Fatalf("%q gives %d, %v", text, bytes, err)
		}
	})
}

// zone stands for a name server, which tests may not ask. It has the target of each name.
type zone map[string]string

func (z zone) LookupHost(ctx context.Context, name string) ([]string, error) {
	_, err := z.LookupCNAME(ctx, name)
	return nil, err
}

func (z zone) LookupCNAME(_ context.Context, name string) (string, error) {
	if target := z[strings.TrimSuffix(name, ".")]; target != "" {
		return target + ".", nil
	}
	return "", errors.New("no such host")
}

func TestCanonicalNamesChooseTheirBlocks(t *testing.T) {
	const base = "\nCanonicalizeHostname yes\nCanonicalDomains a.example b.example\nHost *.b.example\n  User inner\n"
	for _, c := range []struct{ config, alias, name, user string }{
		{"", "web", "web.b.example", "inner"},
		{"", "db", "db", "me"},
		{"", "web.b.example.", "web.b.example", "inner"},
		{"CanonicalizeMaxDots 0", "old.eu", "old.eu", "me"},
		{"", "old.eu", "old.eu.a.example", "me"},
		{"CanonicalizePermittedCNAMEs *.a.example:*.b.example", "old.eu", "web.b.example", "inner"},
		{"CanonicalizePermittedCNAMEs *.a.example:*.c.example", "old.eu", "old.eu.a.example", "me"},
		{"ProxyJump gate", "web", "web", "me"},
		{"ProxyJump gate\nCanonicalizeHostname always", "web", "web.b.example", "inner"},
		{"CanonicalizeFallbackLocal no", "db", "", ""},
	} {
		config, err := newHome(t, c.config+base).load("")
		if err != nil {
			t.Fatal(err)
		}
		config.names = zone{"web.b.example": "web.b.example", "old.eu.a.example": "web.b.example"}
		if host, err := config.Resolve(t.Context(), Query{Alias: c.alias}); host.Name != c.name || host.User != c.user || (err != nil) != (c.name == "") {
			t.Errorf("%s with %q is %s@%s, %v", c.alias, c.config, host.User, host.Name, err)
		}
	}
}
