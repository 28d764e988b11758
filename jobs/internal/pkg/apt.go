package pkg

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

type apt struct{}

const (
	aptLists = "/var/lib/apt/lists"
	// Without Pattern-Only, an unknown name with a dot or a plus is taken for a regular expression.
	aptExact = " -o APT::Cmd::Pattern-Only=true"
	// aptLostCache is how apt ends when an update elsewhere has deleted the cache that it was writing. No lock covers that.
	aptLostCache = `E: Problem renaming the file .*pkgcache\.bin.*\(2: .*\n([ENW]: .*\n)*`
	// aptChange first finishes what an interrupted dpkg left, since apt refuses to go on from there.
	// It drops an outdated cache too: apt goes by size and whole seconds, and would miss a version that changed in the same one.
	aptChange = `set -- /var/lib/dpkg/updates/[0-9]*
[ ! -e "$1" ] || dpkg --force-confdef --force-confold --configure -a
[ ! /var/lib/dpkg/status -nt /var/cache/apt/pkgcache.bin ] || rm -f /var/cache/apt/pkgcache.bin
"$program" -q -y -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold -o Dpkg::Use-Pty=0` +
		" -o DPkg::Lock::Timeout=0 -o APT::Get::AutomaticRemove=false" + aptExact
)

var aptManager = manager{
	driver: apt{},
	// Other systems can have apt as a tool, with an empty database.
	locate:        `program=apt-get; [ -s /var/lib/dpkg/status ] && command -v apt-get >/dev/null`,
	environment:   "export DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none APT_LISTBUGS_FRONTEND=none UCF_FORCE_CONFFOLD=1",
	staleScript:   staleScript(aptLists, "*Packages*", "/etc/apt/sources.list /etc/apt/sources.list.d"),
	refreshScript: refreshScript(aptLists, `"$program" -q -o APT::Update::Error-Mode=any update`),
	listAll: `all=$(dpkg-query -W -f '${db:Status-Status} ${binary:Package}\n') && native=$(dpkg --print-architecture) || exit
printf '%s\n' "$all" | sed -n -e "s/:$native\$//" -e 's/^installed //p'`,
	listManual:     "apt-mark showmanual",
	uninstall:      aptChange + " remove %s",
	purge:          aptChange + " purge %s",
	recommends:     map[bool]string{true: " -o APT::Install-Recommends=true", false: " -o APT::Install-Recommends=false"},
	format:         debFile,
	markWanted:     "apt-mark" + aptExact + " manual %s",
	markDependency: "apt-mark" + aptExact + " auto %s",
	// These must be the last words: a package's script that calls apt meets our own lock, which no wait frees.
	busy:   regexp.MustCompile(`(E: Could not get lock.*\n([NW]: .*\n)*E: Unable to (acquire|lock).*\n([NW]: .*\n)*|` + aptLostCache + `)$`),
	missed: regexp.MustCompile(`(?m)^E: (Unable to (locate|fetch|correct|satisfy)|Failed to fetch|.*(no installation candidate|was not found))`),
}

// installedScript reads the marks itself, since apt-mark would load the whole index.
func (apt) installedScript(names []string) string {
	bare := lists.Map(names, func(name string) string { return strings.Split(name, ":")[0] })
	return `all=$(dpkg-query -W -f '${db:Status-Abbrev}|${Package}|${Architecture}|${Version}|${Provides}\n') || exit
printf '%s\n' "$all" | awk -F '|'` + jobs.Script(" -v names=%s", strings.Join(bare, " ")) + ` '
BEGIN {
	split(names " |dpkg|", wanted, " ")
	while ((getline line <"/var/lib/apt/extended_states") > 0) {
		split(line, f, ": ")
		if (f[1] == "Package") name = f[2]
		if (f[1] == "Architecture") arch = f[2]
		if (line == "Auto-Installed: 1") auto[name ":" arch] = auto[name ":all"] = "auto"
	}
}
{ for (i in wanted) if (index($0, wanted[i])) { print $0 "|" auto[$2 ":" $3]; break } }'`
}

// parseInstalled learns the host's own architecture from dpkg's entry. A name without one means that.
func (apt) parseInstalled(listing string) (entries []entry) {
	rows, native := slices.DeleteFunc(texts.Rows(listing, "|", 6), func(row []string) bool { return len(row[0]) != 3 }), ""
	for _, row := range rows {
		if row[1] == "dpkg" {
			native = row[2]
		}
	}
	for _, row := range rows {
		status, fault, name, arch := row[0][1], row[0][2], row[1], row[2]
		if status == 'n' { // Nothing is left of it.
			continue
		}
		// A package that only awaits triggers is whole.
		e := entry{names: []string{name + ":" + arch}, version: row[3], dependency: row[5] != "", broken: !strings.ContainsRune("iWt", rune(status)) || fault != ' '}
		e.residual = status == 'c'
		if arch == native || arch == "all" {
			e.names = []string{name, name + ":" + arch, name + ":" + native}
			for provided := range strings.SplitSeq(row[4], ", ") {
				e.provides = append(e.provides, strings.Split(provided, " ")[0])
			}
		}
		entries = append(entries, e)
	}
	return entries
}

