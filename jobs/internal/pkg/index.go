package pkg

import (
	"context"
	"maps"
	"path"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// staleScript is manager.staleScript for an index whose files in dir match pattern.
func staleScript(dir, pattern, sources string) string {
	// If there is no index, every source that is not empty is newer.
	return "set -- " + dir + "/" + pattern + `
if [ -e "$1" ]; then set -- -newer ` + dir + `; else set -- -type f -size +0; fi
find -L ` + sources + ` "$@" 2>/dev/null; :`
}

// refreshScript dates dir to when the refresh began, so that a source added meanwhile counts as newer.
// One that fails leaves the date as it was.
func refreshScript(dir, refresh string) string {
	return "dir=" + dir + `; mkdir -p "$dir" && before=$(mktemp) && began=$(mktemp) && touch -r "$dir" "$before" || exit
` + refresh + `
status=$?
if [ $status = 0 ]; then touch -r "$began" "$dir"; else touch -r "$before" "$dir"; fi
rm -f "$before" "$began"
exit $status`
}

func (s *session) isStale(ctx context.Context) (bool, error) {
	if s.staleScript == "" {
		return false, nil
	}
	reasons, err := jobs.Must(ctx, s.job.Query, "look at the package index", s.staleScript)
	return reasons != "", err
}

// refresh passes over the sources of apt that fail and have an old index, and notes them.
// With one that has none, an install might take a package from the wrong source.
func (s *session) refresh(ctx context.Context) error { return s.refreshBy(ctx, s.refreshScript) }

func (s *session) refreshBy(ctx context.Context, script string) error {
	output, err := s.transact(ctx, script)
	if err != nil || output.ExitCode == 0 {
		return err
	}
	if s.name == kinds.Apt {
		if s.unrefreshed, err = outdatedSources(ctx, s, output); err != nil || len(s.unrefreshed) > 0 {
			return err
		}
	}
	return schemas.Failf(schemas.CodeHost, "cannot refresh the index of %s; repair or remove the source that it reports", s.name).
		WithDetail(output.Tail())
}

// listOffers answers a data source, from a fresh index if it may refresh that.
func (s *session) listOffers(ctx context.Context, patterns []string) (found kinds.PkgOffers, err error) {
	if found.Stale, err = s.isStale(ctx); err == nil && found.Stale && s.privileged {
		found.Stale, err = false, s.refresh(ctx)
	}
	if err == nil {
		found.Available, err = s.available(ctx, patterns)
	}
	found.Unrefreshed = s.unrefreshed
	return found, err
}

// available is the manager's offers, sorted, and without what it matched more loosely than was asked.
func (s *session) available(ctx context.Context, patterns []string) (map[string]kinds.PkgOffer, error) {
	offers, err := s.offers(ctx, s, patterns)
	maps.DeleteFunc(offers, func(name string, offer kinds.PkgOffer) bool {
		return len(offer.Versions) == 0 || !slices.ContainsFunc(patterns, func(pattern string) bool { return fits(pattern, name) })
	})
	for name, offer := range offers {
		slices.SortFunc(offer.Versions, func(a, b string) int { return s.name.Versions().Compare(b, a) })
		if s.name != kinds.Apt && s.name != kinds.Pacman { // Only those say which they prefer.
			offer.Candidate = offer.Versions[0]
			offers[name] = offer
		}
	}
	return offers, err
}

func fits(pattern, name string) bool {
	matched, _ := path.Match(pattern, unqualified(name)) // A valid pattern has no brackets or escapes.
	return matched || pattern == name
}
