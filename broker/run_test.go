package broker

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

func formatLabels(labels map[string]string, separator string) string {
	return strings.Join(lists.Map(lists.Keys(labels), func(name string) string { return name + "=" + labels[name] }), separator)
}

func TestLabelsAreReadAsTheyAreTyped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOfN(rapid.StringMatching(`[a-zé_./-]{1,12}`), rapid.StringMatching(`([!-+.-~]([ -+.-~]{0,20}[!-+.-~])?)?`), 0, 16).Draw(t, "labels")
		separator := rapid.SampledFrom([]string{",", ", ", "\n", "\r\n", ",\n\n"}).Draw(t, "separator")
		text := formatLabels(want, separator) + rapid.SampledFrom([]string{"", separator}).Draw(t, "end")
		if got, err := parseLabels(text); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q gives %q, %v", text, got, err)
		}
	})
}

func TestBadLabelsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"ticket":                        `"ticket" is not NAME=VALUE`,
		"why=fix a, b":                  `"b" is not NAME=VALUE`,
		"=x":                            "is not NAME=VALUE",
		"a=1,a=2":                       "given twice",
		"a=\xff":                        "not UTF-8",
		"a=" + strings.Repeat("x", 256): "over 256 bytes",
		"a=,b=,c=,d=,e=,f=,g=,h=,i=,j=,k=,l=,m=,n=,o=,p=,q=": "at most 16",
	} {
		if _, err := parseLabels(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzLabels(f *testing.F) {
	f.Add("ticket=OPS-7, actor=ann\r\nurl=https://ci/?a=b")
	f.Fuzz(func(t *testing.T, text string) {
		labels, err := parseLabels(text)
		if err != nil {
			return
		}
		if again, err := parseLabels(formatLabels(labels, ",")); err != nil || !maps.Equal(again, labels) || schemas.CheckLabels(again) != nil {
			t.Fatalf("%q, written out, gives %q, %v", labels, again, err)
		}
	})
}

func TestActor(t *testing.T) {
	for _, c := range []struct {
		labels, env map[string]string
		want        string
	}{
		{env: map[string]string{"USER_NAME": "desktop"}},
		{env: map[string]string{"USER_NAME": "ann", "ATLANTIS_TERRAFORM_VERSION": "1.15.5"}, want: "ann"},
		{env: map[string]string{"GITHUB_ACTOR": "first", "GITHUB_TRIGGERING_ACTOR": "again"}, want: "again"},
		{env: map[string]string{"GITLAB_USER_LOGIN": "ann", "CI_COMMIT_AUTHOR": "Bo <bo@example.com>"}, want: "ann"},
		{env: map[string]string{"GITHUB_ACTOR": "bot"}, labels: map[string]string{"actor": "ann"}, want: "ann"},
	} {
		if got := actor(c.labels, func(name string) string { return c.env[name] }); got != c.want {
			t.Errorf("%v, %v: got %q, want %q", c.labels, c.env, got, c.want)
		}
	}
}
