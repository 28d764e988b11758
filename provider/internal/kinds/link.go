package kinds

import (
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

var linkResource = lifecycle.Resource[link, schemas.Link, schemas.LinkState, linkMemo](lifecycle.Definition{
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
			"It need not exist. Required, unless `ensure` is `absent`.", schemas.CheckLinkTarget),
	},
})

type link struct {
	Path   types.String `tfsdk:"path"`
	Target types.String `tfsdk:"target"`
	Ensure types.String `tfsdk:"ensure"`
}

// linkMemo says whose doing the link is. The first look decides.
type linkMemo struct {
	Found   bool `json:"found,omitempty"`
	Created bool `json:"created,omitempty"`
	// Former is where a link that was found led, if that was elsewhere.
	Former string `json:"former,omitempty"`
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

func (l *link) Want(on lifecycle.On[linkMemo]) (schemas.Link, lifecycle.Need) {
	return schemas.Link{
		Path: l.Path.ValueString(), Ensure: ensureOf(l.Ensure), Target: l.Target.ValueString(),
		AsFound: on.Purpose != lifecycle.Apply && l.Target.IsNull(),
	}, lifecycle.IfDifferent
}

func (*link) Remember(on lifecycle.On[linkMemo], done lifecycle.Done[schemas.Link, schemas.LinkState]) linkMemo {
	memo, before, after := on.Memo, done.Before, done.After
	switch {
	case after.Type != schemas.Symlink && !done.Failed:
		return linkMemo{}
	case after.Type != schemas.Symlink || memo.Found || memo.Created || done.Failed && before == after:
		return memo
	case before.Type != schemas.Symlink:
		return linkMemo{Created: true}
	case before == after || !isUsableTarget(done.Spec.Path, before.Target):
		return linkMemo{Found: true}
	}
	return linkMemo{Found: true, Former: before.Target}
}

// isUsableTarget reports whether a target that was found has come through whole, and can go into a spec.
func isUsableTarget(path, target string) bool {
	return !strings.ContainsRune(target, utf8.RuneError) && schemas.Link{Path: path, Target: target}.Validate() == nil
}

func (l *link) Undo(memo linkMemo, force bool) (schemas.Link, bool) {
	if memo.Created || force {
		return schemas.Link{Path: l.Path.ValueString(), Ensure: schemas.Absent, IfLinked: true}, true
	}
	return schemas.Link{Path: l.Path.ValueString(), Target: memo.Former, IfLinked: true}, memo.Former != ""
}

func (l *link) Show(_ lifecycle.On[linkMemo], found schemas.LinkState) {
	l.Ensure = presence(found.Type == schemas.Symlink)
	if isUsableTarget(l.Path.ValueString(), found.Target) && isText([]byte(found.Target)) {
		l.Target = types.StringValue(found.Target)
	}
}
