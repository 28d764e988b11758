package pkg

import (
	"context"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// sharedRefresh lets the jobs of a plan that come while one refreshes the index do with that. The file's date is when the last one ended.
func sharedRefresh(manager kinds.PkgManager, refresh string) string {
	return `refresh() (
` + refresh + `
)
ended=/var/run/tfsystem-index-` + string(manager) + `
command -v flock >/dev/null && (umask 077 && : >>"$ended") 2>/dev/null || { refresh; exit; }
asked=$(mktemp) || exit; trap 'rm -f "$asked"' EXIT
{ flock 9; [ "$ended" -nt "$asked" ] || { refresh 9>&- && touch "$ended"; }; } 9>>"$ended"`
}

// refreshForLatest returns as failed what must not stop a plan, which may be the one that repairs a source.
func (s *session) refreshForLatest(ctx context.Context) (failed, err error) {
	if !s.privileged {
		return s.denied(), nil
	}
	if err = s.refreshBy(ctx, sharedRefresh(s.name, s.refreshScript)); schemas.HasCode(err, schemas.CodeHost) {
		return err, nil
	}
	return nil, err
}

// noteNewer finds the installed packages that the index has a newer version of.
func (s *session) noteNewer(ctx context.Context, state kinds.PkgState) error {
	if len(state.Found) == 0 {
		return nil
	}
	candidates, err := s.candidates(ctx, lists.Map(lists.Keys(state.Found), state.Package))
	for name, found := range state.Found {
		bare, _ := cutArch(state.Package(name))
		for _, candidate := range []string{candidates[bare], candidates[state.Package(name)]} {
			if candidate != "" && s.name.Versions().Compare(found.Version, candidate) < 0 {
				found.Newer = candidate
			}
		}
		state.Found[name] = found
	}
	return err
}

// candidates asks what an upgrade would take, so that priorities and locks count. apt's policy says that
// itself, and also of a package that its upgrade would keep back.
func (s *session) candidates(ctx context.Context, names []string) (versions, error) {
	if u, can := s.upgrader(); can && s.name != kinds.Apt {
		return u.outdated(ctx, s, false)
	}
	offers, err := s.available(ctx, names)
	all := versions{}
	for name, offer := range offers {
		all[name] = offer.Candidate
	}
	return all, err
}
