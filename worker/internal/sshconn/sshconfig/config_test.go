package sshconfig

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/schemas"
)

// home is a folder that stands for a user's home, with the system's configuration in etc.
type home string

func newHome(t testing.TB, config string) home {
	t.Setenv("SSH_AUTH_SOCK", "")
	t.Setenv("SHELL", "/bin/sh")
	h := home(t.TempDir())
	h.write(t, ".ssh/config", config)
	return h
}

func (h home) path(name string) string { return filepath.Join(string(h), name) }

func (h home) write(t testing.TB, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(h.path(name)), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(h.path(name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (h home) load(name string) (*Config, error) {
	return Load(name, h.path("etc"), Local{User: "me", Home: string(h), HostName: "desk.example"})
}

func (h home) resolve(t testing.TB, query Query) (Host, error) {
	config, err := h.load("")
	if err != nil {
		return Host{}, err
	}
	return config.Resolve(t.Context(), query)
}

func (h home) expect(t *testing.T, query Query, want Host) {
	t.Helper()
	if got, err := h.resolve(t, query); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v gives\n%+v, %v; want\n%+v", query, got, err, want)
	}
}

func TestSameResultHoweverSaved(t *testing.T) {
	const config = "# mine\nHost other\n  User nobody\n\nHost web\n  HostName web.example\n  Port 2222\n  StrictHostKeyChecking yes\n  User deploy\n"
	for name, saved := range map[string]string{
		"plain":            config,
		"CRLF":             strings.ReplaceAll(config, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(config, "\n", "\r"),
		"byte order mark":  "\ufeff" + config,
		"no final newline": strings.TrimSpace(config),
		"lower case":       strings.ToLower(config),
		"upper case":       strings.ReplaceAll(strings.ToUpper(config), "DEPLOY", "deploy"),
		"tabs":             strings.ReplaceAll(config, " ", "\t"),
		"comments":         strings.ReplaceAll(config, "\n", " # note\n"),
	} {
		t.Run(name, func(t *testing.T) {
			newHome(t, saved).expect(t, Query{Alias: "web"}, Host{Name: "web.example", User: "deploy", Port: 2222, Policy: schemas.Strict})
		})
	}
}

func TestAliasesThatDifferOnlyInCaseStayApart(t *testing.T) {
	h := newHome(t, "Host DB\n HostName one\nHost db\n HostName two\n")
	h.expect(t, Query{Alias: "DB"}, Host{Name: "one", User: "me", Port: 22})
	h.expect(t, Query{Alias: "db"}, Host{Name: "two", User: "me", Port: 22})
}

func TestQueryWinsOverTheFiles(t *testing.T) {
	h := newHome(t, "Host web\n HostName a\n User b\n Port 3\n ProxyJump c\n")
	h.expect(t, Query{Alias: "web", Name: "x", User: "y", Port: 9, Routed: true}, Host{Name: "x", User: "y", Port: 9})
	h.expect(t, Query{Alias: "web", DefaultUser: "z"}, Host{Name: "a", User: "b", Port: 3, ProxyJump: []string{"c"}})
	h.expect(t, Query{Alias: "db", DefaultUser: "z"}, Host{Name: "db", User: "z", Port: 22})
}

func TestTokens(t *testing.T) {
	h := newHome(t, `Host web
  HostName %h.example
  IdentityFile ~/keys/%r@%h
  IdentityFile "%d/${TEAM} 100%%"
  IdentityAgent $OTHER_AGENT
  UserKnownHostsFile none
  ConnectTimeout 1m30
  ProxyCommand connect "%h" %p %n %L
`)
	t.Setenv("TEAM", "ops")
	t.Setenv("OTHER_AGENT", "/run/other")
	h.expect(t, Query{Alias: "web"}, Host{
		Name: "web.example", User: "me", Port: 22, AgentSocket: "/run/other", UserKnownHosts: []string{}, ConnectTimeout: 90 * time.Second,
		IdentityFiles: []string{h.path("keys/me@web.example"), h.path("ops 100%")},
		ProxyCommand:  `connect "web.example" 22 web desk`,
	})
}

func TestIncludesAndTheSystemFile(t *testing.T) {
	h := newHome(t, "Include conf.d/* missing\nHost db\n Include ~/db.conf\n")
	h.write(t, ".ssh/conf.d/.editor-backup", "Port 1\n")
	h.write(t, ".ssh/conf.d/a", "Host web\n Port 2\n")
	h.write(t, ".ssh/conf.d/b", "Host web\n Port 3\n")
	h.write(t, "db.conf", "User dba\n")
	h.write(t, "etc/ssh_config", "Include site.conf\n")
	h.write(t, "etc/site.conf", "Match final all\n User site\n Port 4\n")
	h.expect(t, Query{Alias: "web"}, Host{Name: "web", User: "site", Port: 2})
	h.expect(t, Query{Alias: "db"}, Host{Name: "db", User: "dba", Port: 4})
}

func TestNamedFileStandsAlone(t *testing.T) {
	h := newHome(t, "User home\n")
	h.write(t, "etc/ssh_config", "Port 4\n")
	h.write(t, "other", "User other\n")
	for name, user := range map[string]string{"~/other": "other", "none": "me"} {
		config, err := h.load(name)
		if err != nil {
			t.Fatal(err)
		}
		if host, err := config.Resolve(t.Context(), Query{Alias: "web"}); err != nil || host.User != user || host.Port != 22 {
			t.Errorf("%s gives %+v, %v", name, host, err)
		}
	}
	if _, err := h.load("~/missing"); !os.IsNotExist(err) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestMatchCriteria(t *testing.T) {
	for criteria, applies := range map[string]bool{
		`exec "test %h = web"`:          true,
		`exec "test %h = db"`:           false,
		`!exec false`:                   true,
		`localuser me`:                  true,
		`tagged prod`:                   true,
		`tagged test`:                   false,
		`localnetwork 127.0.0.0/8`:      true,
		`localnetwork 100::/64`:         false,
		`futurecriterion x host nobody`: false,
	} {
		host, err := newHome(t, "Tag prod\nMatch "+criteria+"\n Port 2\n").resolve(t, Query{Alias: "web"})
		if err != nil || (host.Port == 2) != applies {
			t.Errorf("Match %s gives port %d, %v", criteria, host.Port, err)
		}
	}
}

func TestFlawsThatMakeNoDifferenceAreLetBe(t *testing.T) {
	h := newHome(t, "Port 2\nUseKeychain yes\nHost db\n User \"open\nMatch futurecriterion x\n Port 3\n ForwardAgent yes\n")
	h.expect(t, Query{Alias: "web"}, Host{Name: "web", User: "me", Port: 2})
}

func TestFlawsAreNamed(t *testing.T) {
	for config, want := range map[string]string{
		"\nPort http\n":                      "config:2: the port is not a number",
		"User\n":                             "config:1: the value is missing",
		"HostName \"\"\n":                    "config:1: the value is missing",
		"User \"open\n":                      "config:1: a quote is not closed",
		"IdentityFile /my keys/id\n":         "config:1: there is more than one value",
		"StrictHostKeyChecking maybe\n":      `"maybe" is not a value`,
		"ConnectTimeout soon\n":              "the timeout is not a number",
		"Include config\n":                   "included in a loop",
		"Match futurecriterion x\n Port 2\n": `config:1: the Match criterion "futurecriterion" is not supported`,
		"Match host\n Port 2\n":              "lacks its argument",
		"IdentityFile %z\n":                  `"%z" has no value`,
		"Host db\nHost\u00a0other\n":         `config:2: "host\u00a0other" is not a keyword`,
		"\xff\xfeH\x00o\x00s\x00t\x00":       "must be plain UTF-8",
	} {
		if _, err := newHome(t, config).resolve(t, Query{Alias: "web"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", config, err, want)
		}
	}
}

func TestNamesNeverBecomeShellCode(t *testing.T) {
	for _, config := range []string{"ProxyCommand echo %h %r\n", "Match exec \"echo %h %r\"\n Port 2\n"} {
		for _, query := range []Query{{Alias: "$(true)"}, {Alias: "a;true"}, {Alias: "web", User: "`true`"}, {Alias: "web", User: "-n"}} {
			if _, err := newHome(t, config).resolve(t, query); err == nil || !strings.Contains(err.Error(), "plain text") {
				t.Errorf("%q with %+v gives %v", config, query, err)
			}
		}
	}
}

func TestChangesAreNoticed(t *testing.T) {
	for _, name := range []string{".ssh/config", ".ssh/conf.d/old", ".ssh/conf.d/new", "etc/ssh_config"} {
		h := newHome(t, "Include conf.d/*\n")
		h.write(t, ".ssh/conf.d/old", "")
		config, err := h.load("")
		if err != nil || config.Changed() {
			t.Fatalf("fresh files count as changed, or %v", err)
		}
		if h.write(t, name, "Port 2\n"); !config.Changed() {
			t.Errorf("writing %s went unnoticed", name)
		}
	}
}
