package kinds

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// declareNode is the declaration of a file or directory, and those of the parents that come with it.
func declareNode(at string, sort schemas.FileType, ensure schemas.Ensure, ownership Ownership, found Node) (node schemas.Declaration, parents []schemas.Declaration) {
	at = path.Clean(at)
	if ensure == schemas.Absent {
		return schemas.Declaration{Thing: at, Absent: true}, nil
	}
	node = schemas.Declaration{Thing: at, Needs: ownership.accounts(), Wants: ownership.wants()}
	if node.Wants["type"] = string(sort); found.LinkedTo != "" {
		node.Thing, node.Name, node.Needs = found.LinkedTo, at, append(node.Needs, at)
	}
	return node, declareParents(path.Dir(node.Thing), found.MissingFrom)
}

// declareParents covers the directories from top down to dir.
func declareParents(dir, top string) (parents []schemas.Declaration) {
	for ; top != "" && dir != "/" && strings.HasPrefix(dir+"/", top+"/"); dir = path.Dir(dir) {
		parents = append(parents, Incidental(dir, true, ""))
	}
	return parents
}

// Incidental declares a directory, or a file with the given content, that we have made for the sake of something in it.
func Incidental(at string, isDir bool, fingerprint string) schemas.Declaration {
	if isDir {
		return schemas.Declaration{Thing: at, Incidental: true, Undo: removeEmptyDir(at)}
	}
	return schemas.Declaration{Thing: at, Incidental: true, Undo: removeFile(at), Writes: fingerprint}
}

func removeEmptyDir(dir string) *schemas.UndoStep {
	return schemas.StepOf(Dir{Path: dir, Ensure: schemas.Absent, IfEmpty: true})
}

func removeFile(file string) *schemas.UndoStep {
	return schemas.StepOf(File{Path: file, Ensure: schemas.Absent, Report: FileReport{Digest: true}})
}

func (o Ownership) accounts() (things []string) {
	if o.Owner != "" {
		things = append(things, userThing(o.Owner))
	}
	if o.Group != "" {
		things = append(things, groupThing(o.Group))
	}
	return things
}

func (o Ownership) wants() wants {
	w := wants{}.text("owner", o.Owner).text("group", o.Group).number("uid", o.UID).number("gid", o.GID)
	if o.Mode != nil {
		w["mode"] = o.Mode.String()
	}
	return w
}

// wants builds a Declaration's Wants, without what is unset.
type wants map[string]string

func (w wants) text(attribute, value string) wants {
	if value != "" {
		w[attribute] = value
	}
	return w
}

func (w wants) number(attribute string, value *int64) wants {
	if value != nil {
		w[attribute] = strconv.FormatInt(*value, 10)
	}
	return w
}

// WantsContent is the attribute of Wants that no resource may edit a part of.
const WantsContent = "content"

var emptyFile = schemas.FingerprintOf("")

// Fingerprint implements Fingerprinted.
func (s FileState) Fingerprint() string {
	switch {
	case s.Type == schemas.Missing && s.LinkedTo == "":
		return ""
	case s.Type != schemas.Regular || s.LinkedTo != "":
		return "no file"
	}
	return schemas.Fingerprint(s.SHA256)
}

// Declare implements Declarer.
func (f File) Declare(change schemas.Change) []schemas.Declaration {
	found, _ := change.Before.(FileState)
	f.SHA256, f.Content, f.ContentBase64, f.ContentWO = f.Digest(), nil, nil, nil // So it is hashed once.
	return f.declare(change, f.NeedsContent(found), cmp.Or(schemas.Fingerprint(f.Digest()), emptyFile))
}

func (f File) declare(change schemas.Change, written bool, content string) []schemas.Declaration {
	found, looked := change.Before.(FileState)
	file, parents := declareNode(f.Path, schemas.Regular, f.Ensure, f.Ownership, found.Node)
	if file.Absent {
		return []schemas.Declaration{file}
	}
	wants(file.Wants).text(WantsContent, schemas.Fingerprint(f.Digest()))
	if file.Removal = removeFile(file.Thing); looked && found.Type == schemas.Missing {
		file.Undo = file.Removal
	}
	if file.Holds = schemas.Fingerprint(found.SHA256); looked && written {
		file.Writes = content
	}
	if written && found.Type == schemas.Regular && found.Size > 0 {
		file.Overwrites = file.Thing
	}
	return append([]schemas.Declaration{file}, parents...)
}

