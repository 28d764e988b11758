package pkg

import (
	"context"
	"maps"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/pkgversion"
)

// Upgrade runs a kinds.PkgUpgrade.
var Upgrade = jobs.Convergent(observeUpgrade, convergeUpgrade)

// versions has a version for each package.
type versions map[string]string

// upgrader is a driver that can tell beforehand what an upgrade does.
type upgrader interface {
	// outdated has the newest version of each package that the manager would upgrade.
	outdated(ctx context.Context, s *session, securityOnly bool) (versions, error)
	// rehearse says what upgradeScript would install and remove.
	rehearse(ctx context.Context, s *session, wanted versions) (coming versions, going []string, err error)
	upgradeScript(wanted versions) string
}

// spell joins each name with its version.
func (v versions) spell(separator string) string {
	return words(lists.Map(lists.Keys(v), func(name string) string { return name + separator + v[name] }))
}

func (s *session) upgrader() (u upgrader, can bool) {
	u, can = s.driver.(upgrader)
	return u, can && s.name != kinds.Yum
}

func openUpgrader(ctx context.Context, job jobs.Job) (*session, upgrader, error) {
	s, err := open(ctx, job, "")
	if err != nil {
		return nil, nil, err
	}
	u, can := s.upgrader()
	switch {
	case !can:
		return nil, nil, schemas.Failf(schemas.CodeUnsupported, "%s cannot be held to a list of upgrades; upgrade with system_cmd", s.name)
	case !s.privileged:
		return nil, nil, schemas.Failf(schemas.CodePermission, "cannot upgrade the packages of %s: permission denied", s.name)
	}
	return s, u, nil
}

// installed finds those of the packages that the host has, at the wanted version if it has several.
func installed(ctx context.Context, job jobs.Job, wanted versions) (*session, map[string]kinds.PkgFound, error) {
	s, listing, err := survey(ctx, job, "", lists.Keys(wanted))
	if err != nil {
		return nil, nil, err
	}
	entries, all := s.parseInstalled(listing), map[string]kinds.PkgFound{}
	for name, version := range wanted {
		if found, has := s.find(entries, name, pkgversion.Version(version)); has && found.Provider == "" {
			all[name] = found
		}
	}
	return s, all, nil
}

func observeUpgrade(ctx context.Context, job jobs.Job, spec kinds.PkgUpgrade) (state kinds.PkgUpgradeState, err error) {
	wanted := versions{}
	for name, step := range spec.Packages {
		wanted[name] = step.To
	}
	if spec.Preview {
		wanted, err = preview(ctx, job, spec)
	}
	if err != nil || len(wanted) == 0 {
		return state, err
	}
	s, all, err := installed(ctx, job, wanted)
	state.Pending = map[string]kinds.PkgStep{}
	for name, version := range wanted {
		// A package that was removed since the plan stays away, and one that has got further is not taken back.
		found, has := all[name]
		if !has && spec.Packages[name].From == "" || has && (found.Broken || s.name.Versions().Compare(found.Version, version) < 0) {
			state.Pending[name] = kinds.PkgStep{From: found.Version, To: version}
		}
	}
	return state, err
}

// preview lists an upgrade with all that it brings along.
func preview(ctx context.Context, job jobs.Job, spec kinds.PkgUpgrade) (versions, error) {
	s, u, err := openUpgrader(ctx, job)
	if err != nil {
		return nil, err
	}
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	if len(s.unrefreshed) > 0 {
		return nil, schemas.Failf(schemas.CodeHost, "the sources in %s could not be refreshed, so updates may be missed; repair or remove them", list(s.unrefreshed))
	}
	pinned, err := job.Managed.Pinned(ctx, string(s.name))
	if err != nil {
		return nil, err
	}
	stays := func(name string) bool {
		return slices.Contains(pinned, name) || slices.ContainsFunc(spec.Exclude, func(pattern string) bool { return fits(pattern, name) })
	}
	wanted, err := u.outdated(ctx, s, spec.SecurityOnly)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(wanted, func(name, _ string) bool { return stays(name) })
	return possible(ctx, s, u, wanted, stays)
}

// possible halves the wanted until it has left out those that would remove a package, or change one that stays.
func possible(ctx context.Context, s *session, u upgrader, wanted versions, stays func(name string) bool) (versions, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	coming, going, err := u.rehearse(ctx, s, wanted)
	switch {
	case err != nil || len(going) == 0 && !slices.ContainsFunc(lists.Keys(coming), stays):
		return coming, err
	case len(wanted) == 1:
		return nil, nil
	}
	all := versions{}
	for names := range slices.Chunk(lists.Keys(wanted), (len(wanted)+1)/2) {
		half := versions{}
		for _, name := range names {
			half[name] = wanted[name]
		}
		if coming, err = possible(ctx, s, u, half, stays); err != nil {
			return nil, err
		}
		maps.Copy(all, coming)
	}
	return all, nil
}

func convergeUpgrade(ctx context.Context, job jobs.Job, spec kinds.PkgUpgrade, found kinds.PkgUpgradeState) error {
	s, u, err := openUpgrader(ctx, job)
	if err != nil {
		return err
	}
	wanted := versions{}
	for name, step := range found.Pending {
		if step.From != "" { // The others come as dependencies, and are marked so.
			wanted[name] = step.To
		}
	}
	coming, going, err := u.rehearse(ctx, s, wanted)
	if err != nil {
		return err
	}
	unplanned := lists.Filter(lists.Keys(coming), func(name string) bool { return coming[name] != spec.Packages[name].To })
	if unplanned = append(unplanned, going...); len(unplanned) > 0 {
		return schemas.Failf(schemas.CodeRejected, "the upgrade would now change %s otherwise than planned, so nothing was installed; plan again", list(unplanned))
	}
	_, before, err := installed(ctx, job, wanted)
	if err != nil {
		return err
	}
	if _, err := jobs.Must(ctx, s.transact, "upgrade the packages", u.upgradeScript(wanted)); err != nil {
		return err
	}
	// To be named on a command line must not make a dependency count as wanted.
	_, after, err := installed(ctx, job, wanted)
	if err != nil {
		return err
	}
	marked := lists.Filter(lists.Keys(wanted), func(name string) bool { return before[name].Dependency && !after[name].Dependency })
	return s.change(ctx, "mark "+list(marked), s.markDependency, marked)
}
