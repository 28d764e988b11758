package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var groupDataSource = lifecycle.DataSource[groupQuestion, kinds.Group, kinds.GroupState, groupAnswer](lifecycle.DataDefinition{
	Name:        "group",
	Description: "Looks up a group of a Linux host by name or by id, in its files and then in its name services.",
	Inputs:      accountInputs("gid"),
	Outputs: merged(accountFactAttributes, attributes{
		"gid":     computedNumber("The id."),
		"members": computedTexts("The users that the group lists, sorted. It need not list those whose primary group it is."),
	}),
})

type groupQuestion struct {
	Name types.String `tfsdk:"name"`
	GID  types.Int64  `tfsdk:"gid"`
}

type groupAnswer struct {
	Exists  bool     `tfsdk:"exists"`
	Name    *string  `tfsdk:"name"`
	Local   *bool    `tfsdk:"local"`
	GID     *int64   `tfsdk:"gid"`
	Members []string `tfsdk:"members"`
}

func (q *groupQuestion) Ask() kinds.Group {
	return kinds.Group{Account: kinds.Account{Name: q.Name.ValueString(), IfMissing: kinds.SkipMissing}, GID: knownID(q.GID)}
}

func (*groupQuestion) Answer(found kinds.GroupState, _ func(string)) (groupAnswer, error) {
	if !found.Exists {
		return groupAnswer{}, nil
	}
	return groupAnswer{Exists: true, Name: &found.Name, Local: new(!found.External), GID: &found.GID, Members: append([]string{}, found.Members...)}, nil
}
