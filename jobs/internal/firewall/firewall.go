// Package firewall manages the rules of ufw and firewalld.
//
// An open connection outlives the rule that let it in, so trying a change says nothing of the next login. Instead the
// rules of both are read into one form, in which a change is judged before it is made.
package firewall

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Rule runs a kinds.FirewallRule.
var Rule = jobs.Convergent(observe, converge)

// firewall is ufw or one zone of firewalld, as a job found it.
type firewall interface {
	judge(wanted rule) kinds.FirewallRuleState
	plan(wanted rule) (change, error)
}

// change is what it takes to give a firewall a rule, or to remove one.
type change struct {
	edits []edit
	apply func(context.Context, jobs.Host) error
}

// edit is what a change does to one chain.
type edit struct {
	before, after chain
	// carries is false only for a login that certainly does not go through the chain.
	carries func(login) bool
}

// status is how far a firewall has come. Of two, the host's is the one that has come further.
type status int

const (
	missing status = iota
	installed
	startsAtBoot
	running
)

// surveyScript prints sections, each after a NUL and its name. It asks nothing of firewalld, which that might start.
const surveyScript = `section() { printf '\000%s\n' "$1"; }
if command -v ufw >/dev/null && [ -d /etc/ufw ]; then
	section ufw; cat /etc/default/ufw /etc/ufw/ufw.conf 2>/dev/null
	section iptables; iptables -w -S ufw-user-input 2>/dev/null
	section ip6tables; ip6tables -w -S ufw6-user-input 2>/dev/null
fi
if command -v firewall-cmd >/dev/null; then
	section firewalld; cat /etc/firewalld/firewalld.conf 2>/dev/null; echo
	if [ -d /run/systemd/system ]; then systemctl show -p ActiveState -p UnitFileState firewalld.service || exit
	elif firewall-cmd --state >/dev/null 2>&1; then echo ActiveState=active; fi
fi
:`

func parseSections(printed string) map[string]string {
	sections := map[string]string{}
	for section := range strings.SplitSeq(printed, "\x00") {
		name, text, _ := strings.Cut(section, "\n")
		sections[name] = text
	}
	return sections
}

// setting is the last value that lines of the form NAME=VALUE give a name.
func setting(text, name string) (value string) {
	for line := range strings.Lines(text) {
		if key, rest, is := strings.Cut(line, "="); is && strings.TrimSpace(key) == name {
			rest, _, _ = strings.Cut(rest, "#")
			value = strings.Trim(rest, "\"' \t\r\n")
		}
	}
	return value
}

// find returns nil if the host has no firewall that the spec could mean.
func find(ctx context.Context, host jobs.Host, spec kinds.FirewallRule) (firewall, status, error) {
	printed, err := jobs.Must(ctx, host.Query, "look for a firewall", surveyScript)
	if err != nil {
		return nil, missing, err
	}
	survey := parseSections(printed)
	ofUfw, ofFirewalld := ufwStatus(survey), firewalldStatus(survey)
	if spec.Manager == kinds.Ufw {
		ofFirewalld = missing
	} else if spec.Manager == kinds.Firewalld || spec.Zone != "" {
		ofUfw = missing
	}
	if max(ofUfw, ofFirewalld) == missing {
		return nil, missing, nil
	}
	if err := jobs.RequireRoot(ctx, host, "read the firewall's rules"); err != nil {
		return nil, missing, err
	}
	switch {
	case ofUfw > ofFirewalld:
		found, err := readUfw(ctx, host, survey)
		return found, ofUfw, err
	case ofFirewalld > ofUfw:
		found, err := readFirewalld(ctx, host, survey, string(spec.Zone))
		return found, ofFirewalld, err
	}
	return nil, missing, schemas.Failf(schemas.CodeHost, `the host has both ufw and firewalld; set manager to "ufw" or "firewalld"`)
}

// wantedRule has the action that the spec asks for, given what was found.
func wantedRule(spec kinds.FirewallRule, found kinds.FirewallRuleState) rule {
	wanted := ruleOf(spec)
	wanted.action = cmp.Or(spec.Action, found.Action, kinds.FirewallAllow)
	if spec.Ensure == schemas.Absent {
		wanted.action = ""
	}
	return wanted
}

func observe(ctx context.Context, job jobs.Job, spec kinds.FirewallRule) (kinds.FirewallRuleState, error) {
	wall, status, err := find(ctx, job, spec)
	if err != nil || wall == nil {
		return kinds.FirewallRuleState{}, err
	}
	found := wall.judge(ruleOf(spec))
	if !spec.Undo || status < startsAtBoot || len(spec.Drift(found)) == 0 {
		return found, nil
	}
	wanted := wantedRule(spec, found)
	planned, err := wall.plan(wanted)
	if err == nil {
		found.CutsOff, err = cutsOff(ctx, job, planned, wanted)
	}
	return found, err
}

func converge(ctx context.Context, job jobs.Job, spec kinds.FirewallRule, found kinds.FirewallRuleState) error {
	wall, status, err := find(ctx, job, spec)
	switch {
	case err != nil:
		return err
	case wall == nil && spec.Zone != "":
		return schemas.Failf(schemas.CodeUnsupported, "the host has no firewalld, and only that has zones; install it, or leave zone unset")
	case wall == nil:
		return schemas.Failf(schemas.CodeUnsupported, "the host has no %s; install it with a system_pkg that this resource depends on",
			cmp.Or(spec.Manager, "ufw or firewalld"))
	}
	wanted := wantedRule(spec, found)
	planned, err := wall.plan(wanted)
	if err != nil {
		return err
	}
	// An undo only brings back what a firewall that is off had before.
	if !spec.Undo || status >= startsAtBoot {
		victim, err := cutsOff(ctx, job, planned, wanted)
		if err != nil {
			return err
		} else if victim != "" {
			return schemas.Failf(schemas.CodeRejected, "would shut out %s, so nothing was changed; "+
				"allow that with a narrower system_firewall_rule, and make this one depend on it", victim)
		}
	}
	return planned.apply(ctx, job)
}

// cutsOff describes the login that a change would shut out, and is empty if there is none.
func cutsOff(ctx context.Context, host jobs.Host, planned change, wanted rule) (string, error) {
	l, err := findLogin(ctx, host)
	if err != nil || l.local || !slices.ContainsFunc(planned.edits, func(e edit) bool { return e.endangers(l, wanted) }) {
		return "", err
	}
	return l.String(), nil
}

// endangers is true too where the login was not certain to get in before, if the change works against it.
func (e edit) endangers(l login, wanted rule) bool {
	if !e.carries(l) || e.after.admits(l) {
		return false
	}
	against := !wanted.passes()
	if wanted.action == "" {
		against = slices.ContainsFunc(e.before.rules, func(r rule) bool { return r.sameTraffic(wanted) && r.passes() })
	}
	concerned, _ := wanted.matches(l)
	return e.before.admits(l) || concerned && against
}
