package resources

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var blockResource = lifecycle.Resource[block, kinds.Block, kinds.BlockState, noMemo](lifecycle.Definition{
	Name: "file_block",
	Description: "Some lines of a text file of up to 64 MiB, between the markers `# BEGIN tfsystem[NAME]` and `# END tfsystem[NAME]`. " +
		"Every other byte stays as it is; only a last line with no ending gets one when the block is added after it. " +
		"If a marker is missing or doubled, the apply fails with its line number and leaves the file alone. " + privateNote + "\n\n" +
		"Destroy takes out a block that the resource added. One that it found there or imported stays, with its new content. " +
		"A change of `path` or `name` replaces the resource.",
	ImportKey: "PATH:NAME",
	Attributes: merged(editAttributes("block"), attributes{
		"name": required("Tells the block from the others in its file. One line of up to 128 bytes, without square brackets.", kinds.CheckBlockName),
		"content": optional("The lines, up to 16 MiB. They get the file's line endings, and the last needs none. "+
			"Required, unless `ensure` is `absent`.", kinds.CheckBlockContent),
		"comment": optional("What makes the markers comments: a start such as `//` or `;`, or a whole comment around `%s`, "+
			"such as `<!-- %s -->`. The default is `#`. A change rewrites the markers in place.", kinds.CheckComment),
	}),
})

type block struct {
	Path     types.String `tfsdk:"path"`
	Name     types.String `tfsdk:"name"`
	Content  types.String `tfsdk:"content"`
	Comment  types.String `tfsdk:"comment"`
	Ensure   types.String `tfsdk:"ensure"`
	After    types.String `tfsdk:"after"`
	Before   types.String `tfsdk:"before"`
	Create   types.Bool   `tfsdk:"create"`
	Validate types.String `tfsdk:"validate"`
}

func (b *block) Key() types.String {
	if b.Path.IsUnknown() || b.Name.IsUnknown() {
		return types.StringUnknown()
	}
	return types.StringValue(kinds.Block{Path: plainPath(b.Path).ValueString(), Name: b.Name.ValueString()}.Key())
}

func (b *block) Import(key string) error {
	path, name, found := strings.Cut(key, ":")
	if !found {
		return errors.New("the name is missing")
	}
	b.Path, b.Name = types.StringValue(path), types.StringValue(name)
	return nil
}

func (b *block) Plan(plan *lifecycle.Planning, prior *block) {
	if prior != nil {
		plan.ReplaceIfChanged("path", plainPath(b.Path), plainPath(prior.Path))
		plan.ReplaceIfChanged("name", b.Name, prior.Name)
	}
}

func (b *block) Contents() (string, []string) { return b.Path.ValueString(), []string{"content"} }

func (b *block) Want(on lifecycle.On[noMemo]) (kinds.Block, lifecycle.Need) {
	looks := on.Purpose != lifecycle.Apply
	return kinds.Block{
		Path: b.Path.ValueString(), Name: b.Name.ValueString(), Ensure: ensureOf(b.Ensure),
		Content: b.Content.ValueStringPointer(), Comment: b.Comment.ValueString(),
		After: b.After.ValueString(), Before: b.Before.ValueString(), Create: b.Create.ValueBool(), ValidateWith: b.Validate.ValueString(),
		AsFound: looks && b.Content.IsNull(), Report: looks && !on.Fleet,
	}, lifecycle.IfDifferent
}

func (*block) Remember(lifecycle.On[noMemo], lifecycle.Done[kinds.Block, kinds.BlockState]) noMemo {
	return noMemo{}
}

func (b *block) Show(on lifecycle.On[noMemo], found kinds.BlockState) {
	if found.Damage != "" {
		return // The drift alone plans the apply, which says what is wrong.
	}
	if b.Ensure = presence(found.Exists); !found.Exists {
		return
	}
	// What could not be configured is not shown, since the next refresh could not ask with it.
	if content := string(found.Content); found.Content != nil && isText(found.Content) && kinds.CheckBlockContent(content) == nil {
		b.Content = types.StringValue(content)
	}
	wanted, _ := b.Want(on)
	begin, _ := wanted.Markers()
	if comment := found.Comments[0]; comment != begin.Comment && kinds.CheckComment(comment) == nil {
		b.Comment = types.StringValue(comment)
	}
}
