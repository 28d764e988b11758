// Package acl manages entries of POSIX access control lists, with getfacl and setfacl.
package acl

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/acl"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// ACL runs a kinds.ACL.
var ACL = jobs.Stateful(func() jobs.Steps[kinds.ACL, kinds.ACLState] { return &steps{} })

// steps are those of one job.
type steps struct {
	// entries are the spec's as the first look has resolved them, which spares the second its lookups.
	entries []acl.Entry
}

// survey is a path's list, as it is and as it is to be.
type survey struct {
	node          jobs.Entry
	held, changed acl.List
	widened       []acl.Entry
}

func (j *steps) Observe(ctx context.Context, job jobs.Job, spec kinds.ACL) (state kinds.ACLState, err error) {
	removes := spec.Undo != nil || spec.Ensure == schemas.Absent
	node, err := job.Inspect(ctx, spec.Path.Clean(), jobs.Want{})
	switch lacksList := node.Type == schemas.Missing || spec.Default && node.Type != schemas.Directory; {
	case err != nil || lacksList && removes:
		return state, err
	case node.Type == schemas.Missing:
		return blocked(schemas.Failf(schemas.CodeNotFound, "it does not exist; create it first, or correct the path")), nil
	case lacksList:
		return blocked(schemas.Failf(schemas.CodeHost, "is not a directory, and only those have a default list; leave default unset")), nil
	}
	found, err := read(ctx, job, node.Path)
	switch {
	case schemas.HasCode(err, schemas.CodeUnsupported):
		return blocked(err), nil // A package of the same apply may bring the programs.
	case err != nil:
		return state, err
	case spec.AsFound:
		state.Entries, err = namedEntries(ctx, job, found.Of(spec.Default))
		return state, err
	case spec.Undo != nil:
		s := survey{node: node, held: found.Of(spec.Default), changed: found.Restored(spec.Default, slices.Collect(maps.Values(spec.Undo)))}
		return kinds.ACLState{Differs: !maps.Equal(s.held, s.changed), Survey: s}, nil
	}
	if j.entries == nil {
		j.entries, err = resolve(ctx, job, spec, node)
	}
	if schemas.HasCode(err, schemas.CodeNotFound) {
		return blocked(err), nil
	}
	return compare(spec, j.entries, found, node), err
}

func blocked(obstacle error) kinds.ACLState {
	return kinds.ACLState{Obstacle: schemas.AsFailure(obstacle)}
}

// compare takes the spec's entries as resolve returns them.
func compare(spec kinds.ACL, entries []acl.Entry, found acl.Lists, node jobs.Entry) (state kinds.ACLState) {
	s := survey{node: node, held: found.Of(spec.Default)}
	if spec.Ensure == schemas.Absent {
		s.changed = maps.Clone(s.held)
		for _, entry := range entries {
			delete(s.changed, entry.Tag)
		}
		return kinds.ACLState{Differs: len(s.changed) < len(s.held), Survey: s}
	}
	wanted := acl.List{}
	for _, entry := range entries {
		wanted[entry.Tag] = entry.Rights
	}
	s.changed, s.widened = found.Start(spec.Default).With(wanted)
	state = kinds.ACLState{Originals: map[acl.Tag]acl.Original{}, Survey: s}
	written, mask := spec.Parsed(), s.held.GroupBits()
	for n, entry := range entries {
		rights, has := s.held[entry.Tag]
		same := has && rights == entry.Rights
		masked := same && entry.Tag.IsMasked() && (rights&^mask != 0 || mask == 0 && s.changed.GroupBits() != 0 && entry.Tag.IsNamed())
		if same {
			state.Entries = append(state.Entries, spec.Entries[n])
		} else if has {
			state.Entries = append(state.Entries, acl.Entry{Tag: written[n].Tag, Rights: rights}.String())
		}
		if !same || masked {
			state.Originals[written[n].Tag] = found.Original(spec.Default, entry.Tag)
		}
		state.Differs, state.Masked = state.Differs || !same, state.Masked || masked
	}
	return state
}

