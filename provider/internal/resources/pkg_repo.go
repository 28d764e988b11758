package resources

import (
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var repoResource = lifecycle.Resource[repo, kinds.PkgRepo, kinds.PkgRepoState, noMemo](lifecycle.Definition{
	Name: "pkg_repo",
	Description: "A [repository](../guides/packages.md#repositories) of apt, dnf, yum or apk, with its signing key. The next install sees it: " +
		"let that `system_pkg` depend on this resource. A change that the manager cannot use is taken back, since one bad source stops every install.\n\n" +
		"Destroy removes a repository that the resource added, and the key that it wrote; installed packages stay. " +
		"One that it found or imported stays, with its new settings. A change of `name`, or from one `manager` to another, replaces the resource.",
	ImportKey: "[MANAGER:]NAME",
	Attributes: attributes{
		"name":    required("Names its file, and for dnf and yum its section there.", kinds.CheckRepoName),
		"ensure":  ensureAttribute,
		"manager": importable("`apt`, `apk`, `dnf` or `yum`. By default, the first of these that the host has.", kinds.CheckRepoManager),
		"url": schema.StringAttribute{
			Optional: true, Validators: []validator.String{check.Discreetly(kinds.CheckRepoURL)},
			MarkdownDescription: "Where the repository is. With a login, a query or what looks like a token in it, only root can read its file. " +
				"Required, unless `ensure` is `absent`.",
		},
		"key": schema.StringAttribute{
			Optional: true, Validators: []validator.String{check.Discreetly(kinds.CheckRepoKey)},
			MarkdownDescription: "The public key that signs it: the text, such as `file(\"vendor.asc\")`; a URL, which the host fetches once; " +
				"or an absolute path on the host, armoured or not. Unset, the keys that the host trusts already must do.",
		},
		"suites":     repoWords("For apt: such as `[\"bookworm\"]`. Unset, it is a flat repository, `./`."),
		"components": repoWords("For apt: such as `[\"main\"]`."),
		"options": schema.MapAttribute{
			Optional: true, ElementType: types.StringType,
			Validators: []validator.Map{
				mapvalidator.KeysAre(check.String(kinds.CheckRepoOption)...), mapvalidator.ValueStringsAre(check.Discreetly(kinds.CheckRepoValue)),
			},
			MarkdownDescription: "Its other settings: deb822 fields for apt, such as `architectures`, `types` or `trusted`; " +
				"those of a `.repo` file for dnf and yum, such as `priority`; and `tag` for apk. Any other setting on the host is drift.",
		},
		"verify": flag("`false` keeps a change without asking the manager to read the repository first."),
	},
})

func repoWords(description string) schema.Attribute {
	return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description, Validators: check.Each(kinds.CheckRepoWord)}
}

type repo struct {
	Name       types.String `tfsdk:"name"`
	Ensure     types.String `tfsdk:"ensure"`
	Manager    types.String `tfsdk:"manager"`
	URL        types.String `tfsdk:"url"`
	SigningKey types.String `tfsdk:"key"`
	Suites     types.List   `tfsdk:"suites"`
	Components types.List   `tfsdk:"components"`
	Options    types.Map    `tfsdk:"options"`
	Verify     types.Bool   `tfsdk:"verify"`

	// file is where Show has found it.
	file string
}

func (r *repo) Contents() (string, []string) { return r.file, []string{"url", "key", "options"} }

func (r *repo) Key() types.String { return r.Name }
func (r *repo) Identity() string  { return r.Manager.ValueString() }

func (r *repo) Import(key string) error {
	if manager, name, found := strings.Cut(key, ":"); found {
		r.Manager, key = types.StringValue(manager), name
	}
	r.Name = types.StringValue(key)
	return nil
}

func (r *repo) Plan(plan *lifecycle.Planning, prior *repo) {
	if prior == nil {
		return
	}
	if plan.ReplaceIfChanged("name", r.Name, prior.Name); !prior.Manager.IsNull() && !r.Manager.IsNull() {
		plan.ReplaceIfChanged("manager", r.Manager, prior.Manager)
	}
}

func (r *repo) Want(on lifecycle.On[noMemo]) (kinds.PkgRepo, lifecycle.Need) {
	spec := kinds.PkgRepo{Name: r.Name.ValueString(), Ensure: ensureOf(r.Ensure), Manager: kinds.PkgManager(r.Manager.ValueString())}
	if spec.Ensure != schemas.Absent {
		spec.PkgSource = kinds.PkgSource{
			URL: r.URL.ValueString(), SigningKey: r.SigningKey.ValueString(),
			Suites: texts(r.Suites), Components: texts(r.Components), Options: textsByKey(r.Options),
		}
		spec.Unverified, spec.AsFound = r.Verify.Equal(types.BoolValue(false)), on.Purpose != lifecycle.Apply && r.URL.IsNull()
	}
	return spec, lifecycle.IfDifferent
}

func (*repo) Remember(lifecycle.On[noMemo], lifecycle.Done[kinds.PkgRepo, kinds.PkgRepoState]) noMemo {
	return noMemo{}
}

// Show leaves what the host agrees with as it was written.
func (r *repo) Show(on lifecycle.On[noMemo], found kinds.PkgRepoState) {
	if on.Purpose == lifecycle.Import {
		r.Manager = types.StringValue(string(found.Manager))
	}
	r.file = found.File
	wanted, _ := r.Want(on)
	held := kinds.PkgRepo{Name: wanted.Name, PkgSource: found.PkgSource}
	if r.Ensure = presence(found.Exists); !found.Exists || held.Validate() != nil {
		return // The next refresh could not ask with it. The drift alone plans the repair.
	}
	wanted.Ensure, wanted.AsFound = schemas.Present, false
	drift := wanted.Drift(found)
	if slices.Contains(drift, "url") {
		r.URL = types.StringValue(found.URL)
	}
	if slices.Contains(drift, "key") {
		r.SigningKey = textOrNull(found.SigningKey)
	}
	if slices.Contains(drift, "suites") {
		r.Suites = listOrNull(found.Suites)
	}
	if slices.Contains(drift, "components") {
		r.Components = listOrNull(found.Components)
	}
	if slices.Contains(drift, "options") {
		if r.Options = textMap(found.Options); len(found.Options) == 0 {
			r.Options = types.MapNull(types.StringType)
		}
	}
}

func listOrNull(words []string) types.List {
	if len(words) == 0 {
		return types.ListNull(types.StringType)
	}
	return textList(words)
}