// Admits reports whether the file's content has a line or block that another resource declares, or lacks one that is to be absent.
// Where it cannot tell, as of content that is not inline, it says yes.
func (f File) Admits(part string, absent bool) bool {
	content := f.Inline()
	if content == nil || !strings.Contains(part, "//line:") && !strings.Contains(part, "//block:") {
		return true
	}
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte("\uFEFF"))) {
		text := strings.TrimSuffix(strings.TrimSuffix(string(line), "\n"), "\r")
		marker, marks := ParseMarker(text)
		if strings.HasSuffix(part, "//line:"+schemas.FingerprintOf(text)) || marks && strings.HasSuffix(part, "//"+schemas.ThingIn("", "block", marker.Name)) {
			return !absent
		}
	}
	return absent
}

// Declare implements Declarer.
func (d Download) Declare(change schemas.Change) []schemas.Declaration {
	file := d.File()
	found, _ := change.Before.(FileState)
	after, _ := change.After.(FileState)
	all := file.declare(change, d.Refetch || file.NeedsContent(found), cmp.Or(schemas.Fingerprint(file.SHA256), schemas.Fingerprint(after.SHA256), schemas.AnyContent))
	if file.SHA256 == "" && d.Ensure != schemas.Absent {
		all[0].Wants[WantsContent] = schemas.FingerprintOf(d.URL)
	}
	return all
}

// Unprompted implements Prompted.
func (d Download) Unprompted() schemas.Spec {
	d.Refetch = false
	return d
}

// Declare implements Declarer.
func (d Dir) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(DirState)
	dir, more := declareNode(d.Path, schemas.Directory, d.Ensure, d.Ownership, found.Node)
	if dir.Absent {
		return []schemas.Declaration{dir}
	}
	if dir.Removal = removeEmptyDir(dir.Thing); looked && found.Type == schemas.Missing {
		dir.Undo = dir.Removal
	}
	dir.Purge = schemas.StepIf(d.Recursive, Dir{Path: dir.Thing, Ensure: schemas.Absent, Recursive: true})
	if d.IsPlaced() {
		more = append(more, d.declareAt(dir, func(t Tree) schemas.Spec { return Dir{Path: dir.Thing, Tree: t} }))
	}
	return append([]schemas.Declaration{dir}, more...)
}

// Leaves implements Leaver.
func (d Dir) Leaves(found any) string {
	state, _ := found.(DirState)
	switch {
	case !d.IfEmpty:
		return ""
	case state.LinkedTo != "" || state.Type != schemas.Missing && state.Type != schemas.Directory:
		return "it is no longer a directory"
	case state.Occupied:
		return "it holds files that this resource did not put there"
	}
	return ""
}

// Declare implements Declarer.
func (a Archive) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(ArchiveState)
	dir, more := declareNode(a.Path, schemas.Directory, schemas.Present, Ownership{}, found.Node)
	dir.Needs = append(dir.Needs, a.Ownership().accounts()...)
	if dir.Removal = removeEmptyDir(dir.Thing); looked && found.Type == schemas.Missing {
		dir.Undo = dir.Removal
	}
	return append([]schemas.Declaration{dir, a.declareAt(dir, func(t Tree) schemas.Spec { return Archive{Path: dir.Thing, Tree: t} })}, more...)
}

// declareAt leaves it to the tree's own record to tell which files are ours.
func (t Tree) declareAt(dir schemas.Declaration, specOf func(Tree) schemas.Spec) schemas.Declaration {
	return schemas.Declaration{
		Thing: schemas.ThingIn(dir.Thing, "tree", t.Record), Name: schemas.ThingIn(dir.PlannedName(), "tree", t.Record),
		Needs: dir.Needs, Wants: wants{}.text("source", schemas.Fingerprint(t.SHA256)), Opaque: true,
		Undo:    schemas.StepOf(specOf(Tree{Record: t.Record, Withdraw: WithdrawCreated})),
		Removal: schemas.StepOf(specOf(Tree{Record: t.Record, Withdraw: WithdrawAll})),
	}
}

// TreeIn reads the name of a tree's thing.
func TreeIn(thing string) (dir, record string, isTree bool) {
	dir, record, isTree = strings.Cut(thing, "//tree:")
	return dir, schemas.Slashful.Replace(record), isTree
}

