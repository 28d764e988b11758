package pkg

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// rpm is dnf or yum 3, which lacks repoquery and whose install never downgrades.
type rpm struct{ name kinds.PkgManager }

const rpmProgram = `without_waiting "$program" -y --setopt=exit_on_lock=True`

//go:embed dnf5.sh
var withoutWaiting string

var (
	rpmBusy       = regexp.MustCompile(`already locked by|can't create transaction lock.*temporarily|Could not run transaction.*lock|holding the yum lock|Existing lock|Failed to obtain rpm transaction lock|Waiting for a lock on the system`)
	rpmMissed     = regexp.MustCompile(`No match for argument|No package .* available|nothing provides|Error downloading packages|Failed to download packages`)
	rpmArch       = regexp.MustCompile(`\.(noarch|x86_64|i[3-6]86|aarch64|armv7hl|ppc64(le)?|s390x|riscv64)$`)
	rpmConflict   = regexp.MustCompile(`--allowerasing`)
	rpmComing     = regexp.MustCompile(`^(Installing|Upgrading|Updating|Downgrading)`)
	rpmNeededBy   = regexp.MustCompile(`(?m)is needed by \(installed\) (\S+)-[^-\s]+-[^-\s]+$`)
	rpmDependency = regexp.MustCompile(`(?mi)^(\S+) (?:weak.)?dependency$`)
	// yumRow is name.arch, version and repository. A long row is wrapped.
	yumRow = regexp.MustCompile(`(?m)^(\S+)\.(\w+)\s+(\S+-\S+)\s+\S+`)
)

// rpmListAll leaves out gpg-pubkey, which is how rpm keeps the keys that it trusts.
const rpmListAll = `all=$(rpm -qa --qf '%{NAME}\n') || exit
printf '%s\n' "$all" | sed /^gpg-pubkey$/d`

const dnfListManual = `"$program" -q --disablerepo='*' repoquery --userinstalled --qf '%{name}\n'`

// rpmManager has no test for a stale index: both fetch that of a repository that is new or has expired.
func rpmManager(name kinds.PkgManager, listManual string) manager {
	const mark = rpmProgram + " mark "
	locate := "program=" + string(name) + `; command -v rpm >/dev/null && command -v "$program" >/dev/null`
	if name == kinds.Yum { // Since Red Hat 8 it is another name of dnf.
		locate += ` && { [ ! "$(command -v yum)" -ef "$(command -v dnf)" ] || program=dnf; }`
	}
	// What the packages depended on stays, since another resource may have found it there.
	const uninstall = rpmProgram + " --setopt=clean_requirements_on_remove=False remove %[1]s"
	recommends := map[bool]string{true: " --setopt=install_weak_deps=True", false: " --setopt=install_weak_deps=False"}
	if name == kinds.Yum {
		recommends = noRecommends
	}
	return manager{
		driver:        rpm{name},
		locate:        locate,
		environment:   withoutWaiting,
		refreshScript: rpmProgram + " clean expire-cache",
		listAll:       rpmListAll,
		listManual:    listManual,
		uninstall:     uninstall,
		purge:         rpmPurge(uninstall),
		recommends:    recommends,
		format:        rpmFile,
		// The words of dnf 4 come first, and then those of dnf 5.
		markWanted:     mark + "install %[1]s || " + mark + "user %[1]s",
		markDependency: mark + "remove %[1]s || " + mark + "dependency %[1]s",
		busy:           rpmBusy, missed: rpmMissed,
	}
}

// rpmPurge follows a removal by deleting the copies that rpm keeps of configuration files. It spares those of a file that another package still has.
func rpmPurge(uninstall string) string {
	return `configuration=$(rpm -qc %[1]s) && ` + uninstall + ` || exit
printf '%%s\n' "$configuration" | while IFS= read -r file; do
	case $file in /*) [ -e "$file" ] || rm -f "$file.rpmsave" "$file.rpmnew" || exit ;; esac
done`
}

func cutArch(name string) (bare, dotArch string) {
	dotArch = rpmArch.FindString(name)
	return strings.TrimSuffix(name, dotArch), dotArch
}

// installedScript cannot go by the exit code, which also counts the names that are not installed.
func (rpm) installedScript(names []string) string {
	return `all=$(rpm -q --qf '%{NAME}|%{ARCH}|%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}|[%{PROVIDENAME} ]\n' --whatprovides` +
		words(lists.Map(names, func(name string) string { bare, _ := cutArch(name); return bare })) + ` 2>&1) ||
	case $all in *'error: '*) false ;; *'no package provides'*) ;; *) false ;; esac || { printf '%s\n' "$all" >&2; exit 1; }
printf '%s\n' "$all"`
}

func (rpm) parseInstalled(listing string) (entries []entry) {
	for _, row := range texts.Rows(listing, "|", 4) {
		entries = append(entries, entry{
			names: []string{row[0], row[0] + "." + row[1]}, version: strings.TrimPrefix(row[2], "0:"), provides: strings.Fields(row[3]),
		})
	}
	return entries
}

