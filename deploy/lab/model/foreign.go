package main

import (
	"fmt"
	"maps"
	"path"
	"slices"
)

type writeKind string

const (
	newFile     writeKind = "foreign file in a directory"
	extraLine   writeKind = "foreign line among managed ones"
	overManaged writeKind = "foreign line in a file that is or will be managed"
)

var writeKinds = []writeKind{newFile, extraLine, overManaged}

// A write appends a line to a file behind the provider's back. It is left out if the file has no directory.
type write struct {
	kind       writeKind
	host       int
	path, line string
}

func (w write) String() string {
	return fmt.Sprintf("%q to %s:%s", w.line, hostName(w.host), w.path)
}

// drawWrite mostly aims at what the step touches.
func (d *drawer) drawWrite(s step) write {
	id := d.newID()
	w := write{kind: extraLine, host: d.IntN(hostCount), path: stockConf, line: fmt.Sprintf("# foreign %d.", id)}
	targets := slices.Concat(s.before.without(s.after), s.after.without(s.before))
	if d.chance(40) {
		targets = slices.Concat(s.before, s.after)
	}
	if len(targets) == 0 {
		return w
	}
	r := pick(d, targets)
	w.host = pick(d, r.hosts.members())
	switch r.kind {
	case line, keys:
		w.path = r.path()
	case directory, user:
		w.kind, w.path = newFile, fmt.Sprint(r.path(), "/foreign", id)
	case file, tree, archive:
		w.kind, w.path = overManaged, pick(d, slices.Sorted(maps.Keys(r.files())))
		// Only the module that is about to be applied can repair it.
		if s.quiet || s.other.on(w.host).writes(w.path) || d.chance(35) {
			w.kind, w.path = newFile, fmt.Sprint(path.Dir(w.path), "/foreign", id)
		}
	}
	return w
}

// foreignData is what a host must not lose.
type foreignData struct {
	writes []write
	// found has the files that are not the provider's to delete, and doubtful those that may not be.
	found, doubtful []string
}

// write reports whether it could make w, before the apply of s.
func (h *host) write(w write, s step) (bool, error) {
	now, err := h.read()
	if err != nil || !now.has(path.Dir(w.path)) || w.kind == extraLine && !now.has(w.path) {
		return false, err
	}
	mode := now[w.path].mode
	if !now.has(w.path) {
		mode = 0o644
	}
	h.foreign.note(w, s)
	return true, h.WriteFile(w.path, []byte(now[w.path].content+w.line+"\n"), mode)
}

func (f *foreignData) note(w write, s step) {
	f.writes = append(f.writes, w)
	switch {
	case !s.before.on(w.host).writes(w.path) || !s.after.on(w.host).writes(w.path):
		f.found = append(f.found, w.path)
	case len(s.destroyed().on(w.host)) > 0:
		// The edited file is repaired if the create comes first, and left and then found if the destroy does.
		f.doubtful = append(f.doubtful, w.path)
	}
}

// destroyed returns the resources that Terraform lists as destroyed or replaced, but for a rename.
func (s step) destroyed() module {
	return s.before.where(func(old resource) bool {
		r, stays := s.after.byID(old.id)
		return !stays || r.name != old.name || r.generation != old.generation || r.kind.resourceType() != old.kind.resourceType()
	})
}

// mayEmpty returns the directories of a host whose foreign contents the step asks to delete.
func (s step) mayEmpty(host int) (dirs []string) {
	for _, old := range s.destroyed().on(host) {
		held := slices.ContainsFunc(s.declared().on(host), func(r resource) bool {
			// Its own successor holds it only if that is sure to come first.
			comesLater := r.id == old.id && (!r.createFirst || r.address() != old.address())
			return within(r.path(), old.path()) && !comesLater
		})
		if old.deletesContents && !held {
			dirs = append(dirs, old.path())
		}
	}
	return dirs
}
