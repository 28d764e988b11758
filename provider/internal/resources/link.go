package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var linkResource = lifecycle.Resource[link, kinds.Link, kinds.LinkState, noMemo](lifecycle.Definition{
	Name: "link",
	Description: "A symbolic link. A new target takes effect in one step, also between directories, so the path never leads nowhere. " +
		"A file or directory at `path` is an error, and is never deleted.\n\n" +
		"Destroy deletes a link that the resource created, and gives one that it found pointing elsewhere its old target back. " +
		"Any other that it found or imported stays. A change of `path` replaces the resource.",
	ImportKey: "PATH",
	Attributes: attributes{
		"path":   required("The absolute path of the link. Its directory must exist.", schemas.CheckFilePath),
		"ensure": ensureAttribute,
		"target": optional("Where the link leads, exactly as it is to be stored: absolute, or relative to the link's directory. "+
			"It need not exist. Required, unless `ensure` is `absent`.", kinds.CheckLinkTarget),
	},
})

type link struct {
	Path   types.String `tfsdk:"path"`
	Target types.String `tfsdk:"target"`
	Ensure types.String `tfsdk:"ensure"`
}

func (l *link) Key() types.String { return plainPath(l.Path) }

func (l *link) Import(key string) error {
	l.Path = types.StringValue(key)
	return nil
}

func (l *link) Plan(plan *lifecycle.Planning, prior *link) {
	if prior != nil {
		plan.ReplaceIfChanged("path", l.Key(), prior.Key())
	}
}

func (l *link) Want(on lifecycle.On[noMemo]) (kinds.Link, lifecycle.Need) {
	return kinds.Link{
		Path: l.Path.ValueString(), Ensure: ensureOf(l.Ensure), Target: l.Target.ValueString(),
		AsFound: on.Purpose != lifecycle.Apply && l.Target.IsNull(),
	}, lifecycle.IfDifferent
}

func (*link) Remember(lifecycle.On[noMemo], lifecycle.Done[kinds.Link, kinds.LinkState]) noMemo {
	return noMemo{}
}

func (l *link) Show(_ lifecycle.On[noMemo], found kinds.LinkState) {
	l.Ensure = presence(found.Type == schemas.Symlink)
	if kinds.IsLinkTarget(l.Path.ValueString(), found.Target) && isText([]byte(found.Target)) {
		l.Target = types.StringValue(found.Target)
	}
}
