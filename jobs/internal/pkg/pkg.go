// Package pkg installs, removes and looks for system packages. The steps are
// written once; each manager supplies its commands and the parsers of their output.
package pkg

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// These run a kinds.Pkg, a kinds.PkgSearch and a kinds.PkgList.
var (
	Pkg    = jobs.Custom(run)
	Search = jobs.ReadOnly(search)
	List   = jobs.ReadOnly(listInstalled)
)

// visit is what the steps of one job share.
type visit struct {
	// looked says that the first look is over. Only that reads the file and refreshes the index.
	looked bool
	file   packageFile
	// stale says why the index could not be refreshed, and unrefreshed which sources were passed over.
	stale       error
	unrefreshed []string
}

func run(ctx context.Context, job jobs.Job, action schemas.Action, spec kinds.Pkg) (jobs.Report, error) {
	if spec.FromFile() {
		defer job.Release(stagingPath)
	}
	v := &visit{}
	return jobs.Annotating(v.observe, v.converge).Steps(ctx, job, action, spec)
}

func (v *visit) observe(ctx context.Context, job jobs.Job, spec kinds.Pkg) (state kinds.PkgState, err error) {
	defer func() { v.looked = true }()
	if spec.FromFile() && !v.looked {
		if v.file, err = readFile(ctx, job, spec); err != nil {
			return state, err
		}
	}
	spec = spec.Resolved(v.file.holds)
	names := spec.Mentioned()
	if len(names) == 0 {
		return kinds.PkgState{Manager: spec.Manager}, nil
	}
	s, listing, err := survey(ctx, job, spec.Manager, names)
	if err != nil {
		return state, err
	}
	state = s.stateOf(spec, s.parseInstalled(listing))
	state.File = v.file.holds
	switch {
	case spec.Ensure == schemas.Absent:
	case s.name == kinds.Apt:
		err = dropProviders(ctx, job, state.Found)
	case spec.Mark && (s.name == kinds.Dnf || s.name == kinds.Yum):
		err = noteReasons(ctx, s, state)
	}
	if err != nil || !spec.Latest && !spec.Report.Available {
		return state, err
	}
	if err = s.checkPrivileges(ctx); err != nil {
		return state, err
	}
	if spec.Latest {
		err = v.lookForUpgrades(ctx, s, &state)
	} else {
		state.PkgOffers, err = s.listOffers(ctx, names)
	}
	return state, err
}

func (s *session) stateOf(spec kinds.Pkg, entries []entry) kinds.PkgState {
	state := kinds.PkgState{Manager: s.name, Found: map[string]kinds.PkgFound{}}
	for _, name := range spec.Mentioned() {
		// No other package stands for that of a file.
		if found, ok := s.find(entries, name, spec.Version); ok && (found.Provider == "" || !spec.FromFile()) {
			state.Found[name] = found
		}
		if spec.Purge && slices.ContainsFunc(entries, func(e entry) bool { return e.residual && slices.Contains(e.names, name) }) {
			state.Residual = append(state.Residual, name)
		}
	}
	return state
}

func (v *visit) lookForUpgrades(ctx context.Context, s *session, state *kinds.PkgState) (err error) {
	if !v.looked {
		if v.stale, err = s.refreshForLatest(ctx); err != nil {
			return err
		}
		v.unrefreshed = s.unrefreshed
	}
	if state.Unrefreshed = v.unrefreshed; v.stale == nil {
		// dnf meets a broken source only here.
		if err = s.noteNewer(ctx, *state); !v.looked && schemas.HasCode(err, schemas.CodeHost) {
			v.stale, err = err, nil
		}
	}
	state.Stale = v.stale != nil
	return err
}

func search(ctx context.Context, job jobs.Job, spec kinds.PkgSearch) (kinds.PkgSearchState, error) {
	s, err := open(ctx, job, spec.Manager)
	if err != nil {
		return kinds.PkgSearchState{}, err
	}
	offers, err := s.listOffers(ctx, []string{string(spec.Pattern)})
	return kinds.PkgSearchState{Manager: s.name, PkgOffers: offers}, err
}

func (v *visit) converge(ctx context.Context, job jobs.Job, spec kinds.Pkg, found kinds.PkgState) (annotate func(*kinds.PkgState), err error) {
	if err := cmp.Or(v.file.unread, v.stale); err != nil {
		return nil, err
	}
	changes := spec.Changes(found)
	if beyond := changes.Outside; len(beyond) > 0 {
		return nil, outside(spec, beyond[0]+" "+found.Found[beyond[0]].Version+" is installed")
	}
	s, err := open(ctx, job, found.Manager)
	if err != nil {
		return nil, err
	}
	if !s.privileged {
		return nil, s.denied()
	}
	if err := s.takeOptions(spec); err != nil {
		return nil, err
	}
	s.unrefreshed = v.unrefreshed
	annotate = func(after *kinds.PkgState) { after.Unrefreshed = s.unrefreshed }
	if spec.Edits() != "" && len(changes.Mark) == 0 {
		return annotate, s.installTogether(ctx, found, changes.Install)
	}
	if err := s.finishPending(ctx); err != nil {
		return nil, err
	}
	if spec.FromFile() && len(changes.Install)+len(changes.Replace) > 0 {
		if s.file, err = v.file.ready(ctx, s, spec); err != nil {
			return nil, err
		}
	}
	return annotate, s.apply(ctx, spec.Resolved(found.File), found)
}

// takeOptions refuses those that the manager cannot honour.
func (s *session) takeOptions(spec kinds.Pkg) error {
	if spec.Purge && s.purge == "" {
		return schemas.Failf(schemas.CodeUnsupported, "%s cannot purge; leave purge unset, and remove the files with system_file", s.name)
	}
	if spec.Recommends == nil {
		return nil
	}
	option, can := s.recommends[*spec.Recommends]
	if !can {
		return schemas.Failf(schemas.CodeUnsupported, "%s cannot honour recommends = %t; leave it unset, and name the packages that you want", s.name, *spec.Recommends)
	}
	s.installOptions = option
	return nil
}

// apply installs before it removes, so that a misspelt name loses nothing.
func (s *session) apply(ctx context.Context, spec kinds.Pkg, found kinds.PkgState) error {
	unpin := lists.Filter(spec.Unpin, found.Removable)
	if spec.Latest && len(unpin) > 0 { // A pin hides the newer versions.
		if err := s.change(ctx, "unpin "+list(unpin), s.unpin, unpin); err != nil {
			return err
		}
		found.Found = maps.Clone(found.Found)
		if err := s.noteNewer(ctx, found); err != nil {
			return err
		}
	}
	changes := spec.Changes(found)
	if names := slices.Concat(changes.Install, changes.Replace, changes.Upgrade); len(names) > 0 {
		if err := s.install(ctx, spec, found, names); err != nil {
			return err
		}
	}
	wanted := lists.Map(changes.Mark, found.Package)
	if err := s.change(ctx, "mark "+list(wanted), s.markWanted, wanted); err != nil {
		return err
	}
	unpin = lists.Unique(append(unpin, lists.Map(changes.Upgrade, found.Package)...)) // They were asked for by version.
	if err := s.change(ctx, "unpin "+list(unpin), s.unpin, unpin); err != nil {
		return err
	}
	removed, err := s.remove(ctx, spec, changes.Remove, lists.Filter(spec.Release, found.HasRemains))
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
