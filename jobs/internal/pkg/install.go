package pkg

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// target is a package to install.
type target struct {
	name string
	// version is whole, or empty for the manager's choice.
	version string
	// from is what the host has of it, if anything.
	from kinds.PkgFound
	// file is where it comes from, if not from a repository.
	file string
}

func namesOf(targets []target) []string {
	return lists.Map(targets, func(t target) string { return t.name })
}

func (t target) pinned() bool   { return t.version != "" }
func (t target) replaces() bool { return t.pinned() && t.from.Version != "" }

// install refreshes the index once at most: first if it is stale, or else when it proves to lack something.
func (s *session) install(ctx context.Context, spec kinds.Pkg, found kinds.PkgState, names []string) error {
	stale, err := s.isStale(ctx)
	if err != nil {
		return err
	}
	var missed *schemas.Failure
	if !stale {
		if missed, err = s.tryInstall(ctx, spec, found, names); missed == nil {
			return err
		}
	}
	if err := s.refresh(ctx); err != nil {
		if missed == nil || !schemas.HasCode(err, schemas.CodeHost) {
			return err
		}
		return missed.WithDetail(strings.TrimSpace(missed.Detail + "\n\nThe index could not be refreshed:\n" + schemas.AsFailure(err).Detail))
	}
	missed, err = s.tryInstall(ctx, spec, found, names)
	switch {
	case missed == nil:
		return err
	case len(s.unrefreshed) > 0:
		return missed.WithDetail(strings.TrimSpace(missed.Detail + "\n\nThe sources in " + list(s.unrefreshed) + " could not be refreshed."))
	}
	return missed
}

// tryInstall returns as missed a failure that a newer index may cure.
func (s *session) tryInstall(ctx context.Context, spec kinds.Pkg, found kinds.PkgState, names []string) (missed *schemas.Failure, err error) {
	var offers map[string]kinds.PkgOffer
	if s.file == "" && (spec.Version != "" || spec.Constraint != "") {
		if offers, err = s.available(ctx, names); err != nil {
			return nil, err
		}
	}
	targets := make([]target, len(names))
	for i, name := range names {
		targets[i] = target{name: name, version: string(spec.Version), from: found.Found[name], file: s.file}
		if newer := found.Found[name].Newer; newer != "" {
			if !s.name.Versions().Satisfies(newer, spec.Constraint) {
				return nil, outside(spec, string(s.name)+" would install "+name+" "+newer)
			}
			targets[i].name, targets[i].version = found.Package(name), newer
			continue
		}
		// Of a name that the index lacks, the manager will speak in its own words.
		if offer, listed := offers[name]; listed {
			if targets[i].version, err = s.choose(spec, name, offer); err != nil {
				return schemas.AsFailure(err), nil
			}
		}
	}
	output, err := s.add(ctx, s, targets, s.allowing("install "+list(names), spec.AllowRemovals))
	switch {
	case err != nil:
		return nil, err
	case failedWith(output, s.missed):
		return schemas.Failf(schemas.CodeNotFound, "%s cannot get %s; correct the name or version, or add a repository that has it and what it needs",
			s.name, list(names)).WithDetail(output.Tail()), nil
	}
	return nil, output.Err("install " + list(names))
}

// choose returns the whole version to ask for, if any. It refuses one that would break the constraint.
func (s *session) choose(spec kinds.Pkg, name string, offer kinds.PkgOffer) (version string, err error) {
	coming := offer.Candidate
	if spec.Version != "" {
		at := slices.IndexFunc(offer.Versions, func(version string) bool { return s.name.Versions().Matches(version, spec.Version) })
		if at < 0 {
			const shown = 10
			return "", schemas.Failf(schemas.CodeNotFound, "%s has no version %s of %s; choose one that it has (%s), or add a repository",
				s.name, spec.Version, name, list(offer.Versions[:min(shown, len(offer.Versions))]))
		}
		version, coming = offer.Versions[at], offer.Versions[at]
	}
	if coming != "" && !s.name.Versions().Satisfies(coming, spec.Constraint) {
		return "", outside(spec, string(s.name)+" would install "+name+" "+coming)
	}
	return version, nil
}

// withVersion is a target as apt and apk spell it.
func (t target) withVersion() string {
	if t.file != "" || t.version == "" {
		return cmp.Or(t.file, t.name)
	}
	return t.name + "=" + t.version
}
