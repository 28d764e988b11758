package selinux

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestWhereAPatternStarts(t *testing.T) {
	for pattern, want := range map[string]string{
		"/srv/www(/.*)?": "/srv/www", `/srv/my\.site(/.*)?`: "/srv/my.site", "/srv/file": "/srv/file", "/srv/www/.*": "/srv/www",
		"/srv/www/[^/]+/up(/.*)?": "/srv/www", "/srv/logs?/x": "/srv", "/srv/(a|b)": "/srv", "/srv/a|/opt/b": "/", "/.*": "/",
	} {
		if got := (fileContext{pattern: pattern}).top(); got != want {
			t.Errorf("%s: got %s, want %s", pattern, got, want)
		}
	}
}

func TestNarrowerPatternsStayLast(t *testing.T) {
	all := parseContexts("# Auto-generated\n/srv/www/up(/.*)? -d user_u:object_r:b_t:s0:c1,c2\n/srv/www-old(/.*)? u:r:c_t\n/srv/www/file u:r:d_t\n/srv/www/tmp/.* <<none>>\n")
	const want = `fcontext -a -t a_t -f a '/srv/www(/.*)?'
fcontext -d -f d '/srv/www/up(/.*)?'
fcontext -a -t b_t -s user_u -r s0:c1,c2 -f d '/srv/www/up(/.*)?'
fcontext -d -f a '/srv/www/tmp/.*'
fcontext -a -t <<none>> -f a '/srv/www/tmp/.*'
`
	if got := makeLast(all, -1, fileContext{pattern: "/srv/www(/.*)?", label: label{kind: "a_t"}}); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func FuzzLocalChanges(f *testing.F) {
	f.Add("1\nname=0\nportcon tcp 80 - 90 u:r:t:s0\n/srv(/.*)? -- u:r:t:s0\n")
	f.Fuzz(func(t *testing.T, text string) {
		if found := parseBoolean(text, "name"); found.Exists && found.Unpinned != (found.AtBoot == nil) {
			t.Fatalf("got %+v", found)
		}
		if parsePort(text, kinds.SELinuxPort{Protocol: "tcp", Port: "80-90"}).Exists && !strings.Contains(text, "90") {
			t.Fatal("found a port that is not there")
		}
		for _, c := range parseContexts(text) {
			if c.mustFollow(c) || c.top() == "" {
				t.Fatalf("%q starts at %q", c.pattern, c.top())
			}
		}
	})
}
