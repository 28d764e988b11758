package record

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// recordedTree is a tree that has an entry. Its files are in a record of its own.
type recordedTree struct {
	dir, record string
	declared    bool
	spared      jobs.Spared
	rival       *schemas.ResourceName
}

// Paths implements jobs.Managed.
func (j *Job) Paths(ctx context.Context, dir, ownTree string) (map[string]jobs.PathUse, error) {
	return j.pathsFor(ctx, j.Origin, dir, ownTree)
}

// pathsFor leaves out what the resource of o says.
func (j *Job) pathsFor(ctx context.Context, o Origin, dir, ownTree string) (map[string]jobs.PathUse, error) {
	uses := map[string]jobs.PathUse{}
	var trees []recordedTree
	err := j.read(ctx, func(d *draft) {
		for thing, e := range d.entries() {
			at := schemas.Whole(thing)
			if _, _, isTree := kinds.TreeIn(thing); !isTree && path.IsAbs(at) && within(at, dir) {
				uses[at] = o.use(d, uses[at], thing == at, e)
			} else if resolved := schemas.Whole(e.Real); !isTree && within(resolved, dir) {
				uses[resolved] = o.use(d, uses[resolved], e.Real == resolved, e)
			} else if within(e.Edits, dir) && !e.released() {
				spareFileAndDir(uses, e.Edits)
			}
		}
		trees = slices.DeleteFunc(o.trees(d, dir), func(t recordedTree) bool { return t.dir == dir && t.record == ownTree })
	})
	if err != nil {
		return nil, err
	}
	return uses, j.addTrees(ctx, uses, trees)
}

// spareFileAndDir is for the file of a thing that has no path for a name, such as a key. The program that reads it insists on modes and owners.
func spareFileAndDir(uses map[string]jobs.PathUse, file string) {
	for _, at := range []string{file, path.Dir(file)} {
		use := uses[at]
		use.Spared.Mode, use.Spared.Owner = true, true
		uses[at] = use
	}
}

// Enforcer implements jobs.Managed.
func (j *Job) Enforcer(at string) (enforcer *jobs.Enforcer) {
	if j.Resource == nil {
		return nil
	}
	// Without a record, the directory's own next apply sees to it.
	_ = j.view(func(d *draft) {
		for _, dir := range append([]string{at}, schemas.Above(at)...) {
			if enforcer = j.enforcerAt(d, dir); enforcer != nil {
				return
			}
		}
	})
	return enforcer
}

func (j *Job) enforcerAt(d *draft, dir string) *jobs.Enforcer {
	e := d.entry(dir)
	if e == nil {
		return nil
	}
	for id, s := range e.Stakes {
		var wanted kinds.Enforcement
		if id != j.id() && json.Unmarshal([]byte(s.Wants[kinds.WantsBeneath]), &wanted) == nil {
			return &jobs.Enforcer{Dir: dir, Enforcement: wanted, Paths: func(ctx context.Context) (map[string]jobs.PathUse, error) {
				return j.pathsFor(ctx, Origin{}, dir, "")
			}}
		}
	}
	return nil
}

func (s stake) namesAccount() bool {
	return cmp.Or(s.Wants["owner"], s.Wants["uid"], s.Wants["group"], s.Wants["gid"]) != ""
}

// MadeAbove implements jobs.Managed.
func (j *Job) MadeAbove(ctx context.Context, at string) (dirs []string, err error) {
	if j.Resource == nil {
		return nil, nil
	}
	err = j.read(ctx, func(d *draft) {
		for _, dir := range schemas.Above(at) {
			if e := d.entry(dir); e != nil && e.Incidental && len(e.Stakes) == 0 {
				dirs = append(dirs, dir)
			}
		}
	})
	return dirs, err
}

// Declared implements jobs.Managed.
func (j *Job) Declared(ctx context.Context, thing string) (declared bool, err error) {
	err = j.read(ctx, func(d *draft) { declared = j.declaredByOthers(d.entry(thing)) })
	return declared, err
}

// declaredByOthers reports whether the thing must stay whatever the job's resource says.
func (o Origin) declaredByOthers(e *entry) bool {
	if e == nil {
		return false
	}
	for id, s := range e.Stakes {
		if id != o.id() && !s.Absent {
			return true
		}
	}
	return e.released() && e.SparedIn == o.Run
}

