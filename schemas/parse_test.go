package schemas_test

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
)

func TestParseMode(t *testing.T) {
	for mode := range schemas.Mode(0o10000) {
		if got, err := schemas.ParseMode(mode.String()); got != mode || err != nil {
			t.Fatalf("%s came back as %s, %v", mode, got, err)
		}
	}
	for text, want := range map[string]schemas.Mode{"644": 0o644, "000": 0, "1777": 0o1777, "02755": 0o2755} {
		if got, err := schemas.ParseMode(text); got != want || err != nil {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "64", "648", "10644", "000644", "0o644", "+644", "-644", " 644", "644\n", "6_44", "u+x"} {
		if got, err := schemas.ParseMode(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func TestParseEndpointReadsWhatWasJoined(t *testing.T) {
	name := rapid.OneOf(rapid.StringMatching(`\w[\w.-]{0,12}`), rapid.SampledFrom([]string{"::1", "2001:db8::22", "fe80::1%eth0", "192.0.2.1"}))
	rapid.Check(t, func(t *rapid.T) {
		want := schemas.Endpoint{User: rapid.StringMatching(`(\w[\w.@\\-]{0,8})?`).Draw(t, "user"), Name: name.Draw(t, "name")}
		text := want.Name
		if rapid.Bool().Draw(t, "has a port") {
			want.Port = rapid.IntRange(1, 65535).Draw(t, "port")
			text = net.JoinHostPort(want.Name, strconv.Itoa(want.Port))
		} else if strings.Contains(text, ":") && rapid.Bool().Draw(t, "brackets") {
			text = "[" + text + "]"
		}
		if want.User != "" {
			text = want.User + "@" + text
		}
		if got, err := schemas.ParseEndpoint(text); got != want || err != nil {
			t.Fatalf("%q: got %+v, %v", text, got, err)
		}
	})
}

func TestParseEndpointNamesTheFault(t *testing.T) {
	for fault, texts := range map[string][]string{
		"white space":       {"web 1", "web1\r", "web1\x00"},
		"the user is empty": {"@web1"},
		"the port":          {"web1:", "web1:0", "web1:65536", "web1:ssh", "web1:+22", "[::1]:", "ssh://web1"},
		"neither":           {"", "root@", ":22", "-oProxyCommand=x", "a/b", "[web1]", "[[::1]]", "[::1]x", "a:b:22", "fe80::1%eth0:22"},
		"at most 255":       {strings.Repeat("a", schemas.MaxHostName+1)},
	} {
		for _, text := range texts {
			if got, err := schemas.ParseEndpoint(text); err == nil || !strings.Contains(err.Error(), fault) {
				t.Errorf("%q: got %+v, %v; want %q", text, got, err, fault)
			}
		}
	}
}
