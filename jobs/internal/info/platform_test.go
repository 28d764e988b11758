package info

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestEverySystemHasAPlatform(t *testing.T) {
	for printed, want := range map[string]string{
		"Linux x86_64\nID=\"rocky\"\r\nID_LIKE=rhel\r\nVERSION_ID=9.4": "redhat rocky 9.4 x86_64",
		"Darwin arm64\n14.5\n": "darwin macos 14.5 arm64",
		"OpenBSD amd64\n":      "openbsd openbsd  amd64",
	} {
		if got := describePlatform(parsePlatform(printed)); got != want {
			t.Errorf("%q is %q, want %q", printed, got, want)
		}
	}
}

func describePlatform(p kinds.PlatformState) string {
	return strings.Join([]string{p.OS.Family, p.OS.ID, p.OS.Version, p.Arch}, " ")
}

func FuzzPlatform(f *testing.F) {
	f.Add("ID=debian\n")
	f.Fuzz(func(t *testing.T, release string) {
		if got := parsePlatform("Linux x86_64\n" + release); got.Arch != "x86_64" || got.OS.ID == "" || got.OS.Family == "" {
			t.Errorf("got %+v", got)
		}
	})
}
