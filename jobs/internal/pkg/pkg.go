// Package pkg installs, removes and looks for system packages. The steps are
// written once; each manager supplies its commands and the parsers of their output.
package pkg

import (
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// These run a kinds.Pkg, a kinds.PkgSearch and a kinds.PkgList.
var (
	Pkg    = jobs.Annotating(observe, converge)
	Search = jobs.ReadOnly(search)
	List   = jobs.ReadOnly(listInstalled)
)

func observe(ctx context.Context, job jobs.Job, spec kinds.Pkg) (state kinds.PkgState, err error) {
	names := spec.Mentioned()
	if len(names) == 0 {
		return kinds.PkgState{Manager: spec.Manager}, nil
	}
	s, listing, err := survey(ctx, job, spec.Manager, names)
	if err != nil {
		return state, err
	}
	state = kinds.PkgState{Manager: s.name, Found: map[string]kinds.PkgFound{}}
	entries := s.parseInstalled(listing)
	for _, name := range names {
		if found, ok := s.find(entries, name, spec.Version); ok {
			state.Found[name] = found
		}
	}
	switch {
	case spec.Ensure == schemas.Absent:
	case s.name == kinds.Apt:
		err = dropProviders(ctx, job, state.Found)
	case spec.Mark && (s.name == kinds.Dnf || s.name == kinds.Yum):
		err = noteReasons(ctx, s, state)
	}
	if err != nil || !spec.Report.Available {
		return state, err
	}
	if err = s.checkPrivileges(ctx); err == nil {
		state.PkgOffers, err = s.listOffers(ctx, names)
	}
	return state, err
}

func search(ctx context.Context, job jobs.Job, spec kinds.PkgSearch) (kinds.PkgSearchState, error) {
	s, err := open(ctx, job, spec.Manager)
	if err != nil {
		return kinds.PkgSearchState{}, err
	}
	offers, err := s.listOffers(ctx, []string{string(spec.Pattern)})
	return kinds.PkgSearchState{Manager: s.name, PkgOffers: offers}, err
}

func converge(ctx context.Context, job jobs.Job, spec kinds.Pkg, found kinds.PkgState) (annotate func(*kinds.PkgState), err error) {
	if beyond := spec.Changes(found).Outside; len(beyond) > 0 {
		return nil, outside(spec, beyond[0]+" "+found.Found[beyond[0]].Version+" is installed")
	}
	s, err := open(ctx, job, found.Manager)
	if err != nil {
		return nil, err
	}
	if !s.privileged {
		return nil, schemas.Failf(schemas.CodePermission, "cannot change the packages of %s: permission denied", s.name)
	}
	annotate = func(after *kinds.PkgState) { after.Unrefreshed = s.unrefreshed }
	if changes := spec.Changes(found); spec.Edits() != "" && len(changes.Mark) == 0 {
		return annotate, s.installTogether(ctx, found, changes.Install)
	}
	if err := s.finishPending(ctx); err != nil {
		return nil, err
	}
	return annotate, s.apply(ctx, spec, found)
}

// apply installs before it removes, so that a misspelt name loses nothing.
func (s *session) apply(ctx context.Context, spec kinds.Pkg, found kinds.PkgState) error {
	changes := spec.Changes(found)
	if names := slices.Concat(changes.Install, changes.Replace); len(names) > 0 {
		if err := s.install(ctx, spec, found, names); err != nil {
			return err
		}
	}
	wanted := lists.Map(changes.Mark, found.Package)
	if err := s.change(ctx, "mark "+list(wanted), s.markWanted, wanted); err != nil {
		return err
	}
	if err := s.change(ctx, "unpin "+list(spec.Unpin), s.unpin, lists.Filter(spec.Unpin, found.Removable)); err != nil {
		return err
	}
	removed, err := s.remove(ctx, changes.Remove, lists.Filter(spec.Release, found.Removable), spec.AllowRemovals)
	if err != nil {
		return err
	}
	unwanted := lists.Without(lists.Filter(spec.Unmark, found.Removable), removed)
	return s.change(ctx, "mark "+list(unwanted), s.markDependency, unwanted)
}

func outside(spec kinds.Pkg, fact string) error {
	return schemas.Failf(schemas.CodeRejected,
		"%s, which is outside version_constraint %q; set version to one within it, or change the constraint", fact, spec.Constraint)
}

func list(names []string) string { return strings.Join(names, ", ") }

func listInstalled(ctx context.Context, job jobs.Job, spec kinds.PkgList) (kinds.Listing, error) {
	s, err := open(ctx, job, spec.Manager)
	if err != nil {
		return kinds.Listing{}, err
	}
	script := s.listAll
	if spec.Manual {
		script = s.listManual
	}
	if script == "" {
		return kinds.Listing{}, schemas.Failf(schemas.CodeUnsupported, "%s cannot tell which packages were asked for; leave manual unset", s.name)
	}
	printed, err := jobs.Must(ctx, s.ask, "read the package database", script)
	return kinds.Listing{Manager: s.name, Names: lists.Sorted(strings.Fields(printed))}, err
}
