package pkg

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// brew manages formulae, not casks.
type brew struct{}

var brewManager = manager{
	driver: brew{},
	// Homebrew is put on the PATH by a login shell's profile, which a job does not read.
	locate: `for program in "$(command -v brew)" /opt/homebrew/bin/brew /usr/local/bin/brew \
	/home/linuxbrew/.linuxbrew/bin/brew "$HOME/.linuxbrew/bin/brew"; do [ ! -x "$program" ] || break; done; [ -x "$program" ]`,
	environment: "export NONINTERACTIVE=1 HOMEBREW_NO_ASK=1 HOMEBREW_NO_AUTO_UPDATE=1 HOMEBREW_NO_AUTOREMOVE=1 " +
		"HOMEBREW_NO_INSTALL_CLEANUP=1 HOMEBREW_NO_ENV_HINTS=1 HOMEBREW_NO_COLOR=1 HOMEBREW_NO_EMOJI=1",
	refreshScript:  `"$program" update`,
	listAll:        `"$program" list --formula -1`,
	listManual:     `"$program" list --formula --installed-on-request`,
	uninstall:      `"$program" uninstall --formula --force %s`, // Without --force, an older version would stay.
	markWanted:     `"$program" tab --formula --installed-on-request %s`,
	markDependency: `"$program" tab --formula --no-installed-on-request %s`,
	busy:           regexp.MustCompile(`has already locked|Another .* process is already (running|in progress)`),
	missed:         regexp.MustCompile(`No available formula|No formulae found|Failed to download`),
}

// brewOwner is who runs Homebrew in place of root.
func brewOwner(ctx context.Context, s *session) (string, error) {
	listing, err := jobs.Must(ctx, s.job.Lookup, "find the owner of Homebrew", jobs.Script(`set -- $(ls -lnL %s) && echo "$3"`, s.program))
	if err != nil {
		return "", err
	}
	uid, err := jobs.ParseID(strings.TrimSpace(listing))
	if err != nil {
		return "", err
	}
	owner, err := jobs.Users.Name(ctx, s.job, uid)
	if err == nil && (uid == 0 || owner == "") {
		err = schemas.Failf(schemas.CodeUnsupported,
			"Homebrew never runs as root, and %s belongs to no other account; give the installation to one, or log in as its user without sudo", s.program)
	}
	return owner, err
}

// installedScript follows each name's link in opt to the keg in use, whose receipt is written last.
func (brew) installedScript(names []string) string {
	return "for name in" + words(lists.Map(names, unqualified)) + `; do
	opt=${program%/bin/brew}/opt
	if [ -d "$opt" ] && [ ! -x "$opt" ]; then echo "$opt: Permission denied" >&2; exit 1; fi
	[ -d "$opt/$name" ] || continue
	(
		cd -P "$opt/$name" || exit
		if [ ! -e INSTALL_RECEIPT.json ]; then note=broken
		elif grep -q '"installed_on_request": *false' INSTALL_RECEIPT.json; then note=auto
		else note=; fi
		echo "$name|$PWD|$note"
	) || exit
done`
}

func (brew) parseInstalled(listing string) (entries []entry) {
	for _, row := range texts.Rows(listing, "|", 3) {
		entries = append(entries, entry{names: row[:1], version: path.Base(row[1]), broken: row[2] == "broken", dependency: row[2] == "auto"})
	}
	return entries
}

type formula struct {
	Name     string `json:"name"`
	FullName string `json:"full_name"`
	Versions struct {
		Stable string `json:"stable"`
	} `json:"versions"`
	Revision int      `json:"revision"`
	Aliases  []string `json:"aliases"`
}

// offers has one version of each formula: Homebrew keeps no others.
func (brew) offers(ctx context.Context, s *session, patterns []string) (map[string]kinds.PkgOffer, error) {
	names := patterns
	if hasWildcard(patterns[0]) {
		all, err := s.read(ctx, `"$program" formulae`)
		names = slices.DeleteFunc(strings.Fields(all), func(name string) bool { return !fits(patterns[0], name) })
		if err != nil || len(names) == 0 {
			return nil, err
		}
	}
	output, err := s.ask(ctx, `"$program" info --json=v2 --formula`+words(names))
	if err != nil || failedWith(output, s.missed) {
		return nil, err
	}
	if err := output.Err("read the package index"); err != nil {
		return nil, err
	}
	var info struct{ Formulae []formula }
	if err := json.Unmarshal(output.Stdout, &info); err != nil {
		return nil, schemas.Failf(schemas.CodeHost, "cannot read the answer of brew info: %v; run brew doctor", err).WithDetail(output.Tail())
	}
	offers := map[string]kinds.PkgOffer{}
	for _, f := range info.Formulae {
		version := f.Versions.Stable
		if version == "" {
			continue
		}
		if f.Revision > 0 {
			version += fmt.Sprintf("_%d", f.Revision)
		}
		addOffer(offers, f.Name, version)
		for _, name := range patterns {
			if unqualified(name) == f.Name || slices.Contains(f.Aliases, name) {
				addOffer(offers, name, version)
			}
		}
	}
	return offers, nil
}

// add needs no permit, since Homebrew refuses a formula that conflicts. It relies on install to upgrade too.
// Homebrew has no downgrade, so a newer or broken keg is removed first, once its successor has been downloaded.
func (brew) add(ctx context.Context, s *session, targets []target, _ permit) (jobs.Output, error) {
	var all, inTheWay []string
	for _, t := range targets {
		all = append(all, t.name)
		if t.from.Broken || t.replaces() && kinds.Brew.Versions().Compare(t.version, t.from.Version) < 0 {
			inTheWay = append(inTheWay, t.name)
		}
	}
	script := "unset HOMEBREW_NO_INSTALL_UPGRADE\n"
	if len(inTheWay) > 0 {
		script += `"$program" fetch --formula` + words(all) +
			` && "$program" uninstall --formula --force --ignore-dependencies` + words(inTheWay) + " && "
	}
	return s.transact(ctx, script+`"$program" install --formula`+words(all))
}

func (brew) sideEffects(ctx context.Context, s *session, names []string) (sideEffects, error) {
	users, err := jobs.Must(ctx, s.ask, "remove "+list(names), "for name in"+words(names)+`; do "$program" uses --installed "$name" || exit; done`)
	return sideEffects{removed: others(strings.Fields(users), names)}, err
}
