package firewall

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas/kinds"
)

const emptyFile = "*filter\n### RULES ###\n\n### END RULES ###\n-A ufw-user-limit-accept -j ACCEPT\nCOMMIT\n"

func ruleFor(action kinds.FirewallAction, key string) rule {
	spec := kinds.ParseFirewallKey(key)
	spec.Action = action
	return ruleOf(spec)
}

func someRules(actions ...kinds.FirewallAction) *rapid.Generator[[]rule] {
	one := rapid.Custom(func(t *rapid.T) rule {
		port := rapid.SampledFrom([]string{"22", "80", "80/udp", "20-30", "1-1024", "any/tcp", "any/any"}).Draw(t, "port")
		from := rapid.SampledFrom([]string{"any", "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3", "192.0.2.0/24"}).Draw(t, "from")
		return ruleFor(rapid.SampledFrom(actions).Draw(t, "action"), port+","+from)
	})
	return rapid.SliceOfNDistinct(one, 1, 8, func(r rule) rule {
		r.action = ""
		return r
	})
}

func TestUfwObeysEachRuleInAnyOrderOfCreation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules, text := someRules("allow", "deny", "reject", "limit").Draw(t, "rules"), emptyFile
		put := func(r rule) {
			edited, _ := ipv4.with(ipv4.parse(text), r)
			text = edited.text()
		}
		for _, r := range rules {
			put(r)
		}
		for _, r := range rules {
			if flaws := (ufwTable{family: ipv4, blocks: ipv4.parse(text)}).flaws(r); flaws != nil {
				t.Fatalf("%s is %s in:\n%s", r, flaws, text)
			}
		}
		for _, r := range rules {
			r.action = ""
			put(r)
		}
		if text != emptyFile {
			t.Fatalf("left %q", text)
		}
	})
}

func TestFirewalldObeysEachRuleInAnyOrderOfCreation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules, z := someRules("allow", "deny", "reject").Draw(t, "rules"), zone{}
		for _, r := range rules {
			z = services{}.with(z, r)
		}
		for _, r := range rules {
			if flaws := (services{}).flaws(z, r); flaws != nil {
				t.Fatalf("%s is %s in %+v", r, flaws, z.inOrder())
			}
		}
		for _, r := range rules {
			r.action = ""
			planned, err := firewalld{name: "z", boot: zones{"z": z}}.plan(r)
			if err != nil || len(planned.edits[0].after.rules) != len(rules)-1 {
				t.Fatalf("removing %s: %+v (%v)", r, planned, err)
			}
		}
	})
}

func TestARuleGoesAfterNarrowerOnesThatOthersMade(t *testing.T) {
	text := emptyFile
	for _, r := range []rule{ruleFor("allow", "443"), ruleFor("allow", "22,10.0.0.0/8")} {
		text = strings.Replace(text, "\n### END", "\n"+tupleMark+" by hand\n"+iptablesLines(r, "ufw")+"\n### END", 1)
	}
	edited, _ := ipv4.with(ipv4.parse(text), ruleFor("deny", "22"))
	if rules := edited.rules(); len(rules) != 3 || rules[2].action != "deny" {
		t.Fatalf("got %v", rules)
	}
}

func TestWhatEndangersALogin(t *testing.T) {
	known, hidden := parseLogin("::ffff:203.0.113.5 40000 ::ffff:10.0.0.9 2222\n203.0.113.5 from 10.0.0.9 via 10.0.0.1 dev eth0 uid 0\n"), parseLogin("hidden\n")
	const ours = "-p tcp --dport 2222 -j ACCEPT"
	removal := ruleFor("", "2222")
	for _, c := range []struct {
		login  login
		other  string
		wanted rule
		want   bool
	}{
		{known, "-p tcp --dport 22 -j ACCEPT", removal, true},
		{known, "-p udp --dport 2222 -j ACCEPT", removal, true},
		{known, "-p tcp -m multiport --dports 80,2000:3000 -j ACCEPT", removal, false},
		{known, "-p tcp --dport 2222 -j ufw-user-limit-accept", ruleFor("deny", "80"), false},
		{known, "-i eth0 -j ACCEPT", removal, false},
		{known, "-i eth+ -j ACCEPT", removal, false},
		{known, "-i wg0 -j ACCEPT", removal, true},
		{known, "-d 10.0.0.8/32 -j ACCEPT", removal, true},
		{known, "-s 203.0.113.0/24 -j ACCEPT -m comment --comment 'dapp_Any'", removal, false},
		{known, "! -s 203.0.113.0/24 -j ACCEPT", removal, true},
		{known, "-p tcp --sport 40000 -j ACCEPT", removal, true},
		{known, "", ruleFor("deny", "any/any,203.0.113.0/24"), true},
		{known, "", ruleFor("deny", "any/udp,203.0.113.0/24"), false},
		{known, "", ruleFor("deny", "2222,198.51.100.0/24"), false},
		{known, "", ruleFor("deny", "2000-3000"), false},
		{hidden, "", ruleFor("deny", "80"), true},
		{hidden, "", ruleFor("allow", "80"), false},
		{hidden, "-j ACCEPT", removal, false},
	} {
		before := ipv4.parse(rulesMark + "\n\n" + tupleMark + " allow tcp 2222 0.0.0.0/0 any 0.0.0.0/0 in\n-A ufw-user-input " + ours +
			"\n\n" + tupleMark + " other\n-A ufw-user-input " + c.other + "\n")
		planned, err := ufw{{family: ipv4, blocks: before}}.plan(c.wanted)
		if err != nil || planned.edits[0].endangers(c.login, c.wanted) != c.want {
			t.Errorf("%s beside %q, for %s: want %v (%v)", c.wanted, c.other, c.login, c.want, err)
		}
	}
	for _, printed := range []string{"\n", "127.0.0.1 1 127.0.0.1 22\n", "10.0.0.9 1 10.0.0.9 22\n"} {
		if !parseLogin(printed).local {
			t.Errorf("%q passes no firewall", printed)
		}
	}
}