// dropProviders forgets the providers of names that are real packages too, since apt would install those.
func dropProviders(ctx context.Context, host jobs.Host, found map[string]kinds.PkgFound) error {
	provided := lists.Filter(lists.Keys(found), func(name string) bool { return found[name].Provider != "" })
	if len(provided) == 0 {
		return nil
	}
	ask := "apt-cache" + aptExact + " policy" + words(provided)
	policy, err := jobs.Must(ctx, host.Query, "read the package index", ask+" 2>/dev/null || "+ask) // Twice, for aptLostCache.
	for name, offer := range parsePolicy(policy) {
		if offer.Candidate != "" {
			delete(found, name)
		}
	}
	return err
}

func (apt) offers(ctx context.Context, s *session, patterns []string) (map[string]kinds.PkgOffer, error) {
	policy, err := s.read(ctx, "apt-cache"+aptExact+" policy"+words(lists.Map(patterns, func(pattern string) string {
		if !hasWildcard(pattern) {
			return pattern
		}
		return anchored(pattern)
	})))
	offers := parsePolicy(policy)
	for _, pattern := range patterns {
		// apt does not print the host's own architecture.
		if name, _, qualified := strings.Cut(pattern, ":"); qualified && offers[pattern].Versions == nil {
			offers[pattern] = offers[name]
		}
	}
	return offers, err
}

// parsePolicy leaves out versions that are installed but in no repository.
func parsePolicy(policy string) map[string]kinds.PkgOffer {
	offers, name, version := map[string]kinds.PkgOffer{}, "", ""
	for line := range strings.Lines(policy) {
		switch fields := strings.Fields(strings.Replace(line, "***", "", 1)); {
		case len(fields) == 1 && line[0] != ' ':
			name = strings.TrimSuffix(fields[0], ":")
		case len(fields) > 2 && fields[len(fields)-1] == "Packages":
			addOffer(offers, name, version)
		case len(fields) != 2:
		case fields[0] == "Candidate:" && fields[1] != "(none)":
			offers[name] = kinds.PkgOffer{Candidate: fields[1]}
		default:
			version = fields[0]
		}
	}
	return offers
}

var (
	aptRemoves = regexp.MustCompile(`(?m)^(?:Remv|Purg) (\S+)`)
	// aptAdds leaves out an upgrade, which has the old version in brackets.
	aptAdds = regexp.MustCompile(`(?m)^Inst (\S+) \(`)
)

// simulate returns what apt would do.
func simulate(ctx context.Context, s *session, doing, arguments string) ([]byte, error) {
	plan, err := jobs.Must(ctx, s.ask, doing, `"$program" -s -o APT::Get::AutomaticRemove=false`+aptExact+arguments)
	return []byte(plan), err
}

func (apt) sideEffects(ctx context.Context, s *session, names []string) (sideEffects, error) {
	plan, err := simulate(ctx, s, "remove "+list(names), " remove"+words(names))
	return sideEffects{removed: others(captured(aptRemoves, plan), names), added: captured(aptAdds, plan)}, err
}

// aptSourcesScript prints, for each index of packages, the file that lists it, its source as apt names that, and whether the host has it.
const aptSourcesScript = `"$program" indextargets --no-release-info --format '$(SOURCESENTRY)|$(SITE) $(RELEASE) |$(FILENAME)' 'Created-By: Packages' |
while IFS='|' read -r entry source index; do
	set -- "$index"*
	if [ -e "$1" ]; then index=kept; else index=; fi
	printf '%s|%s|%s\n' "${entry%:*}" "$source" "$index"
done`

var aptComplaint = regexp.MustCompile(`(?m)^(?:E|Err):(.*)`)

// outdatedSources lists the files of the sources that a failed refresh complains of. It is empty unless each of those has an old index.
// Files are named in place of URLs, which may hold a token.
func outdatedSources(ctx context.Context, s *session, failed jobs.Output) (files []string, err error) {
	listing, err := s.read(ctx, aptSourcesScript)
	complaints := strings.Join(slices.Concat(captured(aptComplaint, failed.Stdout), captured(aptComplaint, failed.Stderr)), "\n")
	indexed := map[string]bool{}
	for _, row := range texts.Rows(listing, "|", 3) {
		if strings.Contains(complaints, row[1]) {
			files = append(files, row[0])
			indexed[row[1]] = indexed[row[1]] || row[2] != ""
		}
	}
	if slices.Contains(slices.Collect(maps.Values(indexed)), false) {
		return nil, err
	}
	return lists.Unique(files), err
}
