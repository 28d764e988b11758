package pkg

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

var _ = []upgrader{apt{}, rpm{}, zypper{}, pacman{}, apk{}}

const planningUpgrade = "plan the upgrade"

// versionsIn reads a name and a version from each match of a pattern.
func versionsIn(pattern *regexp.Regexp, printed string) versions {
	all := versions{}
	for _, match := range pattern.FindAllStringSubmatch(printed, -1) {
		all[match[1]] = strings.TrimPrefix(match[2], "0:")
	}
	return all
}

func refuseSecurityOnly(s *session) error {
	return schemas.Failf(schemas.CodeUnsupported, "%s does not tell security updates from others; leave security_only unset, or this host out", s.name)
}

var (
	aptInstalls = regexp.MustCompile(`(?m)^Inst (\S+) (?:\[\S+\] )?\((\S+) `)
	aptUpgrades = regexp.MustCompile(`(?m)^Inst (\S+) \[\S+\] \((\S+) `)
	// aptSecures goes by the origins of the new version, as in Debian-Security:12/stable-security and Ubuntu:24.04/noble-security.
	aptSecures = regexp.MustCompile(`(?m)^Inst (\S+) \[\S+\] \((\S+) [^)\n]*-[Ss]ecurity\b`)
)

func (apt) outdated(ctx context.Context, s *session, securityOnly bool) (versions, error) {
	plan, err := simulate(ctx, s, planningUpgrade, " --with-new-pkgs upgrade")
	if securityOnly {
		return versionsIn(aptSecures, string(plan)), err
	}
	return versionsIn(aptUpgrades, string(plan)), err
}

func (apt) rehearse(ctx context.Context, s *session, wanted versions) (versions, []string, error) {
	plan, err := simulate(ctx, s, planningUpgrade, " install"+wanted.spell("="))
	return versionsIn(aptInstalls, string(plan)), captured(aptRemoves, plan), err
}

func (apt) upgradeScript(wanted versions) string {
	return aptChange + " --no-remove install" + wanted.spell("=")
}

var (
	nameAndVersion = regexp.MustCompile(`(?m)^comes (\S+) (\S+)$`)
	// dnfRow is a name, an architecture and a version. A long row is wrapped.
	dnfRow = regexp.MustCompile(`(?m)^ (\S+)\s+\w+\s+(\S+-\S+)\s`)
	// dnfComing is the rows of a transaction's table under a heading of what it installs.
	dnfComing = regexp.MustCompile(`(?m)^(?:Installing|Upgrading|Downgrading).*:\n(?: .*\n)+`)
)

func (rpm) outdated(ctx context.Context, s *session, securityOnly bool) (versions, error) {
	query := rpmProgram + ` -q repoquery --upgrades --latest-limit=1 --qf 'comes %{name} %{evr}\n'`
	if securityOnly {
		query += " --security"
	}
	printed, err := s.read(ctx, query)
	return versionsIn(nameAndVersion, printed), err
}

func (r rpm) rehearse(ctx context.Context, s *session, wanted versions) (versions, []string, error) {
	output, err := s.ask(ctx, r.upgradeScript(wanted)+" --assumeno --setopt=debuglevel=2 --setopt=color=never")
	table := string(output.Stdout)
	if err == nil && !strings.Contains(table, "Transaction Summary") { // To decline a transaction counts as a failure too.
		err = output.Err(planningUpgrade)
	}
	return versionsIn(dnfRow, strings.Join(dnfComing.FindAllString(table, -1), "")), parseRemovals(table), err
}

func (rpm) upgradeScript(wanted versions) string { return rpmProgram + " upgrade" + wanted.spell("-") }

func zypperVersions(all []solvable) versions {
	coming := versions{}
	for _, one := range all {
		if one.Type == "package" {
			coming[one.Name] = one.Version
		}
	}
	return coming
}

func (zypper) outdated(ctx context.Context, s *session, securityOnly bool) (versions, error) {
	command := "update"
	if securityOnly {
		command = "patch --category security --with-interactive" // Such as one that asks for a reboot.
	}
	plan, output, err := askZypper(ctx, s, "--no-refresh "+command+" --dry-run")
	if err == nil {
		err = output.Err(planningUpgrade)
	}
	return zypperVersions(plan.Upgraded), err
}

func (zypper) rehearse(ctx context.Context, s *session, wanted versions) (versions, []string, error) {
	plan, output, err := askZypper(ctx, s, "--no-refresh install --dry-run"+wanted.spell("="))
	if err == nil {
		err = output.Err(planningUpgrade)
	}
	coming := zypperVersions(slices.Concat(plan.Upgraded, plan.Added))
	return coming, lists.Without(lists.Keys(zypperVersions(plan.Removed)), lists.Keys(coming)), err
}

func (zypper) upgradeScript(wanted versions) string {
	return "zypp --no-refresh install" + wanted.spell("=")
}

const pacmanPrint = ` --print --print-format 'comes %n %v'`

func (pacman) outdated(ctx context.Context, s *session, securityOnly bool) (versions, error) {
	if securityOnly {
		return nil, refuseSecurityOnly(s)
	}
	printed, err := s.read(ctx, `"$program" -Qu --color never | awk 'NF == 4 { print "comes", $1, $4 }'`) // A fifth word says that it is ignored.
	return versionsIn(nameAndVersion, printed), err
}

// rehearse cannot see conflicts. pacman stops at one, before it changes anything.
func (p pacman) rehearse(ctx context.Context, s *session, wanted versions) (versions, []string, error) {
	printed, err := jobs.Must(ctx, s.ask, planningUpgrade, p.upgradeScript(wanted)+pacmanPrint)
	return versionsIn(nameAndVersion, printed), nil, err
}

func (pacman) upgradeScript(wanted versions) string {
	return `"$program" -S --noconfirm --color never --noprogressbar` + wanted.spell("=")
}

var (
	apkUpgrades = regexp.MustCompile(`(?m)^\( *\d+/\d+\) Upgrading (\S+) \(\S+ -> (\S+)\)`)
	apkInstalls = regexp.MustCompile(`(?m)^\( *\d+/\d+\) (?:Upgrading|Downgrading|Installing) (\S+) \((?:\S+ -> )?(\S+)\)`)
)

func (a apk) outdated(ctx context.Context, s *session, securityOnly bool) (versions, error) {
	if securityOnly {
		return nil, refuseSecurityOnly(s)
	}
	printed, err := jobs.Must(ctx, s.ask, planningUpgrade, a.upgradeScript(nil)+" --simulate")
	return versionsIn(apkUpgrades, printed), err
}

func (a apk) rehearse(ctx context.Context, s *session, wanted versions) (versions, []string, error) {
	printed, err := jobs.Must(ctx, s.ask, planningUpgrade, a.upgradeScript(wanted)+" --simulate")
	return versionsIn(apkInstalls, printed), captured(apkPurges, []byte(printed)), err
}

// upgradeScript cannot name versions without pinning them. The rehearsal has shown which come.
func (apk) upgradeScript(wanted versions) string {
	return `"$program" upgrade --no-self-upgrade` + words(lists.Keys(wanted))
}
