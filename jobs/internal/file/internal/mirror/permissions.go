package mirror

import (
	"cmp"
	"path"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/tree"
)

// Bits of a mode.
const (
	setgid          schemas.Mode = 0o2000
	setIDs          schemas.Mode = 0o6000
	groupAndOthers  schemas.Mode = 0o077
	reading         schemas.Mode = 0o444
	writingByOthers schemas.Mode = 0o022
)

// modeOf is the mode that an entry is to have.
func (s *Survey) modeOf(entry tree.Entry) schemas.Mode {
	held, asked := s.nodes[entry.Name], s.askedModes(entry)
	if len(asked) == 0 {
		return s.usualMode(entry, held)
	}
	// A right that is asked for can end the withholding of others. The next look must come to the same mode.
	for range 3 {
		mode := s.usualMode(entry, held)
		for _, change := range asked {
			mode = change.Apply(mode, entry.Type == schemas.Directory)
		}
		if held.kind == entry.Type && held.mode == mode {
			break
		}
		held.kind, held.mode = entry.Type, mode
	}
	return held.mode
}

// usualMode is the mode that an entry has if the configuration sets none.
func (s *Survey) usualMode(entry tree.Entry, held node) schemas.Mode {
	mode := s.goal.KeptModes.Bound(entry.Name, entry.Mode)
	if held.kind == entry.Type {
		mode &^= s.withheld(entry, held.mode)
	}
	switch {
	case entry.Type != schemas.Directory:
		return mode
	case s.next.found[entry.Name]:
		return held.mode
	case held.kind == schemas.Directory:
		return mode | held.mode&setgid
	}
	return mode | s.nearest(entry.Name).mode&setgid
}

// askedModes are those that the configuration sets for an entry. The last has the last word.
func (s *Survey) askedModes(entry tree.Entry) []schemas.ModeChange {
	ofAll := s.goal.ModeOf(entry.Type)
	if s.isSpared(entry.Name) {
		ofAll = ""
	}
	if exact, is := ofAll.Octal(); is && entry.Type == schemas.Regular && entry.Mode&0o100 != 0 {
		ofAll = (exact | (exact&reading)>>2).Exactly()
	}
	if ofAll == "" {
		return s.goal.Others[entry.Name].Modes
	}
	return append([]schemas.ModeChange{ofAll}, s.goal.Others[entry.Name].Modes...)
}

// withheld are the rights that an entry must not gain: the host hides it from its group or from others, and the source has not asked for that.
func (s *Survey) withheld(entry tree.Entry, held schemas.Mode) (rights schemas.Mode) {
	found := s.next.found[entry.Name]
	former, known := s.former[entry.Name]
	for _, class := range []schemas.Mode{0o070, 0o007} {
		read := class & reading
		hiddenBySource := known && !found && former.Mode&read == 0
		if held&read == 0 && !hiddenBySource {
			rights |= class
		}
	}
	if found {
		rights |= writingByOthers
	}
	return rights &^ held
}

func isOctal(change schemas.ModeChange) bool { return !change.IsSymbolic() }

// keptModes are few enough to fit in an event.
func (s *Survey) keptModes() kinds.KeptModes {
	const most = 200
	kept, mask := kinds.KeptModes{}, schemas.Mode(0o777)
	for _, entry := range s.next.entries {
		mode := s.modeOf(entry)
		if lacked := entry.Mode &^ mode & groupAndOthers; lacked != 0 && !slices.ContainsFunc(s.askedModes(entry), isOctal) {
			kept[entry.Name] = mode
			mask &^= lacked
		}
	}
	if len(kept) > most {
		return kinds.KeptModes{".": mask}
	}
	return kept
}

// nearest is the lowest directory above name that the host has.
func (s *Survey) nearest(name string) node {
	for name = path.Dir(name); name != "." && s.nodes[name].kind != schemas.Directory; {
		name = path.Dir(name)
	}
	return s.nodes[name]
}

func (s *Survey) isSpared(name string) bool {
	return s.goal.SparesFoundDirs && s.next.found[name] && s.nodes[name].kind == schemas.Directory
}

// askedOwner has nil for what the goal leaves open.
func (s *Survey) askedOwner(name string) (uid, gid *int64) {
	if s.isSpared(name) || s.goal.Others[name].Owned {
		return nil, nil
	}
	return s.goal.UID, s.goal.GID
}

func (s *Survey) isMisowned(name string) bool {
	uid, gid := s.askedOwner(name)
	return s.nodes[name].isMisowned(uid, gid)
}

// ownerOf is chown's argument for a new version of an entry. What the goal leaves open stays as it was.
func (s *Survey) ownerOf(entry tree.Entry) string {
	uid, gid := s.askedOwner(entry.Name)
	if held := s.nodes[entry.Name]; held.kind == entry.Type {
		uid, gid = cmp.Or(uid, &held.uid), cmp.Or(gid, &held.gid)
	} else if above := s.nearest(entry.Name); above.mode&setgid != 0 {
		gid = cmp.Or(gid, &above.gid)
	}
	return jobs.Owner(uid, gid)
}
