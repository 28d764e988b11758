// Package mirror makes what lies beneath a directory of a host match a manifest.
//
// However many files there are, it takes a few round trips. It never follows a
// link beneath the directory, and never deletes what it has not seen and named.
package mirror

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/tree"
)

// Goal is what is wanted beneath a directory.
type Goal struct {
	Path string
	// Record is the file in which the host remembers the tree.
	Record string
	// Origin, if it lacks a digest, takes the recorded one.
	Origin Origin
	// Manifest, if nil, is the recorded one.
	Manifest tree.Manifest
	Withdraw schemas.Withdrawal
	Purge    bool
	// The rest apply to all entries, where they are set.
	FileMode, DirMode *schemas.Mode
	UID, GID          *int64
}

// Survey is how a host differs from a Goal.
type Survey struct {
	scan
	goal       Goal
	recordFile jobs.Entry
	old, next  record

	// missing and altered are to be put in place, and misowned need only another mode or owner.
	missing, altered, misowned []tree.Entry
	lacks                      tree.Selection
	// unwanted are to be removed. extra are those of them that only a purge takes.
	unwanted, extra []string
	// obstacle is why the goal cannot be reached.
	obstacle error
}

const setgid schemas.Mode = 0o2000

var errMeddled error = schemas.Failf(schemas.CodeConflict, "something else changed its contents while this job worked on them; apply again")

// Look compares a host with a goal. exists says whether the goal's directory does.
func Look(ctx context.Context, host jobs.Host, goal Goal, exists bool) (_ *Survey, err error) {
	s := &Survey{goal: goal}
	if s.old, s.recordFile, err = readRecord(ctx, host, goal.Record); err != nil {
		return nil, err
	}
	s.next = record{Origin: goal.Origin, entries: goal.Manifest, found: map[string]bool{}}
	if s.next.SHA256 == "" {
		s.next.SHA256 = s.old.SHA256
	}
	if goal.Withdraw != "" {
		s.next.entries = nil
	} else if goal.Manifest == nil {
		s.next.entries = s.old.entries
	}
	var listed []string
	if exists {
		if listed, err = s.scanHost(ctx, host); err != nil {
			return nil, err
		}
	}
	s.compare()
	s.findUnwanted(listed)
	return s, nil
}

// scanHost returns all names beneath the directory if that is to be purged.
func (s *Survey) scanHost(ctx context.Context, host jobs.Host) (listed []string, err error) {
	if s.goal.Purge {
		if listed, err = listAll(ctx, host, s.goal.Path); err != nil {
			return nil, err
		}
	}
	names := slices.Clone(listed)
	for _, c := range slices.Concat(s.old.claims(), s.next.claims()) {
		names = append(names, c.name)
	}
	if s.scan, err = statAll(ctx, host, s.goal.Path, names); err != nil {
		return nil, err
	}
	if s.root == "/" {
		return nil, errRoot
	}
	var files, links []string
	for _, entry := range s.next.entries {
		switch held := s.nodes[entry.Name]; {
		case held.kind != entry.Type:
		case held.kind == schemas.Symlink:
			links = append(links, entry.Name)
		case held.kind == schemas.Regular && held.size == entry.Size:
			files = append(files, entry.Name)
		}
	}
	return listed, s.readContents(ctx, host, files, links)
}

var errRoot error = schemas.Failf(schemas.CodeHost, "leads to the root directory, whose contents are never managed; choose another path")

func (s *Survey) compare() {
	wasDir := map[string]bool{}
	for _, c := range s.old.claims() {
		wasDir[c.name] = c.isDir
	}
	for i, entry := range s.next.entries {
		held, exists := s.nodes[entry.Name]
		claimedAsDir, claimed := wasDir[entry.Name]
		found := exists && (!claimed || s.old.found[entry.Name])
		reshaped := exists && (held.kind == schemas.Directory) != (entry.Type == schemas.Directory)
		s.next.found[entry.Name] = found && !reshaped
		switch {
		case !exists:
			s.missing = append(s.missing, entry)
		case held.kind != entry.Type || held.content != entry.SHA256+entry.Target:
			s.altered = append(s.altered, entry)
		default:
			if s.modeOf(entry) != held.mode && entry.Type != schemas.Symlink || s.isMisowned(held) {
				s.misowned = append(s.misowned, entry)
			}
			continue
		}
		if entry.Type == schemas.Regular {
			s.lacks.Add(i)
		}
		// Such a link may be the system's own, like /usr/local/man.
		if reshaped && entry.Type == schemas.Directory && found && (claimedAsDir || !claimed) && !s.goal.Purge {
			s.obstacle = schemas.Failf(schemas.CodeHost,
				"%q is to be a directory, but the host has a link or file of its own there; move that away, or choose another path", entry.Name)
		}
	}
}

