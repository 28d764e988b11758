package jobs_test

import (
	"context"
	"errors"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	m.Run()
}

func TestMaskHidesWhatProgramsQuote(t *testing.T) {
	index := func(url string) schemas.Spec { return kinds.PythonPackages{IndexURL: kinds.IndexURL(url)} }
	for _, c := range []struct {
		spec          schemas.Spec
		printed, want string
	}{
		{index("https://ci:hunter%2F2@h/"), "tried https://ci:hunter%2F2@mirror/ with hunter/2 and hunter%2F2", "tried https://****@mirror/ with **** and ****"},
		{index("https://token@h/"), "bad token, in tokens", "bad ****, in tokens"},
		{index("https://h/abc/simple/"), "GET /abc/simple/pkg/ at h", "GET /****/pkg/ at h"},
		{kinds.PkgRepo{PkgSource: kinds.PkgSource{URL: "https://h/swordfish/deb"}}, "lists/h_swordfish_deb_Release", "lists/h_****_deb_Release"},
		{kinds.Download{URL: "https://h/f?sig=a%2Bbc&v=2"}, "refused a%2Bbc", "refused ****"},
		{kinds.PythonPackages{FindLinks: []string{"/srv/wheels", "https://h/swordfish"}}, "/srv/wheels, https://h/swordfish", "/srv/wheels, ****"},
		{kinds.File{ContentWO: new(field.Content("user: admin\r\npass: sword fish"))}, `line 2: unknown "sword"`, `line 2: unknown "****"`},
		{kinds.File{Content: new(field.Content("\uFEFFlisten 80;\r\npass = 'sword fish'\r\nservr on\r\n"))}, `"servr": bad; > servr on; sword fish`, `"servr": bad; > ****; ****`},
		{kinds.File{ContentBase64: []byte("key 0123456789abcdef")}, "near 56789abc...", "near ****..."},
		{kinds.Command{Command: "set -x; mysql -phunter22 app"}, "+ mysql -phunter22 app\ndenied: hunter22", "+ mysql **** app\ndenied: ****"},
		{kinds.Command{Argv: []string{"login", "p@ss:w0rd"}}, "bad p@ss:w0rd", "bad ****"},
		{kinds.Command{Command: "ls", Env: map[string]string{"A": "test", "B": "/srv/app"}, Dir: "/srv/app"}, "A=test latest /srv/app", "A=**** latest /srv/app"},
		{kinds.Command{Command: "deploy-2026", Env: map[string]string{"A": "test"}, Sensitive: new(false)}, "deploy-2026 test", "deploy-2026 ****"},
		{nil, "via http://u:p@proxy/", "via http://****@proxy/"},
	} {
		mask := jobs.MaskOf(c.spec, schemas.SecrecyOf(schemas.SensitivityOf(nil, c.spec)))
		if got := mask.Printed(c.printed); got != c.want {
			t.Errorf("%q: got %q, want %q", c.printed, got, c.want)
		}
	}
}

func TestMaskKeepsOurOwnWords(t *testing.T) {
	mask := jobs.MaskOf(kinds.File{ContentWO: new(field.Content("validate\tthe content\nfalse\nhunter22"))}, schemas.KeepSealed)
	got := schemas.AsFailure(mask.Failure(schemas.Failf(schemas.CodeRejected, "validate: false, hunter22").WithDetail("validate: false")))
	if want := (schemas.Failure{Code: schemas.CodeRejected, Message: "validate: false, ****", Detail: "****: ****"}); *got != want {
		t.Errorf("got %+v", *got)
	}
	if mask.Failure(nil) != nil || !errors.Is(mask.Failure(context.Canceled), context.Canceled) {
		t.Error("an error without a secret was replaced")
	}
}

func expectMasked(fatalf func(string, ...any), before, after, around string) {
	const token = "Zq7xK2mW9v"
	content := before + " " + token + " " + after
	if got := jobs.MaskOf(kinds.File{Content: new(field.Content(content))}, schemas.KeepSealed).Printed(around + token + around); strings.Contains(got, token) {
		fatalf("got %q", got)
	}
}

func TestMaskFindsATokenInAnyCompany(t *testing.T) {
	text := rapid.StringMatching(`([a-c1 \n="'%@/]|https://){0,20}`)
	rapid.Check(t, func(t *rapid.T) {
		expectMasked(t.Fatalf, text.Draw(t, "before"), text.Draw(t, "after"), text.Draw(t, "around"))
	})
}

func FuzzMask(f *testing.F) {
	f.Add("https://u:%zz@h/", "='", "\xff")
	f.Fuzz(func(t *testing.T, before, after, around string) { expectMasked(t.Fatalf, before, after, around) })
}
