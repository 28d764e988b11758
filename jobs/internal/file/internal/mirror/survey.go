// Package mirror makes what lies beneath a directory of a host match a manifest.
//
// However many files there are, it takes a few round trips. No link beneath the
// directory can lead it outside, and it never deletes what it has not seen and named.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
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
	Withdraw kinds.Withdrawal
	Purge    bool
	// Exclude has the names that are left alone.
	Exclude kinds.PathPatterns
	// The rest apply to all entries, where they are set.
	kinds.EntryModes
	UID, GID *int64
	// SparesFoundDirs leaves the directories that were there with their owners and modes.
	SparesFoundDirs bool
	KeptModes       kinds.KeptModes
	// Others is how other resources and trees use the names beneath Path.
	Others map[string]jobs.PathUse
	// Keep backs up files that are about to be overwritten.
	Keep func(context.Context, ...jobs.Entry) error
}

// Survey is how a host differs from a Goal.
type Survey struct {
	scan
	goal       Goal
	recordFile jobs.Entry
	old, next  record
	damaged    bool

	// missing and altered are to be put in place, and misowned need only another mode or owner.
	missing, altered, misowned []tree.Entry
	// unwanted are to be removed. extra are those of them that only a purge takes.
	unwanted, extra []string
	// edited would be unwanted, but hold what no tree put there.
	edited []string
	// former has the files of the recorded tree.
	former map[string]tree.Entry
	// wasDir has all names that the recorded trees claim.
	wasDir map[string]bool
	// obstacle is why the goal cannot be reached.
	obstacle error
}

var errContentsChanged error = schemas.Failf(schemas.CodeConflict, "something else changed its contents while this job worked on them; apply again")

