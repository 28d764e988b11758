package pkg

import (
	"context"
	"encoding/xml"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// zypper shares with dnf the database of rpm, and the format of its repositories.
type zypper struct{ rpm }

// zypperMarks lists the packages that came as dependencies. No command of zypper changes that alone.
const zypperMarks = "/var/lib/zypp/AutoInstalled"

const zypperUninstall = "zypp remove --no-clean-deps --name %[1]s"

var (
	zypperManager = manager{
		driver: zypper{rpm{kinds.Zypper}},
		locate: `program=zypper; command -v rpm >/dev/null && command -v zypper >/dev/null`,
		// The exit codes from 100 to 103 only tell of patches and restarts that are due.
		environment: `export ZYPP_LOCK_TIMEOUT=0
zypp() { "$program" --non-interactive "$@"; set -- $?; case $1 in 10[0-3]) ;; *) return "$1" ;; esac; }`,
		refreshScript:  "zypp refresh",
		listAll:        rpmListAll,
		listManual:     "set -f; all=$(" + rpmListAll + ") || exit\n" + `printf '%s\n' $all | awk 'BEGIN { while ((getline line <"` + zypperMarks + `") > 0) auto[line] } !($0 in auto)'`,
		uninstall:      zypperUninstall,
		purge:          rpmPurge(zypperUninstall),
		recommends:     map[bool]string{true: " --recommends", false: " --no-recommends"},
		format:         rpmFile,
		markWanted:     `kept=$(printf '%%s\n' %s | grep -vxF -f - ` + zypperMarks + `); printf '%%s\n' "$kept" >` + zypperMarks,
		markDependency: `printf '%%s\n' %s >>` + zypperMarks,
		busy:           regexp.MustCompile(`System management is locked`),
		missed:         regexp.MustCompile(`No provider of|not found in package names|nothing provides|not found on medium`),
	}
	zypperConflict = regexp.MustCompile(`deinstallation of`)
)

func (z zypper) installedScript(names []string) string {
	return z.rpm.installedScript(names) + "\n[ ! -r " + zypperMarks + " ] || sed 's/^/auto /' " + zypperMarks
}

func (z zypper) parseInstalled(listing string) []entry {
	entries := z.rpm.parseInstalled(listing)
	for i, e := range entries {
		entries[i].dependency = strings.Contains(listing, "\nauto "+e.names[0]+"\n")
	}
	return entries
}

// zypperAnswer is what zypper prints with --xmlout.
type zypperAnswer struct {
	Found    []solvable `xml:"search-result>solvable-list>solvable"`
	Removed  []solvable `xml:"install-summary>to-remove>solvable"`
	Added    []solvable `xml:"install-summary>to-install>solvable"`
	Upgraded []solvable `xml:"install-summary>to-upgrade>solvable"`
	Messages []string   `xml:"message"`
	Problems []string   `xml:"prompt>description"`
}

type solvable struct {
	Type       string `xml:"type,attr"`
	Name       string `xml:"name,attr"`
	Version    string `xml:"edition,attr"`
	Arch       string `xml:"arch,attr"`
	Repository string `xml:"repository,attr"`
}

// askZypper returns an Output with the words of the answer, in place of its XML.
func askZypper(ctx context.Context, s *session, arguments string) (answer zypperAnswer, output jobs.Output, err error) {
	if output, err = s.ask(ctx, "zypp --xmlout "+arguments); err != nil {
		return answer, output, err
	}
	if err := xml.Unmarshal(output.Stdout, &answer); err != nil && output.ExitCode == 0 {
		return answer, output, schemas.Failf(schemas.CodeUnsupported, "cannot understand what zypper prints: %v", err).WithDetail(output.Tail())
	} else if err == nil {
		output.Stdout = []byte(strings.Join(slices.Concat(answer.Messages, answer.Problems), "\n"))
	}
	return answer, output, nil
}

func (zypper) offers(ctx context.Context, s *session, patterns []string) (map[string]kinds.PkgOffer, error) {
	const noMatch = 104
	answer, output, err := askZypper(ctx, s, "search --details --case-sensitive --type package"+words(lists.Map(patterns, func(pattern string) string {
		bare, _ := cutArch(pattern)
		return "/" + anchored(bare) + "/"
	})))
	if err != nil || output.ExitCode == noMatch {
		return nil, err
	}
	offers := map[string]kinds.PkgOffer{}
	for _, found := range answer.Found {
		if found.Repository == "(System Packages)" {
			continue
		}
		addOffer(offers, found.Name, found.Version)
		if withArch := found.Name + "." + found.Arch; slices.Contains(patterns, withArch) {
			addOffer(offers, withArch, found.Version)
		}
	}
	return offers, output.Err("read the package index")
}

// add rehearses, since zypper removes a package that a new one obsoletes. The install then keeps to the index that the rehearsal saw.
func (zypper) add(ctx context.Context, s *session, targets []target, permit permit) (jobs.Output, error) {
	install, wanted := "install"+s.installOptions, words(lists.Map(targets, target.withVersion))
	if slices.ContainsFunc(targets, target.pinned) {
		install += " --oldpackage"
	}
	plan, output, err := askZypper(ctx, s, install+" --dry-run"+wanted)
	if err == nil && failedWith(output, zypperConflict) {
		install += " --force-resolution"
		plan, output, err = askZypper(ctx, s, install+" --dry-run"+wanted)
	}
	if err != nil || output.ExitCode != 0 {
		return output, err
	}
	name := func(s solvable) string { return s.Name }
	if err := permit(lists.Without(lists.Map(plan.Removed, name), lists.Map(plan.Added, name))); err != nil {
		return output, err
	}
	return s.transact(ctx, "zypp --no-refresh "+install+wanted)
}

// importScript stands in for --gpg-auto-import-keys, which would trust whatever key the repository itself offers.
func (zypper) importScript(file string) string { return jobs.Script("rpm --import %s", file) }

func (zypper) trialScript(name string) string {
	return jobs.Script("zypp refresh --force --repo %s", name)
}