// use adds what an entry says of a path. Unless it is about the whole, it is about a line or the like.
func (o Origin) use(d *draft, use jobs.PathUse, whole bool, e *entry) jobs.PathUse {
	use.Declared = use.Declared || o.declaredByOthers(e)
	if whole {
		use.Made, use.Wrote = e.Undo != nil, e.Wrote
	}
	for id, s := range e.Stakes {
		if id == o.id() {
			continue
		}
		if mode := s.Wants[kinds.WantsMode]; mode != "" {
			use.Modes = append(use.Modes, schemas.ModeChange(mode))
			slices.Sort(use.Modes)
		}
		use.Owned = use.Owned || s.namesAccount()
		if whole && s.Wants != nil && s.Wants["type"] == "" { // It is no plain file, directory or link.
			use.Spared = jobs.Spared{Mode: true, Owner: true, Beneath: true}
		}
		use.Spared.Beneath = use.Spared.Beneath || s.Wants[kinds.WantsBeneath] != ""
		content := cmp.Or(s.Wants[kinds.WantsContent], s.Wants["target"])
		if rival := d.resource(id); o.isRival(rival) && (content != "" || whole && s.Absent || e.Edits != "" && use.Rival == nil) {
			use.Rival, use.Content = &rival.ResourceName, content
		}
	}
	return use
}

// trees lists those that may have files at or beneath a path.
func (o Origin) trees(d *draft, at string) (trees []recordedTree) {
	for thing, e := range d.entries() {
		dir, record, isTree := kinds.TreeIn(thing)
		if !isTree || !within(at, dir) && !within(dir, at) {
			continue
		}
		t := recordedTree{dir: dir, record: record, declared: o.declaredByOthers(e)}
		for id, s := range e.Stakes {
			if id != o.id() {
				t.spared.Mode, t.spared.Owner = true, t.spared.Owner || s.namesAccount()
			}
			if rival := d.resource(id); o.isRival(rival) {
				t.rival = &rival.ResourceName
			}
		}
		trees = append(trees, t)
	}
	return trees
}

func (j *Job) addTrees(ctx context.Context, uses map[string]jobs.PathUse, trees []recordedTree) error {
	for _, t := range trees {
		files, err := file.TreePaths(ctx, j.host, j.folder, t.dir, t.record)
		if err != nil {
			return err
		}
		for at, theirs := range files {
			use := uses[at]
			use.Declared, use.Made, use.Dir = use.Declared || t.declared, use.Made || theirs.Made, theirs.Dir
			use.Spared.Mode, use.Spared.Owner = use.Spared.Mode || t.spared.Mode, use.Spared.Owner || t.spared.Owner
			use.Wrote = slices.Concat(use.Wrote, theirs.Wrote)
			if t.rival != nil && !theirs.Dir {
				use.Rival, use.Content = t.rival, theirs.Content
			}
			uses[at] = use
		}
	}
	return nil
}

// treesAbove says how the trees that hold a thing use each path.
func (j *Job) treesAbove(ctx context.Context, thing string) (map[string]jobs.PathUse, error) {
	at := schemas.Whole(thing)
	if !path.IsAbs(at) {
		return nil, nil
	}
	var trees []recordedTree
	// A record that cannot be used shows at the next step.
	_ = j.view(func(d *draft) {
		trees = slices.DeleteFunc(j.trees(d, at), func(t recordedTree) bool { return !strings.HasPrefix(at, t.dir+"/") })
	})
	uses := map[string]jobs.PathUse{}
	return uses, j.addTrees(ctx, uses, trees)
}

// shareWithTrees makes what a tree has made the doing of the first declaration's resource too, so that it goes with the last of them.
func shareWithTrees(declarations []declaration, uses map[string]jobs.PathUse) []declaration {
	if len(uses) == 0 {
		return declarations
	}
	first := &declarations[0]
	first.tree = uses[schemas.Whole(first.Thing)]
	if first.Absent {
		return declarations
	}
	if first.tree.Made && first.Thing == schemas.Whole(first.Thing) {
		first.Undo = first.Removal
		if !first.tree.Dir && first.Writes == "" && !slices.Contains(first.tree.Wrote, first.Holds) {
			first.Writes = first.tree.Content
		}
	}
	for _, above := range schemas.Above(first.Thing) {
		if use := uses[above]; use.Made {
			declarations = append(declarations, declaration{Declaration: kinds.Incidental(above, use.Dir, use.Content)})
		}
	}
	return declarations
}