// modeOf is the mode that an entry is to have.
func (s *Survey) modeOf(entry tree.Entry) schemas.Mode {
	held, mode := s.nodes[entry.Name], entry.Mode
	switch {
	case entry.Type == schemas.Regular && s.goal.FileMode != nil:
		if mode = *s.goal.FileMode; entry.Mode&0o100 != 0 {
			mode |= (mode & 0o444) >> 2
		}
	case entry.Type != schemas.Directory:
	case s.goal.DirMode != nil:
		mode = *s.goal.DirMode
	case s.next.found[entry.Name]:
		mode = held.mode
	case held.kind == schemas.Directory:
		mode |= held.mode & setgid
	default:
		mode |= s.nearest(entry.Name).mode & setgid
	}
	return mode
}

// nearest is the lowest directory above name that the host has.
func (s *Survey) nearest(name string) node {
	for name = path.Dir(name); name != "." && s.nodes[name].kind != schemas.Directory; {
		name = path.Dir(name)
	}
	return s.nodes[name]
}

func (s *Survey) isMisowned(held node) bool {
	return s.goal.UID != nil && *s.goal.UID != held.uid || s.goal.GID != nil && *s.goal.GID != held.gid
}

func (s *Survey) findUnwanted(listed []string) {
	settled := map[string]bool{".": true}
	for _, entry := range s.next.entries {
		settled[entry.Name] = true
	}
	for _, c := range s.old.claims() {
		held, exists := s.nodes[c.name]
		found := s.old.found[c.name]
		spared := found && s.goal.Withdraw != schemas.WithdrawAll && (c.isDir || s.goal.Withdraw == schemas.WithdrawCreated)
		if exists && !settled[c.name] && !spared && c.isDir == (held.kind == schemas.Directory) {
			s.unwanted, s.next.dropped = append(s.unwanted, c.name), append(s.next.dropped, c)
			settled[c.name], s.next.found[c.name] = true, found
		}
	}
	for _, name := range listed {
		if s.nodes[name].mounted || strings.HasSuffix(name, jobs.LockSuffix) {
			for ; name != "."; name = path.Dir(name) {
				settled[name] = true
			}
		}
	}
	for _, name := range listed {
		if _, exists := s.nodes[name]; exists && !settled[name] {
			s.extra = append(s.extra, name)
		}
	}
	slices.Sort(s.extra)
	s.unwanted = append(s.unwanted, s.extra...)
}

// Goal is what the survey was made for.
func (s *Survey) Goal() Goal { return s.goal }

// IsOutdated reports whether the host was last given another tree, or none.
func (s *Survey) IsOutdated() bool {
	return s.recordFile.Type == schemas.Missing || s.old.Origin != s.next.Origin
}

// NeedsContent reports whether a file has to be sent.
func (s *Survey) NeedsContent() bool { return len(s.lacks) > 0 }

// State sums the survey up.
func (s *Survey) State() schemas.TreeState {
	state := schemas.TreeState{SHA256: s.old.SHA256, Survey: s}
	if s.goal.Withdraw != "" {
		if s.recordFile.Type != schemas.Missing {
			state.Differences = []string{"files present"}
		}
		return state
	}
	if s.goal.Manifest != nil {
		state.Lacks = s.lacks
	}
	state.Differences = slices.Concat(
		summary("missing", namesOf(s.missing)), summary("changed", namesOf(s.altered)),
		summary("mode or owner of", namesOf(s.misowned)), summary("extra", s.unwanted))
	if len(state.Differences) > 0 {
		state.SHA256 = schemas.Digest([]byte(s.old.SHA256 + strings.Join(state.Differences, "\n")))
	}
	if s.IsOutdated() {
		state.Differences = append([]string{"source"}, state.Differences...)
	}
	return state
}

func namesOf(entries []tree.Entry) []string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	return names
}

func summary(what string, names []string) []string {
	switch len(names) {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("%s %.80q", what, names[0])}
	}
	return []string{fmt.Sprintf("%s %.80q and %d more", what, names[0], len(names)-1)}
}
