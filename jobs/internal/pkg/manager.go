package pkg

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/pkgversion"
	"terraform.local/tfsystem/schemas/shellwords"
)

// driver is the steps that each package manager takes in its own way.
type driver interface {
	// installedScript prints what parseInstalled needs to know of names. It starts no slow program.
	installedScript(names []string) string
	parseInstalled(listing string) []entry
	// offers reads the index. Each pattern is a name, or the one with wildcards.
	offers(ctx context.Context, s *session, patterns []string) (map[string]kinds.PkgOffer, error)
	// add installs targets, unless permit refuses the packages that this would remove. A run that failed is an Output.
	add(ctx context.Context, s *session, targets []target, permit permit) (jobs.Output, error)
	// sideEffects is what else a removal of names would change. It may have only the nearest of the packages that need them.
	sideEffects(ctx context.Context, s *session, names []string) (sideEffects, error)
}

// manager is what differs between package managers. Its scripts call the manager's program as "$program".
type manager struct {
	driver
	// locate sets $program, or fails.
	locate string
	// environment keeps the manager from asking questions and from waiting.
	environment string
	// staleScript prints something if the index is missing or older than the sources. It is empty if the manager sees to that.
	staleScript   string
	refreshScript string
	// listAll prints the names of the installed packages, and listManual, unless it is empty, of those that somebody asked for.
	listAll, listManual string
	// These are formats for the names of installed packages. The marks have them count as wanted for their own sake,
	// or as dependencies. unpin is empty unless the manager remembers the version that it was asked for.
	uninstall, markWanted, markDependency, unpin string
	// purge is uninstall with the configuration files. It is empty if the manager cannot.
	purge string
	// recommends has the installOptions for each choice that the manager can honour.
	recommends map[bool]string
	// format is zero if the manager installs no files.
	format fileFormat
	// busy matches the output of a run that met another's lock, and missed that of one that a newer index may help.
	busy, missed *regexp.Regexp
}

var managers = map[kinds.PkgManager]manager{
	kinds.Apt: aptManager, kinds.Apk: apkManager, kinds.Brew: brewManager,
	kinds.Dnf: rpmManager(kinds.Dnf, dnfListManual), kinds.Yum: rpmManager(kinds.Yum, ""),
	kinds.Zypper: zypperManager, kinds.Pacman: pacmanManager,
}

// noRecommends is for the managers that never install any.
var noRecommends = map[bool]string{false: ""}

// entry is a package in a manager's database.
type entry struct {
	// names are all that it goes by, such as with its architecture. The first is the usual one.
	names    []string
	version  string
	provides []string
	broken   bool
	// residual says that only its configuration is left.
	residual bool
	// dependency is false too if the listing cannot tell.
	dependency bool
}

// find prefers a package of that name to a provider. Of several, as of kernels, it takes the wanted version or the newest.
func (s *session) find(entries []entry, name string, wanted pkgversion.Version) (found kinds.PkgFound, ok bool) {
	name = unqualified(name)
	versions := s.name.Versions()
	for _, e := range entries {
		if e.residual || !slices.Contains(e.names, name) {
			continue
		}
		if !ok || versions.Matches(e.version, wanted) || !versions.Matches(found.Version, wanted) && versions.Compare(e.version, found.Version) > 0 {
			found, ok = kinds.PkgFound{Version: e.version, Broken: e.broken, Dependency: e.dependency}, true
		}
	}
	for _, e := range entries {
		if !ok && !e.broken && !e.residual && slices.Contains(e.provides, name) {
			return kinds.PkgFound{Version: e.version, Provider: e.names[0], Dependency: e.dependency}, true
		}
	}
	return found, ok
}

// unversioned reads a list of provides, each of which may end in "=VERSION".
func unversioned(provides string) []string {
	return lists.Map(strings.Fields(provides), func(provided string) string { return strings.Split(provided, "=")[0] })
}

// unqualified drops the tap from a name.
func unqualified(name string) string { return name[strings.LastIndex(name, "/")+1:] }

// others leaves of the packages that a manager has listed those that names do not have, with or without a tap or an architecture.
func others(listed, names []string) []string {
	return slices.DeleteFunc(lists.Unique(listed), func(one string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			bare, _ := cutArch(name)
			return unqualified(name) == unqualified(one) || bare == one || strings.HasPrefix(name, one+":")
		})
	})
}

// captured lists what a pattern's first group matches in a program's output.
func captured(pattern *regexp.Regexp, printed []byte) []string {
	return lists.Map(pattern.FindAllSubmatch(printed, -1), func(match [][]byte) string { return string(match[1]) })
}

// words is names as arguments, each after a space.
func words(names []string) string {
	return strings.Join(lists.Map(names, func(name string) string { return " " + shellwords.Quote(name) }), "")
}

// anchored is a regular expression for the names that fit a pattern.
func anchored(pattern string) string {
	return "^" + strings.NewReplacer("*", ".*", "?", ".", ".", "[.]", "+", "[+]", "(", "[(]", ")", "[)]").Replace(pattern) + "$"
}

func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?") }

func addOffer(offers map[string]kinds.PkgOffer, name, version string) {
	offer := offers[name]
	if !slices.Contains(offer.Versions, version) {
		offer.Versions = append(offer.Versions, version)
	}
	offers[name] = offer
}
