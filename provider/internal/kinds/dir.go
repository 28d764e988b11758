package kinds

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

var dirResource = lifecycle.Resource[dir, schemas.Dir, schemas.DirState, nodeMemo](lifecycle.Definition{
	Name: "dir",
	Description: "A directory, with its mode and owner. Its contents are not managed.\n\n" +
		"Destroy deletes a directory that the resource created, and fails if that has contents and `recursive` is not set. " +
		"A change of `path` replaces the resource.",
	ImportKey: "PATH",
	Attributes: merged(nodeAttributes, attributes{
		"path": required("The absolute path.", schemas.CheckPath),
		"recursive": flag("Let `ensure = \"absent\"` and destroy delete the contents too. " +
			"Links are never followed, and `/` is refused."),
	}),
})

type dir struct {
	node
	Recursive types.Bool `tfsdk:"recursive"`
}

func (d *dir) Plan(plan *lifecycle.Planning, prior *dir) {
	if prior != nil {
		d.plan(plan, prior.node)
	}
}

func (d *dir) Want(on lifecycle.On[nodeMemo]) (schemas.Dir, lifecycle.Need) {
	return schemas.Dir{
		Path: d.Path.ValueString(), Ensure: ensureOf(d.Ensure), Ownership: d.ownership(), Parentage: d.parentage(on.Purpose),
		Recursive: d.Recursive.ValueBool(), Report: schemas.DirReport{Names: on.Purpose == lifecycle.Import},
	}, lifecycle.IfDifferent
}

func (*dir) Remember(on lifecycle.On[nodeMemo], done lifecycle.Done[schemas.Dir, schemas.DirState]) nodeMemo {
	return on.Memo.after(done.Before.Node, done.After.Node)
}

func (d *dir) Undo(memo nodeMemo, force bool) (schemas.Dir, bool) {
	return schemas.Dir{
		Path: memo.path(d.Path), Ensure: schemas.Absent, Parentage: schemas.Parentage{PruneTo: memo.PruneTo}, Recursive: d.Recursive.ValueBool(),
	}, memo.Created || force
}

func (d *dir) Show(on lifecycle.On[nodeMemo], found schemas.DirState) {
	d.show(on.Purpose, found.Node, schemas.Directory)
}

var dirDataSource = lifecycle.DataSource[dirQuestion, schemas.Dir, schemas.DirState, dirAnswer](lifecycle.DataDefinition{
	Name:        "dir",
	Description: "Lists a directory.",
	Inputs:      attributes{"path": required("The absolute path.", schemas.CheckPath)},
	Outputs:     merged(nodeFactAttributes, attributes{"entries": computedTexts("The names in it, sorted, hidden ones included.")}),
})

type dirQuestion struct {
	Path string `tfsdk:"path"`
}

type dirAnswer struct {
	nodeFacts
	Entries []string `tfsdk:"entries"`
}

func (q *dirQuestion) Ask() schemas.Dir {
	return schemas.Dir{Path: q.Path, Report: schemas.DirReport{Entries: true, Names: true}}
}

func (*dirQuestion) Answer(found schemas.DirState, _ func(string)) (dirAnswer, error) {
	facts, err := factsOf(found.Node, schemas.Directory)
	return dirAnswer{facts, found.Entries}, err
}