func (*steps) Converge(ctx context.Context, job jobs.Job, spec kinds.ACL, state kinds.ACLState) error {
	switch {
	case state.Obstacle != nil:
		return state.Obstacle
	case spec.AsFound:
		return schemas.Failf(schemas.CodeNotFound, "its list names no user or group")
	}
	s := state.Survey.(survey)
	if s.widened != nil {
		return schemas.Failf(schemas.CodeHost, "the mask would have to become %s, which would give more to entries that are not named here, so nothing was changed; "+
			"name them too, such as with the rights that they have now: %s", s.changed.GroupBits(), strings.Join(lists.Map(s.widened, acl.Entry.String), ", "))
	}
	if !spec.Default && spec.Undo == nil && s.changed.GroupBits() != s.held.GroupBits() {
		if err := checkMode(ctx, job, s); err != nil {
			return err
		}
	}
	return write(ctx, job, s, spec.Default)
}

// checkMode refuses a mask that another resource would take back, since that is the group's digit of the mode.
func checkMode(ctx context.Context, job jobs.Job, s survey) error {
	const groupDigit = 0o070
	uses, err := job.Managed.Paths(ctx, s.node.Path, "")
	needed := s.node.Mode&^groupDigit | schemas.Mode(s.changed.GroupBits())<<3
	for _, mode := range uses[s.node.Path].Modes {
		if mode.Apply(needed, s.node.Type == schemas.Directory)&groupDigit != needed&groupDigit {
			return schemas.Failf(schemas.CodeDisputed, "these entries need the mode %s, whose group digit is their mask, but another resource sets %s, "+
				"so nothing was changed; give that one this mode or none, and add group::%s here if the owning group is to keep its rights",
				needed, mode, s.held[acl.OwningGroup]&s.held.GroupBits())
		}
	}
	return err
}

func databaseOf(tag acl.Tag) jobs.Database {
	if class, _ := tag.Cut(); class == "user" {
		return jobs.Users
	}
	return jobs.Groups
}

// resolve returns the spec's entries with ids, and without X. In a removal it leaves out an account that the host lacks.
func resolve(ctx context.Context, host jobs.Host, spec kinds.ACL, node jobs.Entry) (entries []acl.Entry, err error) {
	for _, entry := range spec.Parsed() {
		if entry.Rights&acl.Search != 0 && (node.Type == schemas.Directory || node.Mode&0o100 != 0) {
			entry.Rights |= acl.Execute
		}
		entry.Rights &^= acl.Search
		if _, name := entry.Tag.Cut(); name != "" {
			id, err := idOf(ctx, host, databaseOf(entry.Tag), name)
			switch {
			case err != nil:
				return nil, err
			case id == nil && spec.Ensure == schemas.Absent:
				continue
			case id == nil:
				return nil, databaseOf(entry.Tag).NotFound(name)
			}
			entry.Tag = entry.Tag.Named(strconv.FormatInt(*id, 10))
		}
		if slices.ContainsFunc(entries, func(other acl.Entry) bool { return other.Tag == entry.Tag && other.Rights != entry.Rights }) {
			return nil, schemas.Failf(schemas.CodeInvalid, "two of the entries are for %s; keep one", entry.Tag)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func idOf(ctx context.Context, host jobs.Host, database jobs.Database, name string) (*int64, error) {
	if id, err := jobs.ParseID(name); err == nil {
		return &id, nil
	}
	return database.Find(ctx, host, name)
}

// namedEntries has names in place of the ids that have one.
func namedEntries(ctx context.Context, host jobs.Host, list acl.List) (entries []string, err error) {
	for _, tag := range list.Tags() {
		_, digits := tag.Cut()
		id, notNamed := jobs.ParseID(digits)
		if notNamed != nil {
			continue
		}
		name, err := databaseOf(tag).Name(ctx, host, id)
		if err != nil {
			return nil, err
		}
		entries = append(entries, acl.Entry{Tag: tag.Named(cmp.Or(name, digits)), Rights: list[tag]}.String())
	}
	return entries, nil
}
