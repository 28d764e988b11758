// Package file manages files, directories and the lines of text files.
package file

import (
	"cmp"
	"context"
	"path"
	"strings"
	"sync"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/shellwords"
)

// describe turns an entry into a Node. It looks up all names, or only those that the spec uses and those that
// say who may read a private file: on the machine of a replay, the number may be somebody else's.
func describe(ctx context.Context, host jobs.Host, entry jobs.Entry, want kinds.Ownership, parentage kinds.ParentOptions, allNames bool) (kinds.Node, error) {
	node := kinds.Node{Type: entry.Type}
	if entry.Linked {
		node.LinkedTo = entry.Path
	}
	var err error
	if entry.Type == schemas.Missing {
		if parentage.Parents {
			node.MissingFrom, err = topmostMissingParent(ctx, host, entry.Path)
		}
		return node, err
	}
	node.Owned = schemas.Owned{Mode: entry.Mode, UID: entry.UID, GID: entry.GID}
	uid, gid, err := jobs.FindOwners(ctx, host, string(want.Owner), string(want.Group))
	private := entry.Mode&0o004 == 0
	if err == nil && (want.Owner != "" || allNames || private && entry.UID != 0) {
		node.Owner, err = nameOf(ctx, host, jobs.Users, entry.UID, string(want.Owner), uid)
	}
	if err == nil && (want.Group != "" || allNames || private && entry.GID != 0 && entry.Mode&0o070 != 0) {
		node.Group, err = nameOf(ctx, host, jobs.Groups, entry.GID, string(want.Group), gid)
	}
	return node, err
}

// nameOf names an id, preferring the wanted name where the id has several.
func nameOf(ctx context.Context, host jobs.Host, database jobs.Database, id int64, wanted string, wantedID *int64) (string, error) {
	if wantedID != nil && *wantedID == id {
		return wanted, nil
	}
	return database.Name(ctx, host, id)
}

// lookAhead asks for the ids of the wanted names while the caller looks at the path.
// Whoever needs them later shares that answer, or meets the error again.
func lookAhead(ctx context.Context, host jobs.Host, want kinds.Ownership) (wait func()) {
	var asking sync.WaitGroup
	if want.Owner != "" || want.Group != "" {
		asking.Go(func() { _, _, _ = jobs.FindOwners(ctx, host, string(want.Owner), string(want.Group)) })
	}
	return asking.Wait
}

func topmostMissingParent(ctx context.Context, host jobs.Host, of string) (string, error) {
	missing := ""
	for parent := path.Dir(of); parent != "/"; parent = path.Dir(parent) {
		entry, err := host.Inspect(ctx, parent, jobs.Want{})
		if err != nil || entry.Type != schemas.Missing {
			return missing, err
		}
		missing = parent
	}
	return missing, nil
}

// resolve looks up the names in an Ownership. It leaves out a symbolic mode, which needs one to start from.
func resolve(ctx context.Context, host jobs.Host, want kinds.Ownership) (jobs.Permissions, error) {
	uid, gid, err := jobs.FindOwners(ctx, host, string(want.Owner), string(want.Group))
	switch {
	case err != nil:
	case want.Owner != "" && uid == nil:
		err = jobs.Users.NotFound(string(want.Owner))
	case want.Group != "" && gid == nil:
		err = jobs.Groups.NotFound(string(want.Group))
	}
	wanted := jobs.Permissions{UID: cmp.Or(uid, (*int64)(want.UID)), GID: cmp.Or(gid, (*int64)(want.GID))}
	if exact, is := want.Mode.Octal(); is {
		wanted.Mode = &exact
	}
	return wanted, err
}

// changeMode is for something new, whose first mode only the host can tell: it comes from the umask, or from a default ACL.
func changeMode(ctx context.Context, host jobs.Host, at string, change func(jobs.Entry) schemas.Mode) error {
	made, err := host.Inspect(ctx, at, jobs.Want{})
	if err != nil || change(made) == made.Mode {
		return err
	}
	output, err := host.SetPermissions(ctx, at, jobs.Permissions{Mode: new(change(made))}, made.Mode)
	return jobs.Changed("set the mode", output, err)
}

func setPermissions(ctx context.Context, host jobs.Host, target string, wanted jobs.Permissions, found kinds.Node) error {
	output, err := host.SetPermissions(ctx, target, wanted, found.Mode)
	return jobs.Changed("set the mode and owner", output, err)
}

// explainCreation replaces the error of a creation that failed for want of a parent.
func explainCreation(ctx context.Context, host jobs.Host, target, wayOut string, failure error) error {
	if failure == nil || schemas.HasCode(failure, schemas.CodeConflict) {
		return failure
	}
	if missing, err := topmostMissingParent(ctx, host, target); err == nil && missing != "" {
		return schemas.Failf(schemas.CodeNotFound, "the directory %s does not exist; %s", path.Dir(target), wayOut)
	}
	return failure
}

const setParents = "create it first, or set parents = true"

func wrongType(found, wanted schemas.FileType) error {
	is := "a " + string(found)
	if found == schemas.Special {
		is = "a device, socket or pipe"
	}
	return schemas.Failf(schemas.CodeHost, "is %s, not a %s; move it away or choose another path", is, wanted)
}

// prune removes the empty directories above target, up to and including top.
// One that has gained contents since it was made simply stays.
func prune(ctx context.Context, host jobs.Host, target, top string) error {
	var parents []string
	for parent := path.Dir(target); top != "" && parent != "/" && strings.HasPrefix(parent+"/", top+"/"); parent = path.Dir(parent) {
		parents = append(parents, parent)
	}
	if len(parents) == 0 {
		return nil
	}
	host.Unlock()
	_, err := host.Change(ctx, "rmdir "+shellwords.Join(parents...))
	return err
}
