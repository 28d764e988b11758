package resources

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var userDataSource = lifecycle.DataSource[userQuestion, kinds.User, kinds.UserState, userAnswer](lifecycle.DataDefinition{
	Name:        "user",
	Description: "Looks up a user of a Linux host by name or by id, in its files and then in its name services.",
	Inputs:      accountInputs("uid"),
	Outputs: merged(accountFactAttributes, attributes{
		"uid":     computedNumber("The id."),
		"group":   computedText("The primary group's name, or null if its id has none."),
		"gid":     computedNumber("The primary group's id."),
		"groups":  computedTexts("The user's other groups, sorted. For a local user, only the local ones."),
		"home":    computedText("The home directory."),
		"shell":   computedText("The login shell."),
		"comment": computedText("The full name or description."),
		"locked":  computedFlag("Whether the password is locked. Null for a user that is not local, and without the right to read `/etc/shadow`."),
	}),
})

func accountInputs(id string) attributes {
	return attributes{
		"name": importable("The name. Set this or `"+id+"`.", schemas.CheckAccountName, stringvalidator.ExactlyOneOf(check.Siblings(id)...)),
		id:     accountID("The id. Set this or `name`."),
	}
}

var accountFactAttributes = attributes{
	"exists": computedFlag("Whether it exists. If not, the other answers are null."),
	"name":   computedText("The name."),
	"local":  computedFlag("Whether it is in the host's own files, and not from a name service such as LDAP."),
}

type userQuestion struct {
	Name types.String `tfsdk:"name"`
	UID  types.Int64  `tfsdk:"uid"`
}

type userAnswer struct {
	Exists  bool         `tfsdk:"exists"`
	Name    *string      `tfsdk:"name"`
	Local   *bool        `tfsdk:"local"`
	UID     *int64       `tfsdk:"uid"`
	Group   types.String `tfsdk:"group"`
	GID     *int64       `tfsdk:"gid"`
	Groups  []string     `tfsdk:"groups"`
	Home    *string      `tfsdk:"home"`
	Shell   *string      `tfsdk:"shell"`
	Comment *string      `tfsdk:"comment"`
	Locked  *bool        `tfsdk:"locked"`
}

func (q *userQuestion) Ask() kinds.User {
	return kinds.User{Account: kinds.Account{Name: q.Name.ValueString(), IfMissing: kinds.SkipMissing}, UID: knownID(q.UID)}
}

func (*userQuestion) Answer(found kinds.UserState, _ func(string)) (userAnswer, error) {
	if !found.Exists {
		return userAnswer{}, nil
	}
	groups := append([]string{}, kinds.Without(slices.Concat(found.Groups, found.ExternalGroups), found.GroupNames)...)
	slices.Sort(groups)
	return userAnswer{
		Exists: true, Name: &found.Name, Local: new(!found.External), UID: &found.UID, Group: primaryGroupOf(found), GID: &found.GID,
		Groups: groups, Home: &found.Home, Shell: &found.Shell, Comment: &found.Comment, Locked: found.Locked,
	}, nil
}
