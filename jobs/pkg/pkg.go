// Package pkg installs, removes and looks for system packages. The steps are
// written once; each manager supplies its commands and the parsers of their output.
package pkg

import (
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// The kinds of schemas.Pkg and schemas.PkgSearch.
var (
	Pkg    = jobs.Convergent(observe, converge)
	Search = jobs.ReadOnly(search)
)

func observe(ctx context.Context, job jobs.Job, spec schemas.Pkg) (state schemas.PkgState, err error) {
	names := spec.Mentioned()
	s, listing, err := survey(ctx, job, spec.Manager, names)
	if err != nil {
		return state, err
	}
	state = schemas.PkgState{Manager: s.name, Found: map[string]schemas.PkgFound{}}
	entries := s.parseInstalled(listing)
	for _, name := range names {
		if found, ok := s.find(entries, name, spec.Version); ok {
			state.Found[name] = found
		}
	}
	if s.name == schemas.Apt && spec.Ensure != schemas.Absent {
		err = dropStandIns(ctx, job, state.Found)
	}
	if err != nil || !spec.Report.Available {
		return state, err
	}
	if err = s.learnRights(ctx); err == nil {
		state.PkgOffers, err = s.browse(ctx, names)
	}
	return state, err
}

func search(ctx context.Context, job jobs.Job, spec schemas.PkgSearch) (schemas.PkgSearchState, error) {
	s, err := open(ctx, job, spec.Manager)
	if err != nil {
		return schemas.PkgSearchState{}, err
	}
	offers, err := s.browse(ctx, []string{spec.Pattern})
	return schemas.PkgSearchState{Manager: s.name, PkgOffers: offers}, err
}

// converge installs before it removes, so that a misspelt name loses nothing.
func converge(ctx context.Context, job jobs.Job, spec schemas.Pkg, found schemas.PkgState) error {
	changes := spec.Changes(found)
	if len(changes.Outside) > 0 {
		name := changes.Outside[0]
		return outside(spec, name+" "+found.Found[name].Version+" is installed")
	}
	s, err := open(ctx, job, found.Manager)
	if err != nil {
		return err
	}
	if !s.privileged {
		return schemas.Failf(schemas.CodePermission, "cannot change the packages of %s: permission denied", s.name)
	}
	if names := slices.Concat(changes.Install, changes.Replace); len(names) > 0 {
		if err := s.install(ctx, spec, found, names); err != nil {
			return err
		}
	}
	removable := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !found.Removable(name) })
	}
	if pinner, ok := s.manager.(pinner); ok && len(removable(spec.Unpin)) > 0 {
		if err := s.change(ctx, "unpin "+list(spec.Unpin), pinner.unpinScript(removable(spec.Unpin))); err != nil {
			return err
		}
	}
	return s.remove(ctx, changes.Remove, removable(spec.Release))
}

func outside(spec schemas.Pkg, fact string) error {
	return schemas.Failf(schemas.CodeRejected,
		"%s, which is outside version_constraint %q; set version to one within it, or change the constraint", fact, spec.Constraint)
}

// remove takes no package along. Of the released, it leaves those that others need.
func (s *session) remove(ctx context.Context, names, released []string) error {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, released))))
	if len(all) == 0 {
		return nil
	}
	objection, err := s.objection(ctx, s, all)
	if err == nil && objection != "" && len(all) > 1 && len(released) > 0 {
		if all, err = s.unneeded(ctx, names, released); err == nil && len(all) > 0 {
			objection, err = s.objection(ctx, s, all)
		}
	}
	switch {
	case err != nil:
		return err
	case objection == "":
		return s.change(ctx, "remove "+list(all), s.removeScript(all))
	case len(names) == 0:
		return nil
	}
	return schemas.Failf(schemas.CodeHost, "cannot remove %s: other packages need it; remove them first, or list them in names too", list(names)).
		WithDetail(objection)
}

// unneeded adds to names those of the released that can go with them.
func (s *session) unneeded(ctx context.Context, names, released []string) ([]string, error) {
	for before := -1; before != len(names); {
		before = len(names)
		for _, name := range released {
			if slices.Contains(names, name) {
				continue
			}
			more := append(slices.Clone(names), name)
			if objection, err := s.objection(ctx, s, more); err != nil {
				return nil, err
			} else if objection == "" {
				names = more
			}
		}
	}
	return names, nil
}

func list(names []string) string { return strings.Join(names, ", ") }
