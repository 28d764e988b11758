package kinds

import (
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

var authorizedKeysResource = lifecycle.Resource[authorizedKeys, schemas.AuthorizedKeys, schemas.AuthorizedKeysState, keysMemo](lifecycle.Definition{
	Name: "authorized_keys",
	Description: "Keys in a user's `~/.ssh/authorized_keys`. Other keys and comments stay, so several resources can share a user. " +
		"An owner or mode of `~/.ssh` or the file that sshd would refuse is drift. A change gives both to the user, with modes 0700 and 0600, " +
		"unless root owns them in a way that sshd accepts. In another user's home, a symbolic link at either is an error.\n\n" +
		"Destroy takes out the keys that the resource added, gives those that it found their old options back, " +
		"and deletes a file that it created if that is then empty. It does not bring back keys that were removed. " +
		"A change of `user` replaces the resource. An import takes in all of the user's keys, so any that `keys` then lacks are removed.",
	ImportKey: "USER",
	Attributes: attributes{
		"user":   required("Whose keys they are. Write `system_user.x.name` for a user of the same configuration.", schemas.CheckAccountName),
		"ensure": ensureAttribute,
		"keys": schema.ListAttribute{
			Required: true, ElementType: types.StringType,
			Validators: []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(check.Discreetly(schemas.CheckKeys))},
			MarkdownDescription: "Public keys, as `[OPTIONS] TYPE BASE64 [COMMENT]`. An element can be a whole file of them, such as `file(\"id.pub\")`. " +
				"Other options on the host are drift; another comment is not. A key that is taken off the list is removed, whoever put it there, unless another resource lists it.",
		},
		"exclusive": flag("Remove every other key, also the one that Terraform logs in with if it is not listed. " +
			"No other resource may then add keys for this user."),
	},
})

type authorizedKeys struct {
	User      types.String `tfsdk:"user"`
	Keys      types.List   `tfsdk:"keys"`
	Exclusive types.Bool   `tfsdk:"exclusive"`
	Ensure    types.String `tfsdk:"ensure"`
}

// keysMemo has the fingerprints of the last apply's keys.
type keysMemo struct {
	Listed []string `json:"listed,omitempty"`
	// Banned says that they were to be absent.
	Banned bool `json:"banned,omitempty"`
}

func (a *authorizedKeys) Key() types.String { return a.User }

func (a *authorizedKeys) Identity() string {
	return strings.Join(schemas.AuthorizedKeys{Keys: texts(a.Keys)}.Fingerprints(), " ")
}

func (a *authorizedKeys) Import(key string) error {
	a.User = types.StringValue(key)
	return nil
}

func (a *authorizedKeys) Plan(plan *lifecycle.Planning, prior *authorizedKeys) {
	if prior != nil {
		plan.ReplaceIfChanged("user", a.User, prior.User)
	}
}

func (a *authorizedKeys) Want(on lifecycle.On[keysMemo]) (schemas.AuthorizedKeys, lifecycle.Need) {
	spec := schemas.AuthorizedKeys{
		User: a.User.ValueString(), Ensure: ensureOf(a.Ensure), Keys: texts(a.Keys), Exclusive: a.Exclusive.ValueBool(),
		AsFound: on.Purpose == lifecycle.Import,
	}
	if on.Purpose == lifecycle.Apply {
		if spec.Former = on.Memo.Listed; !on.Memo.Banned {
			spec.Dropped = schemas.Without(on.Memo.Listed, spec.Fingerprints())
		}
	}
	return spec, lifecycle.IfDifferent
}

func (*authorizedKeys) Remember(on lifecycle.On[keysMemo], done lifecycle.Done[schemas.AuthorizedKeys, schemas.AuthorizedKeysState]) keysMemo {
	switch {
	case done.Failed:
		return on.Memo
	case done.Spec.AsFound:
		return keysMemo{Listed: schemas.AuthorizedKeys{Keys: configurable(done.After.Keys())}.Fingerprints()}
	}
	return keysMemo{Listed: done.Spec.Fingerprints(), Banned: done.Spec.Ensure == schemas.Absent}
}

// configurable picks the lines that could be written in keys.
func configurable(keys []schemas.AuthorizedKey) (lines []string) {
	for _, key := range keys {
		if line := strings.TrimSpace(key.Line); isText([]byte(line)) && schemas.CheckKeys(line) == nil {
			lines = append(lines, line)
		}
	}
	return lines
}

// Show keeps each element that the host agrees with as it was written.
func (a *authorizedKeys) Show(_ lifecycle.On[keysMemo], found schemas.AuthorizedKeysState) {
	if found.Obstacle != "" || ensureOf(a.Ensure) == schemas.Absent && len(found.Lines) == 0 {
		return
	}
	a.Ensure = presence(true)
	wanted, held := schemas.NewKeySet(schemas.KeysIn(texts(a.Keys)...)), schemas.NewKeySet(found.Keys())
	var elements []string
	shown := map[string]bool{}
	show := func(keys []schemas.AuthorizedKey) {
		for _, key := range keys {
			if !shown[key.Fingerprint] {
				elements, shown[key.Fingerprint] = append(elements, configurable(held[key.Fingerprint])...), true
			}
		}
	}
	for _, element := range texts(a.Keys) {
		keys := schemas.KeysIn(element)
		if slices.ContainsFunc(keys, func(key schemas.AuthorizedKey) bool { return !wanted.Agrees(held, key.Fingerprint) }) {
			show(keys)
			continue
		}
		elements = append(elements, element)
		for _, key := range keys {
			shown[key.Fingerprint] = true
		}
	}
	show(found.Keys())
	a.Keys = textList(elements)
}

func (a *authorizedKeys) Report(report lifecycle.Report[schemas.AuthorizedKeysState], _ *diag.Diagnostics) {
	for host, found := range report.States {
		if found.HomeWritable && ensureOf(a.Ensure) != schemas.Absent {
			report.Warn(host, "others can write in the user's home directory, so sshd may ignore these keys; take that right away with chmod go-w")
		}
	}
}
