package sshconfig

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/deploy/lab/labtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	_ = flag.Set("rapid.checks", "300")
	os.Exit(m.Run())
}

func oneOf(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }

func drawPatterns(t *rapid.T, separator string) string {
	pattern := rapid.SampledFrom([]string{"web", "db", "web1", "*", "*", "web*", "?b", "!web1", "!db", "*.example", "10.0.0.?"})
	return strings.Join(rapid.SliceOfN(pattern, 1, 3).Draw(t, "patterns"), separator)
}

func drawSetting(t *rapid.T, includes []string) (keyword, value string) {
	values := map[string][]string{
		"HostName":       {"db", "%h.example", "10.0.0.1", `"web1"`},
		"User":           {"ann", "bob", `"two words"`, `it\'s`, `'a#b'`, `a\ b`, `corp\ann`},
		"Port":           {"22", "2222", `"99"`},
		"IdentityFile":   {"/k/one", "/k/two", `"/k/with space"`},
		"IdentitiesOnly": {"yes", "no", "True"},
		"HostKeyAlias":   {"shared", "Other"},
		"ProxyJump":      {"none", "gate", "ann@gate:2,inner"},
		"ProxyCommand":   {"none", `connect "a b" 'c'`},
		"ConnectTimeout": {"5", "1m"},
		"Compression":    {"yes"},
		"Include":        includes,
	}
	for keyword == "" || len(values[keyword]) == 0 {
		keyword = oneOf(t, "HostName", "User", "Port", "IdentityFile", "IdentitiesOnly", "HostKeyAlias", "ProxyJump", "ProxyCommand", "ConnectTimeout", "Compression", "Include")
	}
	return keyword, oneOf(t, values[keyword]...)
}

func drawFile(t *rapid.T, includes ...string) string {
	var text strings.Builder
	for range rapid.IntRange(0, 14).Draw(t, "lines") {
		keyword, value := drawSetting(t, includes)
		switch oneOf(t, "setting", "setting", "setting", "setting", "host", "match") {
		case "host":
			keyword, value = "Host", drawPatterns(t, " ")
		case "match":
			keyword, value = "Match", oneOf(t, "all", "final", "final all", "user ann,bob", "!user ann",
				oneOf(t, "host ", "!host ", "originalhost ", "final host ", "user ann host ")+drawPatterns(t, ","))
		}
		if !strings.HasPrefix(keyword, "Proxy") { // these take the rest of the line
			value += oneOf(t, "", "", " # note")
		}
		text.WriteString(oneOf(t, "", "  ", "\t", "\n# a comment\n") + oneOf(t, keyword, strings.ToLower(keyword), strings.ToUpper(keyword)) +
			oneOf(t, " ", "\t", "=", " = ") + value + oneOf(t, "\n", "\r\n", " \n"))
	}
	return text.String()
}

// printed gives the lines that ssh -G prints for the settings that drawSetting knows.
func printed(host Host) []string {
	lines := []string{"hostname " + host.Name, "user " + host.User, "port " + strconv.Itoa(host.Port)}
	add := func(set bool, line string) {
		if set {
			lines = append(lines, line)
		}
	}
	add(host.IdentitiesOnly, "identitiesonly yes")
	add(host.KeyAlias != "", "hostkeyalias "+host.KeyAlias)
	add(host.ProxyJump != nil, "proxyjump "+strings.Join(host.ProxyJump, ","))
	add(host.ProxyCommand != "", "proxycommand "+host.ProxyCommand)
	add(host.ConnectTimeout != 0, fmt.Sprint("connecttimeout ", host.ConnectTimeout.Seconds()))
	add(host.IdentityFiles != nil, "identityfile "+strings.Join(host.IdentityFiles, "\nidentityfile "))
	return lines
}

var compared = regexp.MustCompile(`(?m)^(?:(?:hostname|user|port|hostkeyalias|proxyjump|proxycommand) .*|identitiesonly yes|connecttimeout \d+|identityfile /k.*(?:\nidentityfile /k.*)*)$`)

var jumpNone = regexp.MustCompile(`(?i)proxyjump\W+none`)

func TestAgreesWithSSH(t *testing.T) {
	ssh, err := exec.LookPath("ssh")
	labtest.Require(t, err == nil, "needs OpenSSH's ssh")
	h := newHome(t, "")
	rapid.Check(t, func(r *rapid.T) {
		files := map[string]string{"inner": drawFile(r), "outer": drawFile(r, h.path("inner"), h.path("inn*"))}
		if all := files["inner"] + files["outer"]; jumpNone.MatchString(all) && strings.Contains(all, "connect ") {
			r.Skip(`some versions of ssh, against their manual, let a ProxyCommand follow "ProxyJump none"`)
		}
		for name, content := range files {
			h.write(t, name, content)
		}
		alias := oneOf(r, "web", "web1", "db", "x.example")
		output, err := exec.Command(ssh, "-G", "-F", h.path("outer"), alias).CombinedOutput()
		if err != nil {
			r.Fatalf("ssh refuses %q: %s", files, output)
		}
		config, err := Load(h.path("outer"), "", CurrentLocal())
		if err != nil {
			r.Fatal(err)
		}
		host, err := config.Resolve(r.Context(), Query{Alias: alias})
		got, want := printed(host), compared.FindAllString(string(output), -1)
		slices.Sort(got)
		slices.Sort(want)
		if err != nil || !slices.Equal(got, want) {
			r.Fatalf("%s in %q gives\n%q, %v; ssh says\n%q", alias, files, got, err, want)
		}
	})
}
