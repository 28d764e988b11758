package resources

import (
	"fmt"
	"path"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// node is what files and directories have in common.
type node struct {
	Path    types.String `tfsdk:"path"`
	Ensure  types.String `tfsdk:"ensure"`
	Parents types.Bool   `tfsdk:"parents"`
	Mode    types.String `tfsdk:"mode"`
	Owner   types.String `tfsdk:"owner"`
	UID     types.Int64  `tfsdk:"uid"`
	Group   types.String `tfsdk:"group"`
	GID     types.Int64  `tfsdk:"gid"`
}

var nodeAttributes = attributes{
	"ensure":  ensureAttribute,
	"parents": flag("Create the directories above `path` that are missing. Destroy removes them again if they are empty."),
	"mode":    importable("Permission bits in octal, such as `0644`. Unset, they are not managed.", checkMode),
	"owner":   importable("The owner's name. Unset, it is not managed.", schemas.CheckAccountName),
	"uid":     accountID("The owner's id, in place of `owner`.", "owner"),
	"group":   importable("The group's name. Unset, it is not managed.", schemas.CheckAccountName),
	"gid":     accountID("The group's id, in place of `group`.", "group"),
}

func checkMode(text string) error {
	_, err := schemas.ParseMode(text)
	return err
}

func accountID(description string, conflicts ...string) schema.Attribute {
	return schema.Int64Attribute{
		Optional: true, Computed: true, MarkdownDescription: description,
		Validators: []validator.Int64{int64validator.Between(0, schemas.MaxID), int64validator.ConflictsWith(check.Siblings(conflicts...)...)},
	}
}

func (n *node) Key() types.String { return plainPath(n.Path) }

// plainPath is the same for all spellings of a path, so that a slash more or less replaces nothing.
func plainPath(written types.String) types.String {
	if !isKnown(written) {
		return written
	}
	return types.StringValue(path.Clean(written.ValueString()))
}

func (n *node) Import(key string) error {
	n.Path = types.StringValue(key)
	return nil
}

func (n *node) plan(plan *lifecycle.Planning, prior node) {
	plan.ReplaceIfChanged("path", n.Key(), prior.Key())
	if planned, old := n.ownership().Mode, prior.ownership().Mode; planned != nil && old != nil && *planned == *old {
		n.Mode = prior.Mode // "644" is "0644".
	}
}

func (n *node) ownership() kinds.Ownership {
	return kinds.Ownership{
		Mode:  modeOf(n.Mode),
		Owner: n.Owner.ValueString(), UID: n.UID.ValueInt64Pointer(),
		Group: n.Group.ValueString(), GID: n.GID.ValueInt64Pointer(),
	}
}

// modeOf is nil for a mode that is not set or not known.
func modeOf(written types.String) *schemas.Mode {
	if mode, err := schemas.ParseMode(written.ValueString()); err == nil {
		return &mode
	}
	return nil
}

func (n *node) parentage(purpose lifecycle.Purpose) kinds.Parentage {
	return kinds.Parentage{Parents: n.Parents.ValueBool() && purpose == lifecycle.Apply}
}

// show reports whether the thing is there as wanted, so that its other attributes mean something.
func (n *node) show(purpose lifecycle.Purpose, found kinds.Node, wanted schemas.FileType) bool {
	if ensureOf(n.Ensure) == schemas.Absent {
		n.Ensure = presence(found.Type != schemas.Missing || found.LinkedTo != "")
		return false
	}
	if n.Ensure = presence(found.Type == wanted); found.Type != wanted {
		return false
	}
	all := purpose == lifecycle.Import
	if mode := n.ownership().Mode; all || mode != nil && *mode != found.Mode {
		n.Mode = types.StringValue(found.Mode.String())
	}
	showAccount(&n.Owner, &n.UID, found.Owner, found.UID, all)
	showAccount(&n.Group, &n.GID, found.Group, found.GID, all)
	return true
}

// showAccount keeps to the form that the user wrote, but for an id that has no name.
func showAccount(name *types.String, id *types.Int64, foundName string, foundID int64, all bool) {
	byName := all || !name.IsNull()
	if byName {
		*name = textOrNull(foundName)
	}
	if !id.IsNull() || byName && foundName == "" {
		*id = types.Int64Value(foundID)
	}
}

// nodeFacts is what the data sources for files and directories both answer.
type nodeFacts struct {
	Exists bool         `tfsdk:"exists"`
	Mode   types.String `tfsdk:"mode"`
	Owner  types.String `tfsdk:"owner"`
	UID    types.Int64  `tfsdk:"uid"`
	Group  types.String `tfsdk:"group"`
	GID    types.Int64  `tfsdk:"gid"`
}

var nodeFactAttributes = attributes{
	"exists": computedFlag("Whether it exists. If not, the other answers are null."),
	"mode":   computedText("Permission bits, as four octal digits."),
	"owner":  computedText("The owner's name, or null if the id has none."),
	"uid":    computedNumber("The owner's id."),
	"group":  computedText("The group's name, or null if the id has none."),
	"gid":    computedNumber("The group's id."),
}

func factsOf(found kinds.Node, wanted schemas.FileType) (nodeFacts, error) {
	if found.Type == schemas.Missing {
		return nodeFacts{}, nil
	}
	if found.Type != wanted {
		return nodeFacts{}, fmt.Errorf("is not a %s; correct the path", wanted)
	}
	return nodeFacts{
		Exists: true, Mode: types.StringValue(found.Mode.String()),
		Owner: textOrNull(found.Owner), UID: types.Int64Value(found.UID),
		Group: textOrNull(found.Group), GID: types.Int64Value(found.GID),
	}, nil
}
