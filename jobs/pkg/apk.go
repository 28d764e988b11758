package pkg

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

type apk struct{}

const apkCache = "/var/cache/apk"

var (
	apkTraits = traits{
		locate:  `program=apk; [ -e /etc/apk/world ] && command -v apk >/dev/null`,
		stale:   staleScript(apkCache, "APKINDEX*", "/etc/apk/repositories /etc/apk/repositories.d"),
		refresh: refreshScript(apkCache, `"$program" update`),
		busy:    regexp.MustCompile(`Unable to lock database: .*(temporar|try again)`),
		missed:  regexp.MustCompile(`unable to select packages|unsatisfiable constraints|try 'apk update'`),
	}
	apkRow = regexp.MustCompile(`(?m)^(\S+?)-(\d[^\s-]*(?:-r\d+)?)$`)
)

func (apk) traits() traits { return apkTraits }

// installedScript prints the name, version, provides and faults of each package that may be meant.
func (apk) installedScript(names []string) string {
	return `db=/lib/apk/db/installed; [ -e "$db" ] || db=/usr$db
awk` + jobs.Script(" -v names=%s", strings.Join(names, " ")) + ` '
function flush(  i, row) {
	row = f["P"] "|" f["V"] "|" f["p"] "|" f["f"]
	for (i in wanted) if (index(row, wanted[i])) { print row; break }
	split("", f)
}
BEGIN { split(names, wanted, " ") }
/^[PVpf]:/ { f[substr($0, 1, 1)] = substr($0, 3) }
/^$/ { flush() }
END { flush() }' "$db"`
}

func (apk) parseInstalled(listing string) (entries []entry) {
	for line := range strings.Lines(listing) {
		if row := strings.Split(line, "|"); len(row) == 4 {
			entries = append(entries, entry{
				names: row[:1], version: row[1], broken: strings.ContainsAny(row[3], "fs"), // Its files or its scripts failed.
				provides: mapped(strings.Fields(row[2]), func(provided string) string { return strings.Split(provided, "=")[0] }),
			})
		}
	}
	return entries
}

func (apk) offers(ctx context.Context, s *session, patterns []string) (map[string]schemas.PkgOffer, error) {
	output, err := s.ask(ctx, `"$program" search --all --exact`+words(patterns))
	if err == nil && len(output.Stderr) > 0 { // Version 3 fails without a word if nothing matches.
		err = output.Err("read the package index")
	}
	offers := map[string]schemas.PkgOffer{}
	for _, row := range apkRow.FindAllStringSubmatch(string(output.Stdout), -1) {
		addOffer(offers, row[1], row[2])
	}
	return offers, err
}

func (apk) installScript(targets []target) string {
	script := `"$program" add` + words(mapped(targets, target.withVersion))
	// add leaves a broken package as it is, and fails on its account.
	broken := slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return !t.from.Broken })
	if len(broken) > 0 {
		return `"$program" fix` + words(mapped(broken, func(t target) string { return t.name })) + "\n" + script
	}
	return script
}

func (apk) unpinScript(names []string) string { return `"$program" add` + words(names) }

func (apk) objection(ctx context.Context, s *session, names []string) (string, error) {
	output, err := s.ask(ctx, `"$program" del --simulate`+words(names))
	if bytes.Contains(output.Stdout, []byte("not removed due to")) {
		return output.Tail(), err
	}
	return "", err // The removal will report any other trouble.
}

func (apk) removeScript(names []string) string { return `"$program" del` + words(names) }