// Look compares a host with a goal. exists says whether the goal's directory does.
func Look(ctx context.Context, host jobs.Host, goal Goal, exists bool) (_ *Survey, err error) {
	if err := checkLengths(goal); err != nil {
		return nil, err
	}
	s := &Survey{goal: goal}
	s.old, s.recordFile, err = readRecord(ctx, host, goal.Record)
	if errors.Is(err, errDamaged) { // All that is there then counts as found.
		s.old, s.damaged = record{}, true
	} else if err != nil {
		return nil, err
	}
	s.former = map[string]tree.Entry{}
	for _, entry := range s.old.entries {
		s.former[entry.Name] = entry
	}
	s.wasDir = map[string]bool{}
	for _, c := range s.old.claims() {
		s.wasDir[c.name] = c.isDir
	}
	s.next = record{Origin: goal.Origin, entries: goal.Manifest, found: map[string]bool{}}
	s.next.SHA256 = cmp.Or(s.next.SHA256, s.old.SHA256)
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

func checkLengths(goal Goal) error {
	for _, entry := range goal.Manifest {
		if length := len(goal.Path) + len("/") + len(entry.Name); length > kinds.MaxTreePath {
			return schemas.Failf(schemas.CodeTooLarge, "the path of %.80q would be %d bytes long; the limit for a path in a tree is %d",
				entry.Name, length, kinds.MaxTreePath)
		}
	}
	return nil
}

// statClaims looks at the names of the old tree and the next, and at some more.
func (s *Survey) statClaims(ctx context.Context, host jobs.Host, more []string) (err error) {
	claimed := lists.Map(slices.Concat(s.old.claims(), s.next.claims()), func(c claim) string { return c.name })
	s.scan, err = statAll(ctx, host, s.goal.Path, append(claimed, more...))
	return err
}

// scanHost returns all names beneath the directory if that is to be purged.
func (s *Survey) scanHost(ctx context.Context, host jobs.Host) (listed []string, err error) {
	if s.goal.Purge {
		if listed, err = listAll(ctx, host, s.goal.Path, s.goal.Exclude); err != nil {
			return nil, err
		}
	}
	if err := s.statClaims(ctx, host, lists.Except(listed, s.goal.Exclude.Cover)); err != nil {
		return nil, err
	}
	if s.root == "/" {
		return nil, errRoot
	}
	if err := s.followLinks(ctx, host); err != nil {
		return nil, err
	}
	// A file is read only if it may be one that is wanted, or that we wrote.
	files := map[string]bool{}
	var links []string
	for _, entry := range s.next.entries {
		switch held := s.nodes[entry.Name]; {
		case held.kind == schemas.Symlink && entry.Type == schemas.Symlink:
			links = append(links, entry.Name)
		case held.kind == schemas.Regular && (held.size == entry.Size || s.goal.Others[entry.Name].Wrote != nil):
			files[entry.Name] = true
		}
	}
	for _, c := range s.old.claims() {
		if held := s.nodes[c.name]; held.kind == schemas.Regular &&
			(held.size == s.former[c.name].Size || len(s.old.earlier) > 0 || s.goal.Others[c.name].Wrote != nil) {
			files[c.name] = true
		}
	}
	return listed, s.readContents(ctx, host, lists.Keys(files), links)
}

// isForeign reports whether a name is a file with bytes that we did not write.
func (s *Survey) isForeign(name string) bool {
	held := s.nodes[name]
	fingerprint := schemas.Fingerprint(held.content)
	return held.kind == schemas.Regular && held.size > 0 &&
		(held.content == "" || held.content != s.former[name].SHA256 && !s.old.earlier[fingerprint] && !slices.Contains(s.goal.Others[name].Wrote, fingerprint))
}

var errRoot error = schemas.Failf(schemas.CodeHost, "leads to the root directory, whose contents are never managed; choose another path")

// isFound reports whether what the host has under a name was there before any tree.
func (s *Survey) isFound(name string) bool {
	_, claimed := s.wasDir[name]
	return !claimed && !s.goal.Others[name].Made || s.old.found[name]
}

// isInTheWay reports whether the host has a link or file of its own where the entry is to be a directory.
func (s *Survey) isInTheWay(entry tree.Entry) bool {
	held, exists := s.nodes[entry.Name]
	claimedAsDir, claimed := s.wasDir[entry.Name]
	return entry.Type == schemas.Directory && exists && held.kind != schemas.Directory &&
		s.isFound(entry.Name) && (claimedAsDir || !claimed) && !s.goal.Purge
}

func (s *Survey) compare() {
	for _, entry := range s.next.entries {
		held, exists := s.nodes[entry.Name]
		use := s.goal.Others[entry.Name]
		found := exists && s.isFound(entry.Name)
		reshaped := exists && (held.kind == schemas.Directory) != (entry.Type == schemas.Directory)
		s.next.found[entry.Name] = found && !reshaped
		switch {
		case !exists:
			s.missing = append(s.missing, entry)
		case held.kind != entry.Type || held.content != entry.SHA256+entry.Target:
			s.altered = append(s.altered, entry)
		default:
			if s.modeOf(entry) != held.mode && entry.Type != schemas.Symlink || s.isMisowned(entry.Name) {
				s.misowned = append(s.misowned, entry)
			}
			continue
		}
		if use.Rival != nil && use.Content != fingerprintOf(entry) && entry.Type != schemas.Directory {
			s.obstacle = jobs.Dispute(*use.Rival, "the content of "+path.Join(s.goal.Path, entry.Name))
		}
		if s.isInTheWay(entry) {
			s.obstacle = schemas.Failf(schemas.CodeHost,
				"%q is to be a directory, but the host has a link or file of its own there, and no link of root's that stays inside path; move that away, or choose another path", entry.Name)
		}
	}
}

func (s *Survey) findUnwanted(listed []string) {
	settled := lists.Set(append(namesOf(s.next.entries), "."))
	for name, use := range s.goal.Others {
		for ; use.Declared && name != "."; name = path.Dir(name) {
			settled[name] = true
		}
	}
	for _, name := range lists.Filter(slices.Concat(listed, lists.Keys(s.wasDir)), s.goal.Exclude.Cover) {
		for ; !settled[name]; name = path.Dir(name) {
			settled[name] = true
		}
	}
	for _, c := range s.old.claims() {
		held, exists := s.nodes[c.name]
		found := s.old.found[c.name]
		spared := found && s.goal.Withdraw != kinds.WithdrawAll && (c.isDir || s.goal.Withdraw == kinds.WithdrawCreated)
		switch {
		case !exists || settled[c.name] || spared || c.isDir != (held.kind == schemas.Directory):
		case s.isForeign(c.name) && s.goal.Withdraw != kinds.WithdrawAll && !s.goal.Purge:
			s.edited = append(s.edited, c.name)
		default:
			s.unwanted, s.next.dropped = append(s.unwanted, c.name), append(s.next.dropped, c)
			settled[c.name], s.next.found[c.name] = true, found
		}
	}
	for _, name := range listed {
		if s.nodes[name].mounted || strings.HasSuffix(name, schemas.LockSuffix) {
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

// Placed has the real paths of the entries that the host has, but for the directories that were there before.
func (s *Survey) Placed() (paths []string) {
	for _, entry := range s.next.entries {
		if held := s.nodes[entry.Name]; held.kind == entry.Type && (held.kind != schemas.Directory || !s.next.found[entry.Name]) {
			paths = append(paths, s.root+"/"+entry.Name)
		}
	}
	return paths
}

// Names are those of the tree's entries, as the host has them.
func (s *Survey) Names() []string { return namesOf(s.next.entries) }

// IsOutdated reports whether the host was last given another tree, or none.
func (s *Survey) IsOutdated() bool {
	return s.recordFile.Type == schemas.Missing || s.damaged || s.old.Origin != s.next.Origin
}

// NeedsContent reports whether a file has to be sent.
func (s *Survey) NeedsContent() bool { return len(s.lacking()) > 0 }

// lacking has the digests of the files that have to be sent.
func (s *Survey) lacking() map[string]bool {
	digests := map[string]bool{}
	for _, entry := range slices.Concat(s.missing, s.altered) {
		if entry.Type == schemas.Regular {
			digests[entry.SHA256] = true
		}
	}
	return digests
}

// lacks goes by content, since a link may have given an entry of the goal another name.
func (s *Survey) lacks() (selected tree.Selection) {
	lacking := s.lacking()
	for i, entry := range s.goal.Manifest {
		if lacking[entry.SHA256] {
			selected.Add(i)
		}
	}
	return selected
}

// State sums the survey up.
func (s *Survey) State() kinds.TreeState {
	state := kinds.TreeState{SHA256: s.old.SHA256, Survey: s}
	if s.damaged {
		state.Spared = "the record of its files is damaged"
	} else if len(s.edited) > 0 {
		state.Spared = string(summary("somebody has edited", s.edited)[0])
	}
	if s.goal.Withdraw != "" {
		if s.recordFile.Type != schemas.Missing {
			state.Differences = []schemas.Drift{"files present"}
		}
		return state
	}
	state.Lacks, state.KeptModes = s.lacks(), s.keptModes()
	state.Differences = slices.Concat(
		summary("missing", namesOf(s.missing)), summary("changed", namesOf(s.altered)),
		summary("mode or owner of", namesOf(s.misowned)), summary("extra", s.unwanted))
	if len(state.Differences) > 0 {
		state.SHA256 = schemas.Digest([]byte(s.old.SHA256 + schemas.JoinDrift(state.Differences, "\n")))
	}
	if s.IsOutdated() {
		state.Differences = append([]schemas.Drift{"source"}, state.Differences...)
	}
	return state
}

func namesOf(entries []tree.Entry) []string {
	return lists.Map(entries, func(entry tree.Entry) string { return entry.Name })
}

func summary(what string, names []string) []schemas.Drift {
	switch len(names) {
	case 0:
		return nil
	case 1:
		return []schemas.Drift{schemas.Driftf("%s %.80q", what, names[0])}
	}
	return []schemas.Drift{schemas.Driftf("%s %.80q and %d more", what, names[0], len(names)-1)}
}
