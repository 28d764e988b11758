package pkg

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

type apk struct{}

const apkCache = "/var/cache/apk"

var (
	apkManager = manager{
		driver: apk{},
		locate: `program=apk; [ -e /etc/apk/world ] && command -v apk >/dev/null`,
		// After four hours apk itself would refresh the index, but only between our rehearsal and the install.
		staleScript:    staleScript(apkCache, "APKINDEX*", "/etc/apk/repositories /etc/apk/repositories.d") + "\nfind " + apkCache + " -prune -mmin +230 2>/dev/null; :",
		refreshScript:  refreshScript(apkCache, `"$program" update --force-refresh`),
		listAll:        `"$program" info`,
		listManual:     `sed -e '/^!/d' -e 's/[<>=~@].*//' /etc/apk/world`,
		uninstall:      `"$program" del %s`,
		purge:          `"$program" del --purge %s`,
		recommends:     noRecommends,
		format:         apkFile,
		markWanted:     `"$program" add %s`,
		markDependency: `"$program" del %s`, // What another package needs only leaves the world file.
		unpin:          `"$program" add %s`,
		busy:           regexp.MustCompile(`Unable to lock database: .*(temporar|try again)`),
		missed:         regexp.MustCompile(`unable to select packages|unsatisfiable constraints|try 'apk update'`),
	}
	apkRow = regexp.MustCompile(`(?m)^(\S+?)-(\d[^\s-]*(?:-r\d+)?)$`)
	// apkPurges has a package that a transaction removes, and apkClash one that keeps it from being planned.
	apkPurges = regexp.MustCompile(`(?m)^\( *\d+/\d+\) Purging (\S+)`)
	apkClash  = regexp.MustCompile(`(?m)^  (\S+?)-\d[^\s-]*(?:-r\d+)?:$`)
)

// installedScript prints the name, version, provides and faults of each package that may be meant, and whether the world file lacks it.
func (apk) installedScript(names []string) string {
	return `db=/lib/apk/db/installed; [ -e "$db" ] || db=/usr$db
awk` + jobs.Script(" -v names=%s", strings.Join(names, " ")) + ` '
function asked(list,  i, all) {
	split(list, all, " ")
	for (i in all) { sub(/=.*/, "", all[i]); if (all[i] in world) return 1 }
}
function flush(  i, row) {
	row = f["P"] "|" f["V"] "|" f["p"] "|" f["f"]
	for (i in wanted) if (index(row, wanted[i])) { print row "|" (asked(f["P"] " " f["p"]) ? "" : "auto"); break }
	split("", f)
}
BEGIN {
	split(names, wanted, " ")
	while ((getline line <"/etc/apk/world") > 0) { sub(/[<>=~@].*/, "", line); world[line] = 1 }
}
/^[PVpf]:/ { f[substr($0, 1, 1)] = substr($0, 3) }
/^$/ { flush() }
END { flush() }' "$db"`
}

func (apk) parseInstalled(listing string) (entries []entry) {
	for _, row := range texts.Rows(listing, "|", 5) {
		entries = append(entries, entry{
			names: row[:1], version: row[1], broken: strings.ContainsAny(row[3], "fs"), // Its files or its scripts failed.
			provides:   unversioned(row[2]),
			dependency: row[4] != "",
		})
	}
	return entries
}

func (apk) offers(ctx context.Context, s *session, patterns []string) (map[string]kinds.PkgOffer, error) {
	// Version 2 sees wildcards only in a pattern that has a star.
	output, err := s.ask(ctx, `"$program" search --all --exact`+words(lists.Map(patterns, strings.NewReplacer("?", "*").Replace)))
	if err == nil && len(output.Stderr) > 0 { // Version 3 fails without a word if nothing matches.
		err = output.Err("read the package index")
	}
	offers := map[string]kinds.PkgOffer{}
	for _, row := range apkRow.FindAllStringSubmatch(string(output.Stdout), -1) {
		addOffer(offers, row[1], row[2])
	}
	return offers, err
}

// add has to forbid the packages that are in the way, since apk removes none that somebody asked for, or that such a one needs.
func (a apk) add(ctx context.Context, s *session, targets []target, permit permit) (jobs.Output, error) {
	add := `"$program" add` + words(lists.Map(targets, target.withVersion))
	plan, err := s.ask(ctx, add+" --simulate")
	if err != nil {
		return plan, err
	}
	if failedWith(plan, s.missed) {
		inTheWay, err := a.inTheWay(ctx, s, others(captured(apkClash, slices.Concat(plan.Stderr, plan.Stdout)), namesOf(targets)))
		if err != nil || len(inTheWay) == 0 {
			return plan, err
		}
		add += words(lists.Map(inTheWay, func(name string) string { return "!" + name }))
		refusal := plan
		if plan, err = s.ask(ctx, add+" --simulate"); err != nil || plan.ExitCode != 0 {
			return refusal, err
		}
		add += " && " + onNames(s.uninstall, inTheWay) // This takes the bans out of the world file again.
	}
	if err := permit(captured(apkPurges, plan.Stdout)); err != nil {
		return plan, err
	}
	// add leaves a broken package as it is, and fails on its account.
	if broken := slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return !t.from.Broken }); len(broken) > 0 {
		add = `"$program" fix` + words(namesOf(broken)) + "\n" + add
	}
	return s.transact(ctx, add)
}

// inTheWay lists those of the clashing packages that are installed, and the ones that need them.
func (a apk) inTheWay(ctx context.Context, s *session, clashing []string) ([]string, error) {
	if len(clashing) == 0 {
		return nil, nil
	}
	listing, err := jobs.Must(ctx, s.ask, "read the package database", a.installedScript(clashing))
	installed := lists.Map(a.parseInstalled(listing), func(e entry) string { return e.names[0] })
	clashing = slices.DeleteFunc(clashing, func(name string) bool { return !slices.Contains(installed, name) })
	if err != nil || len(clashing) == 0 {
		return nil, err
	}
	more, err := a.sideEffects(ctx, s, clashing)
	return append(clashing, more.removed...), err
}

// sideEffects leaves any other trouble for the removal to report.
func (apk) sideEffects(ctx context.Context, s *session, names []string) (sideEffects, error) {
	output, err := s.ask(ctx, `"$program" del --simulate`+words(names))
	_, reasons, _ := strings.Cut(string(output.Stdout), "not removed due to:\n")
	reasons, _, _ = strings.Cut(reasons, "\n\n")
	users := slices.DeleteFunc(strings.Fields(reasons), func(word string) bool { return strings.HasSuffix(word, ":") })
	return sideEffects{removed: others(users, names)}, err
}
