package mirror

import (
	"cmp"
	"path"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/tree"
)

// Bits of a mode.
const (
	setgid          schemas.Mode = 0o2000
	groupAndOthers  schemas.Mode = 0o077
	reading         schemas.Mode = 0o444
	writingByOthers schemas.Mode = 0o022
)

// modeOf is the mode that an entry is to have.
func (s *Survey) modeOf(entry tree.Entry) schemas.Mode {
	if asked := s.askedMode(entry); asked != nil {
		return *asked
	}
	held, mode := s.nodes[entry.Name], s.goal.KeptModes.Bound(entry.Name, entry.Mode)
	if held.kind == entry.Type {
		mode &^= s.withheld(entry)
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

// askedMode is nil unless the configuration sets one for the entry.
func (s *Survey) askedMode(entry tree.Entry) *schemas.Mode {
	switch own, ofFiles := s.goal.Others[entry.Name].Mode, s.goal.FileMode; {
	case own != nil:
		return own
	case entry.Type == schemas.Directory:
		return s.goal.DirMode
	case entry.Type != schemas.Regular || ofFiles == nil:
		return nil
	case entry.Mode&0o100 != 0:
		return new(*ofFiles | (*ofFiles&reading)>>2)
	}
	return s.goal.FileMode
}

// withheld are the rights that an entry must not gain: the host hides it from its group or from others, and the source has not asked for that.
func (s *Survey) withheld(entry tree.Entry) (rights schemas.Mode) {
	held, found := s.nodes[entry.Name].mode, s.next.found[entry.Name]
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

// keptModes are few enough to fit in an event.
func (s *Survey) keptModes() kinds.KeptModes {
	const most = 200
	kept, mask := kinds.KeptModes{}, schemas.Mode(0o777)
	for _, entry := range s.next.entries {
		mode := s.modeOf(entry)
		if lacked := entry.Mode &^ mode & groupAndOthers; lacked != 0 && s.askedMode(entry) == nil {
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

// askedOwner has nil for what the goal leaves open.
func (s *Survey) askedOwner(name string) (uid, gid *int64) {
	spared := s.goal.SparesFoundDirs && s.next.found[name] && s.nodes[name].kind == schemas.Directory
	if spared || s.goal.Others[name].Owned {
		return nil, nil
	}
	return s.goal.UID, s.goal.GID
}

func (s *Survey) isMisowned(name string) bool {
	uid, gid := s.askedOwner(name)
	return uid != nil && *uid != s.nodes[name].uid || gid != nil && *gid != s.nodes[name].gid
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
