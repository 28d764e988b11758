package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

const (
	groupAndOthers = 0o077
	// fixedIDs are those that a distribution gives out alike on every machine.
	fixedIDs = 100
)

// ownerFix is what keeps a step from leaving its file or directory more open than it was, where its spec does not manage that.
type ownerFix struct {
	kinds.Ownership
	missing bool
	// lost are the owner and the group that cannot be given back.
	lost []string
}

// inspectOwner looks at the step's file or directory.
func (r *replayer) inspectOwner(ctx context.Context, step state.Step) (ownerFix, *schemas.Failure, error) {
	had := step.Node
	result, err := r.submit(ctx, step, broker.Request{Action: schemas.Observe, Spec: nodeSpec(had, kinds.Ownership{}, false)})
	if err != nil || result.Failure != nil {
		return ownerFix{}, result.Failure, err
	}
	var found kinds.Node
	if err := json.Unmarshal(result.Before, &found); err != nil {
		return ownerFix{}, nil, err
	}
	fix, mode := ownerFix{missing: found.Type == schemas.Missing}, had.Mode
	sameMachine := had.SeenBy.Machine.HostKey == r.recipient.Target.Known.HostKey
	escalates := step.Sudo() && !r.Login.NoSudo
	// restore returns a name or an id to set, if any, and whether the thing will then have its account again.
	restore := func(name string, id int64, foundName string, foundID int64) (field.AccountName, *field.ID, bool) {
		switch {
		case !fix.missing && (name != "" && name == foundName || name == "" && id == foundID):
			return "", nil, true
		case name != "" && id != 0:
			return field.AccountName(name), nil, true
		case !escalates && (fix.missing || id != 0): // It was the login's own.
			return "", nil, true
		case sameMachine || id < fixedIDs:
			return "", new(field.ID(id)), true
		}
		return "", nil, false
	}
	var restored bool
	if !manages(step, "owner", "uid") {
		if fix.Owner, fix.UID, restored = restore(had.Owner, had.UID, found.Owner, found.UID); !restored {
			mode &^= 0o4000
			fix.lost = append(fix.lost, fmt.Sprint("its owner ", had.UID))
		}
	}
	if !manages(step, "group", "gid") {
		if fix.Group, fix.GID, restored = restore(had.Group, had.GID, found.Group, found.GID); !restored {
			mode &^= 0o2070 &^ (mode & 0o007 << 3) // Another group gets what everyone had.
		}
		if !restored && mode&0o070 != had.Mode&0o070 {
			fix.lost = append(fix.lost, fmt.Sprint("its group ", had.GID))
		}
	}
	if !fix.missing {
		mode = found.Mode &^ (groupAndOthers &^ mode)
	}
	var asked schemas.ModeChange
	if manages(step, "mode") {
		_ = json.Unmarshal(step.Spec["mode"], &asked) // The job will refuse one that is malformed.
	}
	if _, isOctal := asked.Octal(); !isOctal && (fix.missing || mode != found.Mode) {
		fix.Mode = asked.Apply(mode, had.IsDir).Exactly()
	}
	return fix, nil, nil
}

// manages reports whether the step's spec has one of the fields for the file or directory itself.
func manages(step state.Step, fields ...string) bool {
	ownsNode := step.Name == step.Node.Path || step.Spec["owns_path"] != nil
	return ownsNode && slices.ContainsFunc(fields, func(field string) bool { return step.Spec[field] != nil })
}

func nodeSpec(node *state.Node, ownership kinds.Ownership, parents bool) schemas.Spec {
	parentage := kinds.ParentOptions{Parents: parents}
	if node.IsDir {
		return kinds.Dir{Path: field.Path(node.Path), Ownership: ownership, ParentOptions: parentage, Report: kinds.DirReport{Names: true}}
	}
	return kinds.File{Path: field.FilePath(node.Path), Ownership: ownership, ParentOptions: parentage, Report: kinds.FileReport{Names: true}}
}

// applyTo amends the step, or where its spec cannot say it, returns one to go first. The owner in the spec of a tree is that of all its contents.
func (fix ownerFix) applyTo(step state.Step) (_ state.Step, first schemas.Spec) {
	isPart := step.Name != step.Node.Path
	switch {
	case fix.Ownership == kinds.Ownership{}:
		return step, nil
	case !isPart && step.Spec["record"] == nil:
		var fields schemas.Fields
		encoded, _ := json.Marshal(fix.Ownership) // It always encodes, and as an object.
		_ = json.Unmarshal(encoded, &fields)
		return step.With(fields), nil
	case fix.missing && !step.Node.IsDir && step.Spec["create"] == nil:
		return step, nil // The step fails for want of its file.
	}
	return step, nodeSpec(step.Node, fix.Ownership, step.Node.IsDir && (isPart || step.Spec["parents"] != nil))
}