func TestWhichZoneCarriesALogin(t *testing.T) {
	l := parseLogin("10.1.2.3 1 10.0.0.9 22\n10.1.2.3 dev eth0\n")
	for answer, want := range map[string][]string{
		`a{sa{sas}} 0`: {"public"},
		`a{sa{sas}} 1 "work" 1 "interfaces" 2 "eth1" "eth0"`:                                        {"work"},
		`a{sa{sas}} 2 "work" 2 "interfaces" 1 "eth0" "sources" 0 "home" 1 "sources" 1 "10.0.0.0/8"`: {"home"},
		`a{sa{sas}} 1 "home" 1 "sources" 2 "ipset:admins" "192.0.2.1"`:                              {"home", "public"},
	} {
		got := slices.DeleteFunc([]string{"home", "public", "work"}, func(name string) bool { return !parseActiveZones(answer).mayCarry(name, "public", l) })
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", answer, got, want)
		}
	}
}

func TestAZoneFileAsPeopleSaveIt(t *testing.T) {
	files, err := parseElements("/usr/lib/z.xml:<zone><port port='1' protocol='tcp'/></zone>\n" +
		"/etc/z.xml:\uFEFF<?xml version='1.0' encoding='utf-8'?>\r\n/etc/z.xml:<zone><service name='ssh'/>\r\n" +
		"/etc/z.xml:<rule family='ipv4'><source address='10.0.0.0/8' invert='True'/><service name='ssh'/><log prefix='a drop'/><reject/></rule></zone>\n" +
		"/etc/ssh.xml:<service><port port='22' protocol='tcp'/></service>\n")
	rules := services(files).chainOf(zoneOf(files["z"])).rules
	if err != nil || len(rules) != 2 || rules[0].action != "reject" || !rules[0].vague || rules[1] != ruleFor("allow", "22") {
		t.Fatalf("got %+v (%v)", rules, err)
	}
}

func FuzzUfwFile(f *testing.F) {
	f.Add(emptyFile)
	f.Add(rulesMark + "\r\n\r\n" + tupleMark + " deny_log tcp 22 0.0.0.0/0 any 0.0.0.0/0 in comment=61\n-A ufw-user-input ! -s --syn -j DROP")
	f.Fuzz(func(t *testing.T, text string) {
		if got := ipv4.parse(text).text(); got != text {
			t.Fatalf("came back as %q", got)
		}
		wanted := ruleFor("allow", "22")
		if edited, ok := ipv4.with(ipv4.parse(text), wanted); ok && !slices.Contains(ipv4.parse(edited.text()).rules(), wanted) {
			t.Fatalf("the rule is not in %q", edited.text())
		}
	})
}

func FuzzFirewalldAnswers(f *testing.F) {
	f.Add("a{sa{sas}} 1 \"public\" 1 \"sources\" 1 \"::1\"\naas 1 2 \"80\" \"tcp\"\nas 1 \"ssh\"\nas 1 \"rule priority=\\\"-5\\\" drop\"\n")
	f.Add("/etc/z.xml:<zone><rule><accept/></rule></zone>\n")
	f.Fuzz(func(t *testing.T, text string) {
		files, _ := parseElements(text)
		wall := firewalld{name: "z", boot: zones{"z": zoneOf(files["z"])}}
		wall.setLive(text)
		for _, z := range []zone{wall.boot["z"], wall.live["z"]} {
			if got := wall.with(z, ruleFor("deny", "22")).actionFor(ruleFor("", "22")); got != "deny" {
				t.Fatalf("the rule became %q", got)
			}
		}
		_ = parseLogin(text).String()
	})
}
