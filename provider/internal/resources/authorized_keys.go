package resources

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var authorizedKeysResource = lifecycle.Resource[authorizedKeys, kinds.AuthorizedKeys, kinds.AuthorizedKeysState, keysMemo](lifecycle.Definition{
	Name: "authorized_keys",
	Description: "Keys that let a user in by SSH. Other keys and comments stay, so several resources can share a user.\n\n" +
		"The files are those that `AuthorizedKeysFile` names for the user, through `Include` and `Match`; for Dropbear, `~/.ssh/authorized_keys`. " +
		"A new key goes into that file if it is one of them, and otherwise into the first. A key is removed from them all, also from those for other client addresses. " +
		"Without `sudo`, a part of sshd's configuration that the login cannot read does not count.\n\n" +
		"An owner or mode of `~/.ssh` or the file that sshd would refuse is drift. A change gives both to the user, with modes 0700 and 0600, " +
		"unless root owns them in a way that sshd accepts. A new file outside the home is root's, with mode 0644. " +
		"It is an error if sshd would refuse another directory on the way, such as a home that others can write in, or takes no keys from the user. " +
		"So is a symbolic link in another user's home. Rules about the account, such as `AllowUsers` and `PermitRootLogin`, are not checked.\n\n" +
		"Destroy takes out the keys that the resource added, gives those that it found their old lines back, " +
		"and deletes a file that it created if that is then empty. It does not bring back keys that were removed. " +
		"A change of `user` or `path` replaces the resource. An import takes in all of the user's keys, so any that `keys` then lacks are removed.",
	ImportKey: "USER",
	Attributes: attributes{
		"user":   required("Whose keys they are. Write `system_user.x.name` for a user of the same configuration.", schemas.CheckAccountName),
		"ensure": ensureAttribute,
		"path": optional("The absolute path of the one file to manage, in place of those that sshd reads: "+
			"for another server, or for an `AuthorizedKeysFile` that is yet to be set.", schemas.CheckFilePath),
		"keys": schema.ListAttribute{
			Required: true, ElementType: types.StringType,
			Validators: []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(check.Discreetly(kinds.CheckNewKeys))},
			MarkdownDescription: "Public keys, as `[OPTIONS] TYPE BASE64 [COMMENT]`. An element can be a whole file of them, such as `file(\"id.pub\")`. " +
				"Other options on the host are drift; another comment is not, but one that you edit here is written. " +
				"A key that is taken off the list is removed, whoever put it there, unless another resource lists it.",
		},
		"exclusive": flag("Remove every other key, also the one that Terraform logs in with if it is not listed. " +
			"No other resource may then add keys for this user."),
	},
})

type authorizedKeys struct {
	User      types.String `tfsdk:"user"`
	Path      types.String `tfsdk:"path"`
	Keys      types.List   `tfsdk:"keys"`
	Exclusive types.Bool   `tfsdk:"exclusive"`
	Ensure    types.String `tfsdk:"ensure"`
}

// keysMemo has the fingerprints of the last apply's keys.
type keysMemo struct {
	Listed []string `json:"listed,omitempty"`
	// Lines is a digest of each one's lines, in the same order.
	Lines []string `json:"lines,omitempty"`
	// Banned says that they were to be absent.
	Banned bool `json:"banned,omitempty"`
}

func memoOfKeys(texts []string) (memo keysMemo) {
	keys := kinds.NewKeySet(kinds.KeysIn(texts...))
	for _, fingerprint := range slices.Sorted(maps.Keys(keys)) {
		memo.Listed = append(memo.Listed, fingerprint)
		memo.Lines = append(memo.Lines, schemas.Digest([]byte(keys.Text(fingerprint)))[:8])
	}
	return memo
}

// edited lists the keys that were applied before, and not with the lines that they have next.
func (m keysMemo) edited(next keysMemo) (fingerprints []string) {
	for i, fingerprint := range m.Listed {
		if at, stays := slices.BinarySearch(next.Listed, fingerprint); stays && (i >= len(m.Lines) || m.Lines[i] != next.Lines[at]) {
			fingerprints = append(fingerprints, fingerprint)
		}
	}
	return fingerprints
}

func (a *authorizedKeys) Key() types.String { return a.User }

func (a *authorizedKeys) Identity() string {
	return strings.Join(kinds.AuthorizedKeys{Keys: texts(a.Keys)}.Fingerprints(), " ") + plainPath(a.Path).ValueString()
}

func (a *authorizedKeys) Import(key string) error {
	a.User = types.StringValue(key)
	return nil
}

func (a *authorizedKeys) Plan(plan *lifecycle.Planning, prior *authorizedKeys) {
	if prior != nil {
		plan.ReplaceIfChanged("user", a.User, prior.User)
		plan.ReplaceIfChanged("path", plainPath(a.Path), plainPath(prior.Path))
	}
}

func (a *authorizedKeys) Want(on lifecycle.On[keysMemo]) (kinds.AuthorizedKeys, lifecycle.Need) {
	spec := kinds.AuthorizedKeys{
		User: a.User.ValueString(), Ensure: ensureOf(a.Ensure), Keys: texts(a.Keys), Exclusive: a.Exclusive.ValueBool(),
		Path: plainPath(a.Path).ValueString(), AsFound: on.Purpose == lifecycle.Import,
	}
	if on.Purpose == lifecycle.Apply {
		if spec.Former = on.Memo.Listed; !on.Memo.Banned {
			spec.Dropped = kinds.Without(on.Memo.Listed, spec.Fingerprints())
			spec.Relabeled = on.Memo.edited(memoOfKeys(spec.Keys))
		}
	}
	return spec, lifecycle.IfDifferent
}

func (*authorizedKeys) Remember(on lifecycle.On[keysMemo], done lifecycle.Done[kinds.AuthorizedKeys, kinds.AuthorizedKeysState]) keysMemo {
	switch {
	case done.Failed:
		return on.Memo
	case done.Spec.AsFound:
		return memoOfKeys(configurable(done.After.Keys()))
	}
	memo := memoOfKeys(done.Spec.Keys)
	memo.Banned = done.Spec.Ensure == schemas.Absent
	return memo
}

// configurable picks the lines that could be written in keys.
func configurable(keys []kinds.AuthorizedKey) (lines []string) {
	for _, key := range keys {
		if line := strings.TrimSpace(key.Line); isText([]byte(line)) && kinds.CheckKeys(line) == nil && !strings.HasPrefix(line, kinds.ByteOrderMark) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Show keeps each element that the host agrees with as it was written.
func (a *authorizedKeys) Show(_ lifecycle.On[keysMemo], found kinds.AuthorizedKeysState) {
	if found.Obstacle != "" || ensureOf(a.Ensure) == schemas.Absent && len(found.Lines) == 0 {
		return
	}
	a.Ensure = presence(true)
	wanted, held := kinds.NewKeySet(kinds.KeysIn(texts(a.Keys)...)), kinds.NewKeySet(found.Keys())
	var elements []string
	shown := map[string]bool{}
	show := func(keys []kinds.AuthorizedKey) {
		for _, key := range keys {
			if !shown[key.Fingerprint] {
				elements, shown[key.Fingerprint] = append(elements, configurable(held[key.Fingerprint])...), true
			}
		}
	}
	for _, element := range texts(a.Keys) {
		keys := kinds.KeysIn(element)
		if slices.ContainsFunc(keys, func(key kinds.AuthorizedKey) bool { return !wanted.Agrees(held, key.Fingerprint) }) {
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
