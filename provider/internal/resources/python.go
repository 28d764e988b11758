package resources

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/pypkg"
)

var pythonDocs = catalog.Docs{
	"name": "The package, with any extras: `requests[socks]`. Letter case, `-`, `_` and `.` make no difference.",
	"find_links": "A folder of packages on the host or the URL of a page of links, or a list of them. " +
		"No index is asked as well, unless `index_url` is set.",
	"installed": "The version of each package, by its name as written, without extras. Null with `hosts`.",
}

type python struct {
	declare.Base[kinds.PythonPackages, kinds.PythonState, pythonMemo]
	packageSet[kinds.PythonName]
	FindLinks tftypes.Value `json:"find_links" attr:"optional,unrecoverable"`
}

type pythonMemo struct {
	// Listed are the packages that the requirements file had.
	Listed []string `json:"listed,omitempty"`
}

// links reads find_links. A value that is not known yet is left out.
func (p *python) links() (links []string, err error) {
	elements := []tftypes.Value{p.FindLinks}
	if list := tfvalue.As[[]tftypes.Value](p.FindLinks); list != nil {
		elements = list
	}
	for _, element := range elements {
		if !element.IsKnown() || element.IsNull() {
			continue
		}
		if !element.Type().Is(tftypes.String) {
			return nil, errors.New("must be a string or a list of strings")
		}
		links = append(links, tfvalue.As[string](element))
	}
	return links, nil
}

func (p *python) ToSpec(on lifecycle.On[pythonMemo]) (kinds.PythonPackages, lifecycle.Need) {
	spec, need := p.Base.ToSpec(on)
	spec.Names = p.or(spec.Names)
	spec.FindLinks, _ = p.links() // Plan has refused the rest.
	if on.Purpose == lifecycle.Leave {
		spec.Listed = on.Memo.Listed
	}
	return spec, need
}

func (*python) Remember(on lifecycle.On[pythonMemo], done lifecycle.Done[kinds.PythonPackages, kinds.PythonState]) pythonMemo {
	listed := kinds.PythonPackages{}.Wanted(done.Before)
	if done.Failed {
		listed = lists.Unique(append(listed, on.Memo.Listed...))
	}
	return pythonMemo{listed}
}

func (p *python) Follows() string { return followed(p.Spec.Requirements) }

func (p *python) Identity() []string {
	if !p.Spec.InUserSite() {
		return nil
	}
	return []string{string(p.Spec.User)}
}

func (p *python) Key() (string, bool) {
	spec, _ := p.ToSpec(lifecycle.On[pythonMemo]{})
	return spec.Key(), p.IsKnown("name", "names", "virtualenv", "requirements")
}

func (p *python) Import(key string) error {
	if virtualenv, names, found := strings.Cut(key, ":"); found {
		p.Spec.Virtualenv, key = kinds.Virtualenv(virtualenv), names
	}
	if name := kinds.PythonName(key); name.Check() == nil { // Its commas are between extras.
		p.Name = &name
	} else {
		p.Spec.Names = p.importNames(key)
	}
	return nil
}

func (p *python) Plan(plan *lifecycle.Planning) {
	if _, err := p.links(); err != nil {
		plan.Refuse("find_links", err)
	}
	if p.IsNull("name", "names", "requirements") {
		plan.Refuse("name", errors.New("is required, unless names or requirements is set"))
	}
	p.Base.Plan(plan)
}

func (p *python) FromState(on lifecycle.On[pythonMemo], found kinds.PythonState) {
	p.Installed = p.versions(found)
	spec, _ := p.ToSpec(on)
	if len(spec.Names) == 0 || spec.Requirements != "" {
		return
	}
	if count := len(p.Installed); count == 0 || count == len(spec.Names) { // Anything between shows in installed.
		p.Spec.Ensure = schemas.EnsureOf(count > 0)
	}
	importing := on.Purpose == lifecycle.Import
	if importing {
		p.Spec.Manager = kinds.Pip
		if found.MadeByUV {
			p.Spec.Manager = kinds.UV
		}
	}
	installed, _ := found.Find(spec.Packages()[0])
	differs := !spec.Version.Allows(installed.Version)
	if version := pypkg.Specifier(installed.Version); (differs || importing && p.Name != nil) && version.Check() == nil {
		p.Spec.Version = version
	}
}

func (p *python) Report(report lifecycle.Report[kinds.PythonState]) {
	p.Installed = installedAfter(report, p.Installed, p.versions)
}

func (p *python) versions(found kinds.PythonState) map[string]string {
	versions := map[string]string{}
	listed := lists.Without(kinds.PythonPackages{}.Wanted(found), kinds.PythonPackages{Names: p.or(p.Spec.Names)}.Packages())
	for _, written := range slices.Concat(p.or(p.Spec.Names), listed) {
		name, _, _ := strings.Cut(written, "[")
		if installed, ok := found.Find(pypkg.Name(name)); ok {
			versions[name] = installed.Version
		}
	}
	return versions
}
