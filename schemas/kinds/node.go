package kinds

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Ownership is the mode, owner and group that a spec wants. What is unset is not managed.
type Ownership struct {
	Mode  schemas.ModeChange `json:"mode,omitempty" attr:"importable,cleaned"`
	Owner field.AccountName  `json:"owner,omitempty" attr:"importable"`
	UID   *field.ID          `json:"uid,omitempty" attr:"importable,conflicts=owner,same_as=owner"`
	Group field.AccountName  `json:"group,omitempty" attr:"importable"`
	GID   *field.ID          `json:"gid,omitempty" attr:"importable,conflicts=group,same_as=group"`
}

func (o Ownership) drift(found Node) (drift []schemas.Drift) {
	if !o.Mode.Holds(found.Mode, found.Type == schemas.Directory) {
		drift = append(drift, schemas.Driftf("mode %s", found.Mode))
	}
	if o.Owner != "" && string(o.Owner) != found.Owner || o.UID != nil && int64(*o.UID) != found.UID {
		drift = append(drift, schemas.Driftf("owner %s", cmp.Or(found.Owner, strconv.FormatInt(found.UID, 10))))
	}
	if o.Group != "" && string(o.Group) != found.Group || o.GID != nil && int64(*o.GID) != found.GID {
		drift = append(drift, schemas.Driftf("group %s", cmp.Or(found.Group, strconv.FormatInt(found.GID, 10))))
	}
	return drift
}

// NamesAccount reports whether it has an owner or a group.
func (o Ownership) NamesAccount() bool {
	return o.Owner != "" || o.UID != nil || o.Group != "" || o.GID != nil
}

// wants has the owner and the group, and one more attribute.
func (o Ownership) wants(attribute, value string) map[string]string {
	return wants(map[string]string{attribute: value, "owner": string(o.Owner), "uid": idText(o.UID), "group": string(o.Group), "gid": idText(o.GID)})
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

// ParentOptions is how a file or a directory treats the directories above it.
type ParentOptions struct {
	// Parents creates those that are missing.
	Parents bool `json:"parents,omitempty" attr:"optional,setting,apply_only"`
	// PruneTo, in a removal, also removes empty parents up to and including this one.
	PruneTo field.Path `json:"prune_to,omitempty"`
}

// nodeDocs describes Ownership and ParentOptions.
var nodeDocs = catalog.Docs{
	"mode": "Permission bits in octal, such as `0644`, or symbolic as for chmod, such as `u=rw,go=` or `go-w`. Unset, they are not managed. " +
		"A symbolic mode manages only the bits that it names; something new gets the others as it would without `mode`.",
	"owner":   "The owner's name. Unset, it is not managed.",
	"uid":     "The owner's id, in place of `owner`.",
	"group":   "The group's name. Unset, it is not managed.",
	"gid":     "The group's id, in place of `group`.",
	"parents": "Create the directories above `path` that are missing. Destroy removes them again if they are empty.",
}

// Node is what a host holds at a path.
type Node struct {
	Type schemas.FileType `json:"type,omitempty"`
	// LinkedTo is where the path leads if it is a symbolic link. The other fields describe that.
	LinkedTo string `json:"linked_to,omitempty"`
	// MissingFrom is the topmost missing parent. It is reported only with Parents.
	MissingFrom   string `json:"missing_from,omitempty"`
	schemas.Owned `json:"ownership,omitzero"`
}

// drift settles the cases in which the node's existence or type alone decides.
func (n Node) drift(ensure schemas.Ensure, wanted schemas.FileType) (drift []schemas.Drift, settled bool) {
	if n.Type != schemas.Missing && n.Type != wanted && ensure != schemas.Absent {
		return []schemas.Drift{schemas.Driftf("not a %s", wanted)}, true
	}
	return ensure.Drift(n.Type != schemas.Missing || ensure == schemas.Absent && n.LinkedTo != "")
}

// WantsMode is the attribute of Wants that holds a schemas.ModeChange.
const WantsMode = "mode"

// Agree reports whether two resources can both have what they want of an attribute of one thing.
func Agree(attribute string, mine, theirs map[string]string) bool {
	other, set := theirs[attribute]
	if !set || other == mine[attribute] {
		return true
	}
	change, otherChange := schemas.ModeChange(mine[attribute]), schemas.ModeChange(other)
	return attribute == WantsMode && (change.IsSymbolic() || otherChange.IsSymbolic()) && change.Check() == nil && otherChange.Check() == nil &&
		change.AgreesWith(otherChange, mine["type"] == string(schemas.Directory))
}

// declareNode is the declaration of a file or directory, and those of the parents that come with it.
func declareNode(at string, sort schemas.FileType, ensure schemas.Ensure, ownership Ownership, found Node, looked bool) (node schemas.Declaration, parents []schemas.Declaration) {
	if ensure == schemas.Absent {
		return schemas.Declaration{Thing: at, Absent: true}, nil
	}
	node = schemas.Declaration{Thing: at, Needs: ownership.accounts(), Wants: ownership.wants("type", string(sort))}
	if ownership.Mode != "" {
		node.Wants[WantsMode] = ownership.Mode.Clean()
	}
	if found.LinkedTo != "" {
		node.Thing, node.Name, node.Needs = found.LinkedTo, at, append(node.Needs, at)
	}
	if sort == schemas.Directory {
		node.Removal = removeEmptyDir(node.Thing)
	} else {
		node.Removal = removeFile(node.Thing)
	}
	if looked && found.Type == schemas.Missing {
		node.Undo = node.Removal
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
	return schemas.StepOf(Dir{Path: field.Path(dir), Ensure: schemas.Absent, IfEmpty: true})
}

func removeFile(file string) *schemas.UndoStep {
	return schemas.StepOf(File{Path: field.FilePath(file), Ensure: schemas.Absent, Report: FileReport{Digest: true}})
}

func nodeEffect(at string, ensure schemas.Ensure, ownership Ownership, parentage ParentOptions, before Node) schemas.Effect {
	effect := schemas.Effect{Verb: ensure.Verb(), Thing: at}
	if ensure != schemas.Absent && before.Type != schemas.Missing {
		effect.Leave(ownership.Mode == "", "mode")
		effect.Leave(ownership.Owner == "" && ownership.UID == nil, "owner", "uid")
		effect.Leave(ownership.Group == "" && ownership.GID == nil, "group", "gid")
		effect.Leave(!parentage.Parents, "parents")
	}
	return effect
}
