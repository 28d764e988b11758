package pkg

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

type pacman struct{}

const (
	pacmanConf  = "/etc/pacman.conf"
	pacmanIndex = "/var/lib/pacman/sync"
	// pacmanList is a query that may find nothing, which pacman calls a failure, without a word.
	pacmanList = `listed=$("$program" -Qq"$only" 2>&1) || [ -z "$listed" ] || { printf '%s\n' "$listed" >&2; exit 1; }
printf '%s\n' "$listed" | sed '/ /d'`
)

var (
	pacmanManager = manager{
		driver:         pacman{},
		locate:         `program=pacman; [ -d /var/lib/pacman/local ] && command -v pacman >/dev/null`,
		staleScript:    staleScript(pacmanIndex, "*.db", pacmanConf+" /etc/pacman.d/mirrorlist"),
		refreshScript:  refreshScript(pacmanIndex, `"$program" -Syy --noconfirm`),
		listAll:        "only=; " + pacmanList,
		listManual:     "only=e; " + pacmanList,
		uninstall:      `"$program" -R --noconfirm --noprogressbar %s`,
		purge:          `"$program" -R --nosave --noconfirm --noprogressbar %s`,
		recommends:     noRecommends,
		format:         pacmanFile,
		markWanted:     `"$program" -D --asexplicit %s`,
		markDependency: `"$program" -D --asdeps %s`,
		busy:           regexp.MustCompile(`unable to lock database\)\s+(error: )?could not lock database: File exists|failed to synchronize all databases \(unable to lock`),
		missed:         regexp.MustCompile(`target not found|failed retrieving file|unable to satisfy dependency|could not find database`),
	}
	pacmanConflict = regexp.MustCompile(`unresolvable package conflicts`)
	// These are lines that our own formats and scripts print.
	pacmanAdds    = regexp.MustCompile(`(?m)^adds (\S+)$`)
	pacmanRemoves = regexp.MustCompile(`(?m)^removes (\S+)$`)
	pacmanGroups  = regexp.MustCompile(`(?m)^group (\S+)$`)
)

// installedScript prints the name, version, provides and reason of each package that may be meant.
func (pacman) installedScript(names []string) string {
	return `cd /var/lib/pacman/local || exit; set -- */desc; [ -e "$1" ] || exit 0
awk` + jobs.Script(" -v names=%s", strings.Join(names, " ")) + ` '
function flush(  i, row) {
	row = f["%NAME%"] "|" f["%VERSION%"] "|" f["%PROVIDES%"] "|" f["%REASON%"]
	for (i in wanted) if (index(row, wanted[i])) { print row; break }
	split("", f)
}
BEGIN { split(names, wanted, " ") }
FNR == 1 { flush() }
/^%[A-Z0-9]+%$/ { field = $0; next }
/./ { f[field] = f[field] (f[field] == "" ? "" : " ") $0 }
END { flush() }' "$@"`
}

func (pacman) parseInstalled(listing string) (entries []entry) {
	for _, row := range texts.Rows(listing, "|", 4) {
		entries = append(entries, entry{names: row[:1], version: row[1], provides: unversioned(row[2]), dependency: row[3] == "1"})
	}
	return entries
}

// offers has the version of the first repository as the candidate, even if a later one has a newer.
func (pacman) offers(ctx context.Context, s *session, patterns []string) (map[string]kinds.PkgOffer, error) {
	listing, err := s.read(ctx, `all=$("$program" -Sl --color never) || exit
printf '%s\n' "$all" | awk`+jobs.Script(" -v names=%s", strings.Join(lists.Map(patterns, anchored), "|"))+` '$2 ~ names { print $2 "|" $3 }'`)
	offers := map[string]kinds.PkgOffer{}
	for _, row := range texts.Rows(listing, "|", 2) {
		if _, listed := offers[row[0]]; !listed {
			offers[row[0]] = kinds.PkgOffer{Candidate: row[1]}
		}
		addOffer(offers, row[0], row[1])
	}
	return offers, err
}

// pacmanAbortScript makes hooks that print what a transaction would remove, and then abort it. pacman has no
// other way to tell: --print passes over conflicts, and without --ask it stops at the first.
const pacmanAbortScript = `hooks=$(mktemp -d) || exit; trap 'rm -rf "$hooks"' EXIT
hook() { printf '%s\n' '[Trigger]' 'Type = Package' 'Target = *' "$@" 'When = PreTransaction' AbortOnFail NeedsTargets; }
hook 'Operation = Remove' '[Action]' "Exec = /usr/bin/sed 's/^/removes /'" >"$hooks/0-0.hook" &&
	hook 'Operation = Remove' 'Operation = Install' 'Operation = Upgrade' '[Action]' 'Exec = /usr/bin/false' >"$hooks/0-1.hook" || exit
`

// add first lets pacman refuse any conflict, as it does unless --ask 4 agrees to the removals.
func (pacman) add(ctx context.Context, s *session, targets []target, permit permit) (jobs.Output, error) {
	operation := "-S"
	if s.file != "" {
		operation = "-U"
	}
	install := `"$program" ` + operation + ` --noconfirm --color never --noprogressbar` + words(lists.Map(targets, target.withVersion))
	plan, err := s.ask(ctx, install+` --print --print-format 'adds %n' && "$program" -Sg | sed 's/^/group /'`)
	if err != nil || plan.ExitCode != 0 {
		return plan, err
	}
	coming := captured(pacmanAdds, plan.Stdout)
	for _, name := range lists.Without(namesOf(targets), coming) {
		if slices.Contains(captured(pacmanGroups, plan.Stdout), name) {
			return plan, schemas.Failf(schemas.CodeInvalid, "%s is a group of packages, and no package; name its members", name)
		}
	}
	if err := refusePartialUpgrade(ctx, s, lists.Without(coming, namesOf(targets)), coming); err != nil {
		return plan, err
	}
	output, err := s.transact(ctx, install)
	if err != nil || !failedWith(output, pacmanConflict) {
		return output, err
	}
	output, err = s.transact(ctx, pacmanAbortScript+install+` --ask 4 --hookdir "$hooks"`)
	going := captured(pacmanRemoves, output.Stdout)
	if err != nil || len(going) == 0 {
		return output, err
	}
	if err := permit(going); err != nil {
		return output, err
	}
	return s.transact(ctx, install+" --ask 4")
}

// refusePartialUpgrade fails if a dependency would be upgraded while other packages stay behind. On Arch that can break those.
func refusePartialUpgrade(ctx context.Context, s *session, dependencies, coming []string) error {
	if len(dependencies) == 0 {
		return nil
	}
	listed, err := s.read(ctx, "only=u; "+pacmanList)
	outdated := strings.Fields(listed)
	upgraded := lists.Filter(dependencies, func(name string) bool { return slices.Contains(outdated, name) })
	if err != nil || len(upgraded) == 0 || len(lists.Without(outdated, coming)) == 0 {
		return err
	}
	return schemas.Failf(schemas.CodeRejected,
		"pacman would upgrade %s and leave other packages outdated, which can break them; first upgrade the whole system, with pacman -Syu", list(upgraded))
}

func (pacman) sideEffects(ctx context.Context, s *session, names []string) (sideEffects, error) {
	removed, err := jobs.Must(ctx, s.ask, "remove "+list(names), `"$program" -R --cascade --print --print-format 'removes %n'`+words(names))
	return sideEffects{removed: others(captured(pacmanRemoves, []byte(removed)), names)}, err
}