func (r rpm) offers(ctx context.Context, s *session, patterns []string) (map[string]kinds.PkgOffer, error) {
	query := ` -q repoquery --qf '%{name}.%{arch} %{evr} %{repoid}\n'`
	if r.name == kinds.Yum {
		query = " -q --showduplicates list all" // What is available leaves out the installed version.
	}
	output, err := s.ask(ctx, rpmProgram+query+words(patterns))
	if err != nil || bytes.Contains(output.Stderr, []byte("No matching")) {
		return nil, err
	}
	offers := map[string]kinds.PkgOffer{}
	for _, row := range yumRow.FindAllStringSubmatch(string(output.Stdout), -1) {
		name, arch, version := row[1], row[2], strings.TrimPrefix(row[3], "0:")
		if arch == "src" {
			continue
		}
		addOffer(offers, name, version)
		if slices.Contains(patterns, name+"."+arch) {
			addOffer(offers, name+"."+arch, version)
		}
	}
	return offers, output.Err("read the package index")
}

// add first has the transaction planned and downloaded, since nothing keeps dnf from removing a package that a new one obsoletes.
func (r rpm) add(ctx context.Context, s *session, targets []target, permit permit) (jobs.Output, error) {
	const rehearse = " --downloadonly --setopt=debuglevel=2 --setopt=color=never"
	options := s.installOptions
	plan, err := s.ask(ctx, r.installScript(targets, options+rehearse))
	if err == nil && failedWith(plan, rpmConflict) {
		options += " --allowerasing --setopt=clean_requirements_on_remove=False"
		plan, err = s.ask(ctx, r.installScript(targets, options+rehearse))
	}
	if err == nil && plan.ExitCode == 0 {
		err = permit(parseRemovals(string(plan.Stdout)))
	}
	if err != nil || plan.ExitCode != 0 {
		return plan, err
	}
	return s.transact(ctx, r.installScript(targets, options))
}

// parseRemovals reads the table of a transaction. A package of which another version comes, such as a kernel, is not removed.
func parseRemovals(table string) []string {
	var going, coming []string
	heading := ""
	for line := range strings.Lines(table) {
		switch fields := strings.Fields(line); {
		case len(fields) == 0:
		case line[0] != ' ':
			heading = fields[0]
		case fields[0] == "replacing" && len(fields) > 1:
			name, _ := cutArch(fields[1])
			going = append(going, name)
		case line[1] == ' ': // The rest of a long row.
		case strings.HasPrefix(heading, "Removing"):
			going = append(going, fields[0])
		case rpmComing.MatchString(heading):
			coming = append(coming, fields[0])
		}
	}
	return lists.Without(going, coming)
}

func (r rpm) installScript(targets []target, options string) string {
	var all, down []string
	for _, t := range targets {
		spelt := cmp.Or(t.file, t.name)
		if bare, dotArch := cutArch(t.name); t.file == "" && t.version != "" {
			version := t.version
			if r.name == kinds.Yum { // It takes an epoch only together with an architecture.
				version = version[strings.Index(version, ":")+1:]
			}
			spelt = bare + "-" + version + dotArch
		}
		if all = append(all, spelt); t.replaces() && r.name.Versions().Compare(t.version, t.from.Version) < 0 {
			down = append(down, spelt)
		}
	}
	// dnf 5 takes the options of a command only after it.
	install := rpmProgram + " install" + options + words(all)
	if r.name != kinds.Yum {
		return install
	}
	install += " --setopt=skip_missing_names_on_install=False"
	if len(down) == 0 {
		return install
	}
	// A downgrade passes over a kernel, of which several versions can be installed.
	return rpmProgram + " downgrade" + options + words(down) + " && " + install
}

func (rpm) sideEffects(ctx context.Context, s *session, names []string) (sideEffects, error) {
	output, err := s.ask(ctx, "rpm -e --test --allmatches"+words(names))
	if users := others(captured(rpmNeededBy, output.Stderr), names); err != nil || len(users) > 0 {
		return sideEffects{removed: users}, err
	}
	return sideEffects{}, output.Err("remove " + list(names))
}

// noteReasons finds the packages that came as dependencies. Only dnf's own history has that, and so yum 3 knows of none.
func noteReasons(ctx context.Context, s *session, state kinds.PkgState) error {
	if len(state.Found) == 0 {
		return nil
	}
	reasons, err := jobs.Must(ctx, s.ask, "read the package database", `command -v dnf >/dev/null || exit 0
dnf -q --disablerepo='*' repoquery --installed --qf '%{name} %{reason}\n%{name}.%{arch} %{reason}\n'`+
		words(lists.Map(lists.Keys(state.Found), state.Package)))
	dependencies := captured(rpmDependency, []byte(reasons))
	for name, found := range state.Found {
		found.Dependency = slices.Contains(dependencies, state.Package(name))
		state.Found[name] = found
	}
	return err
}
