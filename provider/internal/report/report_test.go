package report

import (
	"fmt"
	"reflect"
	"testing"

	"terraform.local/tfsystem/schemas"
)

func numbered(count int) []string {
	hosts := make([]string, count)
	for i := range hosts {
		hosts[i] = fmt.Sprintf("h%02d", i)
	}
	return hosts
}

func TestByCause(t *testing.T) {
	f := Failures{}
	for host, message := range map[string]string{
		"a":         "exit code 1",
		"b":         "exit code 2",
		"root@c:22": "cannot reach c (192.0.2.1:22): refused",
		"d":         "cannot reach d ([2001:db8::1]:2222): refused",
		"e":         "cannot reach e (192.0.2.30:22): refused",
		"f":         "cannot reach f (192.0.2.4:22): timed out",
		"g":         "its key is now SHA256:ab+/1",
		"h":         "its key is now SHA256:cd2",
	} {
		f.Note(host, message)
	}
	if got, want := f.byCause(), [][]string{{"d", "e", "root@c:22"}, {"g", "h"}, {"a"}, {"b"}, {"f"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOneCauseIsOneDiagnostic(t *testing.T) {
	f := Failures{}
	for _, host := range numbered(12) {
		f[host] = schemas.Failf(schemas.CodeExit, "exit code 1").WithDetail("\x1b[2Jone\ntwo")
	}
	got := f.Errors("/a\nb", "Apply again.")
	if len(got) != 1 || got[0].Summary() != `h00, h01, h02, h03, h04, h05, h06, h07, h08, h09 and 2 more: /a\nb: exit code 1` ||
		got[0].Detail() != "  On h00:\n  \uFFFD[2Jone\n  two\n\nApply again." {
		t.Errorf("got %q", got)
	}
}

func TestRareCausesShareADiagnostic(t *testing.T) {
	f := Failures{}
	for i, host := range numbered(shownCauses + 2) {
		f[host] = schemas.Failf(schemas.CodeExit, "exit code %d", i)
	}
	if got := f.Errors("ls", ""); len(got) != shownCauses+1 || got[shownCauses].Summary() != "h10, h11: ls: failed for other reasons" {
		t.Errorf("got %q", got)
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"é 日本\ta\r\nb\n":  "é 日本\ta\nb\n",
		"a\rb\b":          "a\uFFFDb\uFFFD",
		"\x1b]0;title\a":  "\uFFFD]0;title\uFFFD",
		"\u009b2J \x9b2J": "\uFFFD2J \uFFFD2J",
		"a\u202eb":        "a\uFFFDb",
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
