package resources

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/tfstruct"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/pkgversion"
)

var pkgDocs = catalog.Docs{
	"name": "The package. A virtual one counts as installed if a package that provides it is.",
	"installed": "The version of each name that is installed; of a virtual package, its provider's. " +
		"Null with `hosts`, where the `system_pkg` data source answers for each.",
}

var pkgOverrides = tfstruct.Schema{
	"ensure": schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: declare.EnsureDoc, Validators: check.String(checkPkgEnsure)},
}

// onePkg is the attribute name.
type onePkg string

func (name onePkg) Check() error {
	if names := strings.Fields(strings.ReplaceAll(string(name), ",", " ")); len(names) > 1 && field.List[kinds.PkgName](names).Check() == nil {
		return fmt.Errorf(`takes one package; for several, write names = ["%s"]`, strings.Join(names, `", "`))
	}
	return kinds.PkgName(name).Check()
}

func checkPkgEnsure(ensure string) error {
	if ensure == "latest" {
		return errors.New(`cannot be "latest"; to follow the newest version, set version to the candidate of the system_pkg data source`)
	}
	return schemas.Ensure(ensure).Check()
}

type pkg struct {
	declare.Base[kinds.Pkg, kinds.PkgState, pkgMemo]
	packageSet[onePkg]
}

type pkgMemo struct {
	// Pinned are the names that apk was told a version of, and keeps at it.
	Pinned []string `json:"pinned,omitempty"`
	// Marked says that a refresh is to check that the packages count as wanted. Release 0.1.0 did not mark them, and dnf takes a second to tell.
	Marked bool `json:"marked,omitempty"`
}

func (p *pkg) names() []string {
	return lists.Sorted(p.or(p.Spec.Names))
}

func (p *pkg) Key() (string, bool) { return kinds.PkgKey(p.names()), p.IsKnown("name", "names") }

func (p *pkg) Identity() []string { return []string{string(p.Spec.Manager)} }

func (p *pkg) Import(key string) error {
	if manager, names, found := strings.Cut(key, ":"); found && kinds.PkgManager(manager).Check() == nil {
		p.Spec.Manager, key = kinds.PkgManager(manager), names
	}
	if key == "" {
		return errors.New("it names no package")
	}
	p.Spec.Names = p.importNames(key)
	return nil
}

func (p *pkg) ToSpec(on lifecycle.On[pkgMemo]) (kinds.Pkg, lifecycle.Need) {
	spec, need := p.Base.ToSpec(on)
	spec.Names = p.names()
	spec.Mark = spec.Ensure != schemas.Absent && (on.Purpose == lifecycle.Apply || on.Memo.Marked)
	for _, name := range on.Memo.Pinned {
		if on.Purpose == lifecycle.Apply && spec.Version == "" && slices.Contains(spec.Names, name) {
			spec.Unpin = append(spec.Unpin, name)
		}
	}
	return spec, need
}

func (*pkg) Remember(on lifecycle.On[pkgMemo], done lifecycle.Done[kinds.Pkg, kinds.PkgState]) (memo pkgMemo) {
	spec, changes := done.Spec, done.Spec.Changes(done.Before)
	if done.Failed {
		memo.Pinned = on.Memo.Pinned
	}
	for _, name := range spec.Names {
		if done.Before.Manager == kinds.Apk && spec.Version != "" && slices.Contains(slices.Concat(changes.Install, changes.Replace, on.Memo.Pinned), name) {
			memo.Pinned = append(memo.Pinned, name)
		}
	}
	isSlow := done.Before.Manager == kinds.Dnf || done.Before.Manager == kinds.Yum
	return pkgMemo{Pinned: lists.Unique(memo.Pinned), Marked: on.Memo.Marked || !done.Failed && !isSlow && len(spec.Names) > 0}
}

func (p *pkg) FromState(on lifecycle.On[pkgMemo], found kinds.PkgState) {
	spec, _ := p.ToSpec(on)
	p.Installed = p.versions(found)
	switch changes := spec.Changes(found); {
	case on.Purpose == lifecycle.Import:
		p.Spec.Ensure, p.Spec.Manager = schemas.Present, found.Manager
		if p.Name != nil && found.Removable(spec.Names[0]) {
			p.Spec.Version = pkgversion.Version(found.Found[spec.Names[0]].Version)
		}
	case len(changes.Install) > 0:
		p.Spec.Ensure = schemas.Absent
	case len(changes.Remove) > 0:
		p.Spec.Ensure = schemas.Present
	case len(changes.Replace) > 0:
		p.Spec.Version = pkgversion.Version(found.Found[changes.Replace[0]].Version)
	case len(changes.Outside) > 0:
		p.Spec.Constraint = pkgversion.Constraint("= " + found.Found[changes.Outside[0]].Version)
	}
}

func (p *pkg) versions(found kinds.PkgState) map[string]string {
	versions := map[string]string{}
	for _, name := range p.names() {
		if version, installed := found.Installed(name); installed {
			versions[name] = version
		}
	}
	return versions
}

func (p *pkg) Report(report lifecycle.Report[kinds.PkgState]) {
	p.Installed = installedAfter(report, p.Installed, p.versions)
	for host, found := range report.States {
		warnOfStale(found.PkgOffers, func(message string) { report.Warn(host, message) })
	}
}