// Fingerprint implements Fingerprinted.
func (s LinkState) Fingerprint() string {
	if s.Type == schemas.Missing {
		return ""
	}
	return schemas.FingerprintOf(s.Target)
}

// Declare implements Declarer.
func (l Link) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(LinkState)
	link := schemas.Declaration{Thing: path.Clean(l.Path), Absent: l.Ensure == schemas.Absent}
	if link.Absent {
		return []schemas.Declaration{link}
	}
	link.Wants = wants{"type": string(schemas.Symlink), "target": schemas.FingerprintOf(l.Target)}
	link.Removal = schemas.StepOf(Link{Path: link.Thing, Ensure: schemas.Absent, IfLinked: true})
	if link.Holds = found.Fingerprint(); !looked || found.Target == l.Target {
		return []schemas.Declaration{link}
	}
	if link.Writes = schemas.FingerprintOf(l.Target); found.Type == schemas.Missing {
		link.Undo = link.Removal
	} else {
		link.Undo = schemas.StepIf(IsLinkTarget(l.Path, found.Target), Link{Path: link.Thing, Target: found.Target, IfLinked: true})
	}
	return []schemas.Declaration{link}
}

// declarePart adds to a line or block the file that is made for it.
func declarePart(part schemas.Declaration, file string, creates bool) []schemas.Declaration {
	if part.Edits = path.Clean(file); !creates || part.Absent {
		return []schemas.Declaration{part}
	}
	return []schemas.Declaration{part, Incidental(part.Edits, false, emptyFile)}
}

// Fingerprint implements Fingerprinted.
func (s BlockState) Fingerprint() string { return schemas.Fingerprint(s.SHA256) }

// Declare implements Declarer.
func (b Block) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(BlockState)
	block := schemas.Declaration{Thing: schemas.ThingIn(b.Path, "block", b.Name), Absent: b.Ensure == schemas.Absent, Holds: found.Fingerprint()}
	if block.Absent {
		return declarePart(block, b.Path, false)
	}
	body := schemas.FingerprintOf(b.Body())
	begin, _ := b.Markers()
	block.Wants = wants{"lines": body, "comment": begin.Comment}
	undo := Block{Path: b.Path, Name: b.Name, Ensure: schemas.Absent, ValidateWith: b.ValidateWith}
	block.Removal = schemas.StepOf(undo)
	// Only a block that went to the end of the file has ended its last line.
	after, _ := change.After.(BlockState)
	undo.Unterminate = found.Unterminated && !after.Unterminated
	block.Amends = after.Unterminated && !found.Exists && specIn[Block](change.Earlier(block.Thing)).Unterminate
	if block.Undo = schemas.StepIf(looked && !found.Exists && found.Damage == "", undo); looked && block.Holds != body {
		block.Writes = body
	}
	if block.Writes != "" && found.Exists && block.Holds != emptyFile {
		block.Overwrites = path.Clean(b.Path)
	}
	return declarePart(block, b.Path, looked && !found.FileExists && b.Create)
}

// Declare implements Declarer.
func (c Cron) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(CronState)
	entry := schemas.Declaration{Thing: c.thing(found.Owner), Name: c.thing(""), Absent: c.Ensure == schemas.Absent}
	if c.File != "" {
		entry.Edits = CronDir + c.File
	}
	if entry.Absent {
		return []schemas.Declaration{entry}
	}
	entry.Wants = wants{"command": schemas.FingerprintOf(c.Line(VixieCron))}
	entry.Needs = Ownership{Owner: c.User}.accounts()
	entry.Removal = schemas.StepOf(Cron{Name: c.Name, File: c.File, User: cmp.Or(found.Owner, c.User), Ensure: schemas.Absent})
	if looked && found.Copies == 0 {
		entry.Undo = entry.Removal
	}
	return []schemas.Declaration{entry}
}

func (c Cron) thing(owner string) string {
	if c.File != "" {
		return schemas.ThingIn(CronDir+c.File, "cron", c.Name)
	}
	return schemas.ThingIn("", "cron", cmp.Or(owner, c.User)+":"+c.Name)
}

// without is slices.DeleteFunc on a copy.
func without(names []string, drop func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), drop)
}
