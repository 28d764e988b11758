package resources

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var pythonResource = lifecycle.Resource[python, kinds.PythonPackages, kinds.PythonState, noMemo](lifecycle.Definition{
	Name: "python_pkg",
	Description: "Python packages, installed with pip or uv into a virtualenv or the host's `python3`. " +
		"A plan reads the installed packages' metadata and starts neither manager. It also notices a dependency that has gone, " +
		"but does not compare the versions of dependencies.\n\n" +
		"Destroy uninstalls the packages that the resource added, unless another package requires them; so does taking one out of `names`. " +
		"A package that was there already stays, at the version that it has now. " +
		"A virtualenv that the resource created is removed if it holds no other file and no package but the dependencies that came with these; " +
		"otherwise it stays, and so do they. Where resources share a virtualenv, let the others depend on one, " +
		"so that it is first to be created and last to be destroyed. A change of `virtualenv` replaces the resource.\n\n" +
		"Tested for real on Debian 12, with pip 23 and uv 0.12.",
	ImportKey: "[VIRTUALENV:]NAME[,NAME...]",
	Outputs:   []string{"installed"},
	Attributes: attributes{
		"name": optional("The package, with any extras: `requests[socks]`. Letter case, `-`, `_` and `.` make no difference.",
			kinds.CheckPythonRequirement, stringvalidator.ExactlyOneOf(check.Siblings("names")...)),
		"names": schema.ListAttribute{
			Optional: true, ElementType: types.StringType, Validators: check.Each(kinds.CheckPythonRequirement),
			MarkdownDescription: "Several packages, in place of `name`. They are resolved together. An empty list asks for nothing.",
		},
		"version": importable("The exact version of one package; a change upgrades or downgrades it. `1.0` is `1.0.0`. "+
			"Unset, any installed version will do, and a missing package gets the newest.", kinds.CheckPythonVersion),
		"ensure": ensureAttribute,
		"manager": schema.StringAttribute{
			Optional: true, Computed: true, Validators: []validator.String{stringvalidator.OneOf(string(kinds.Pip), string(kinds.UV))},
			MarkdownDescription: "`pip` (the default) or `uv`, which must be on the host already.",
		},
		"virtualenv": optional("The absolute path of a virtualenv. It is created from the host's `python3` if need be, with its parents, "+
			"and mended if it is half made. Unset, the packages go into `python3` itself, which fails if that is externally managed.", kinds.CheckVirtualenv),
		"index_url": schema.StringAttribute{
			Optional: true, Sensitive: true, Validators: check.String(kinds.CheckIndexURL),
			MarkdownDescription: "The index to use in place of the manager's default. Credentials in it are stored in the state, " +
				"but appear in no error, history or command line.",
		},
		"find_links": schema.DynamicAttribute{
			Optional: true,
			MarkdownDescription: "A folder of packages on the host or the URL of a page of links, or a list of them. " +
				"No index is asked as well, unless `index_url` is set.",
		},
		"installed": schema.MapAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "The version of each package, by its name as written, without extras. Null with `hosts`.",
		},
	},
})

type python struct {
	packageSet
	Version    types.String  `tfsdk:"version"`
	Ensure     types.String  `tfsdk:"ensure"`
	Manager    types.String  `tfsdk:"manager"`
	Virtualenv types.String  `tfsdk:"virtualenv"`
	IndexURL   types.String  `tfsdk:"index_url"`
	FindLinks  types.Dynamic `tfsdk:"find_links"`
}

// links reads find_links. A value that is not known yet is left out.
func (p *python) links() (links []string, err error) {
	elements := []attr.Value{p.FindLinks.UnderlyingValue()}
	if collection, ok := elements[0].(interface{ Elements() []attr.Value }); ok {
		elements = collection.Elements()
	}
	for _, element := range elements {
		if element == nil || !isKnown(element) {
			continue
		}
		link, isText := element.(types.String)
		if !isText {
			return nil, errors.New("must be a string or a list of strings")
		}
		links = append(links, link.ValueString())
	}
	return links, nil
}

func (p *python) spec() kinds.PythonPackages {
	links, _ := p.links() // Plan has refused the rest.
	return kinds.PythonPackages{
		Names: p.written(), Version: p.Version.ValueString(), Ensure: ensureOf(p.Ensure), Manager: kinds.PythonManager(p.Manager.ValueString()),
		Virtualenv: p.Virtualenv.ValueString(), IndexURL: p.IndexURL.ValueString(), FindLinks: links,
	}
}

func (p *python) Key() types.String {
	if p.namesUnknown() || p.Virtualenv.IsUnknown() {
		return types.StringUnknown()
	}
	return types.StringValue(p.spec().Key())
}

func (p *python) Import(key string) error {
	if virtualenv, names, found := strings.Cut(key, ":"); found {
		p.Virtualenv, key = types.StringValue(virtualenv), names
	}
	if kinds.CheckPythonRequirement(key) == nil { // Its commas are between extras.
		p.Name = types.StringValue(key)
	} else {
		p.importNames(key)
	}
	return nil
}

func (p *python) Plan(plan *lifecycle.Planning, prior *python) {
	if _, err := p.links(); err != nil {
		plan.Diagnostics.Append(check.Invalid(path.Root("find_links"), err))
	}
	if prior == nil {
		return
	}
	plan.ReplaceIfChanged("virtualenv", plainPath(p.Virtualenv), plainPath(prior.Virtualenv))
	if isKnown(p.Version) && kinds.PythonVersion(p.Version.ValueString()) == kinds.PythonVersion(prior.Version.ValueString()) {
		p.Version = prior.Version
	}
}

func (p *python) Want(on lifecycle.On[noMemo]) (kinds.PythonPackages, lifecycle.Need) {
	spec := p.spec()
	if on.Purpose != lifecycle.Apply {
		spec.IndexURL = "" // A look needs no credentials.
	}
	return spec, lifecycle.IfDifferent
}

func (*python) Remember(lifecycle.On[noMemo], lifecycle.Done[kinds.PythonPackages, kinds.PythonState]) noMemo {
	return noMemo{}
}

func (p *python) Show(on lifecycle.On[noMemo], found kinds.PythonState) {
	p.setInstalled(p.versions(found))
	spec, count := p.spec(), len(p.Installed.Elements())
	if len(spec.Names) == 0 {
		return
	}
	if count == 0 || count == len(spec.Names) { // Anything between shows in installed.
		p.Ensure = presence(count > 0)
	}
	importing := on.Purpose == lifecycle.Import
	if importing {
		if p.Manager = types.StringValue(string(kinds.Pip)); found.MadeByUV {
			p.Manager = types.StringValue(string(kinds.UV))
		}
	}
	installed, _ := found.Find(spec.Packages()[0])
	differs := spec.Version != "" && !kinds.PythonVersionMatches(spec.Version, installed.Version)
	if (differs || importing && !p.Name.IsNull()) && kinds.CheckPythonVersion(installed.Version) == nil {
		p.Version = types.StringValue(installed.Version)
	}
}

func (p *python) Report(report lifecycle.Report[kinds.PythonState], _ *diag.Diagnostics) {
	reportInstalled(&p.packageSet, report, p.versions)
}

func (p *python) versions(found kinds.PythonState) map[string]string {
	versions := map[string]string{}
	for _, written := range p.written() {
		name, _, _ := strings.Cut(written, "[")
		if installed, ok := found.Find(kinds.PythonName(name)); ok {
			versions[name] = installed.Version
		}
	}
	return versions
}
