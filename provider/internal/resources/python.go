package resources

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pypkg"
)

var pythonDocs = catalog.Docs{
	"name": "The package, with any extras: `requests[socks]`. Letter case, `-`, `_` and `.` make no difference.",
	"find_links": "A folder of packages on the host or the URL of a page of links, or a list of them. " +
		"No index is asked as well, unless `index_url` is set.",
	"installed": "The version of each package, by its name as written, without extras. Null with `hosts`.",
}

type python struct {
	declare.Base[kinds.PythonPackages, kinds.PythonState, declare.NoMemo]
	packageSet[kinds.PythonName]
	FindLinks tftypes.Value `json:"find_links" attr:"optional,unrecoverable"`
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

func (p *python) ToSpec(on lifecycle.On[declare.NoMemo]) (kinds.PythonPackages, lifecycle.Need) {
	spec, need := p.Base.ToSpec(on)
	spec.Names = p.or(spec.Names)
	spec.FindLinks, _ = p.links() // Plan has refused the rest.
	return spec, need
}

func (p *python) Key() (string, bool) {
	return kinds.PythonPackages{Names: p.or(p.Spec.Names), Virtualenv: p.Spec.Virtualenv}.Key(), p.IsKnown("name", "names", "virtualenv")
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
	p.Base.Plan(plan)
}

func (p *python) FromState(on lifecycle.On[declare.NoMemo], found kinds.PythonState) {
	p.Installed = p.versions(found)
	spec, _ := p.ToSpec(on)
	if len(spec.Names) == 0 {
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
	differs := spec.Version != "" && !spec.Version.Matches(installed.Version)
	if version := pypkg.Version(installed.Version); (differs || importing && p.Name != nil) && version.Check() == nil {
		p.Spec.Version = version
	}
}

func (p *python) Report(report lifecycle.Report[kinds.PythonState]) {
	p.Installed = installedAfter(report, p.Installed, p.versions)
}

func (p *python) versions(found kinds.PythonState) map[string]string {
	versions := map[string]string{}
	for _, written := range p.or(p.Spec.Names) {
		name, _, _ := strings.Cut(written, "[")
		if installed, ok := found.Find(pypkg.Name(name)); ok {
			versions[name] = installed.Version
		}
	}
	return versions
}
