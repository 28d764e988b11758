package resources

import (
	"fmt"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// showNode sets what files and directories have in common. It reports whether the thing is there as wanted, so that its other attributes mean something.
func showNode(purpose lifecycle.Purpose, ensure *schemas.Ensure, ownership *kinds.Ownership, found kinds.Node, wanted schemas.FileType) bool {
	if *ensure == schemas.Absent {
		*ensure = schemas.EnsureOf(found.Type != schemas.Missing || found.LinkedTo != "")
		return false
	}
	*ensure = schemas.EnsureOf(found.Type == wanted)
	if found.Type != wanted {
		return false
	}
	all := purpose == lifecycle.Import
	if all || !ownership.Mode.Holds(found.Mode, wanted == schemas.Directory) {
		ownership.Mode = found.Mode.Exactly()
	}
	showAccount(&ownership.Owner, &ownership.UID, found.Owner, found.UID, all)
	showAccount(&ownership.Group, &ownership.GID, found.Group, found.GID, all)
	return true
}

// showAccount keeps to the form that the user wrote, but for an id that has no name.
func showAccount(name *field.AccountName, id **field.ID, foundName string, foundID int64, all bool) {
	byName := all || *name != ""
	if byName {
		*name = field.AccountName(foundName)
	}
	if *id != nil || byName && foundName == "" {
		*id = new(field.ID(foundID))
	}
}

// nodeAnswer is what the data sources for files and directories both answer.
type nodeAnswer struct {
	Exists bool `json:"exists"`
	schemas.Owned
}

const existsDoc = "Whether it exists. If not, the other answers are null."

var (
	nodeInputs  = catalog.Docs{"path": "The absolute path."}
	nodeOutputs = catalog.Docs{
		"exists": existsDoc,
		"mode":   "Permission bits, as four octal digits.",
		"owner":  "The owner's name, or null if the id has none.",
		"uid":    "The owner's id.",
		"group":  "The group's name, or null if the id has none.",
		"gid":    "The group's id.",
	}
)

// checkType accepts a node that is missing.
func checkType(found kinds.Node, wanted schemas.FileType) error {
	if found.Type != schemas.Missing && found.Type != wanted {
		return fmt.Errorf("is not a %s; correct the path", wanted)
	}
	return nil
}
