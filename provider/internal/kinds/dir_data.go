package kinds

import (
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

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
