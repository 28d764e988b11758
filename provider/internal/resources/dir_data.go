package resources

import (
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var dirDataSource = lifecycle.DataSource[dirQuestion, kinds.Dir, kinds.DirState, dirAnswer](lifecycle.DataDefinition{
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

func (q *dirQuestion) Ask() kinds.Dir {
	return kinds.Dir{Path: q.Path, Report: kinds.DirReport{Entries: true, Names: true}}
}

func (*dirQuestion) Answer(found kinds.DirState, _ func(string)) (dirAnswer, error) {
	facts, err := factsOf(found.Node, schemas.Directory)
	return dirAnswer{facts, found.Entries}, err
}
