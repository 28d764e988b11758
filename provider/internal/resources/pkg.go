package resources

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const (
	pkgManagerText = "`apt`, `apk`, `dnf`, `yum` or `brew`. By default, the first of these that the host has."
	pkgGuideText   = "The [guide to packages](../guides/packages.md) says how the managers differ, and which ran for real."
)

var pkgResource = lifecycle.Resource[pkg, kinds.Pkg, kinds.PkgState, pkgMemo](lifecycle.Definition{
	Name: "pkg",
	Description: "Packages of apt, apk, dnf, yum or Homebrew. It never prompts, keeps edited configuration files, " +
		"refreshes the index only when needed, and waits for the manager's lock up to `timeout`. " +
		"A package that had come as a dependency is marked as wanted, so that `autoremove` leaves it.\n\n" +
		"Destroy removes the packages that the resource installed, but for those that another package needs. It leaves a package that it found, " +
		"at whatever version it then has and with its former mark, and does not bring back one that it removed. A name that leaves `name` or `names` is undone " +
		"in the same way, after the new ones are installed. A change from one `manager` to another replaces the resource.\n\n" + pkgGuideText,
	ImportKey: "[MANAGER:]NAME[,NAME...]",
	Outputs:   []string{"installed"},
	Attributes: attributes{
		"name": optional("The package. A virtual one counts as installed if a package that provides it is.",
			checkOnePkg, stringvalidator.ExactlyOneOf(check.Siblings("names")...)),
		"names": schema.ListAttribute{
			Optional: true, ElementType: types.StringType, Validators: check.Each(kinds.CheckPkgName),
			MarkdownDescription: "Packages to install or remove in one transaction, in place of `name`. An empty list asks for nothing.",
		},
		"allow_removals": schema.ListAttribute{
			Optional: true, ElementType: types.StringType, Validators: check.Each(kinds.CheckPkgName),
			MarkdownDescription: "Other packages that may be removed, because they conflict with these or need one that goes. " +
				"A change that would remove any other, or one that another resource declares, fails and names them.",
		},
		"version": importable("Pins every package to this version, by upgrade or downgrade. The epoch and the packager's revision may be left out: "+
			"`1.24.0` accepts `1:1.24.0-2`. Unset, any version will do, and none is upgraded. `ensure = \"absent\"` removes every version.",
			kinds.CheckPkgVersion),
		"version_constraint": optional("Comparisons that the version must pass, such as `>= 1.24, < 2`, in the manager's own ordering, "+
			"where an epoch counts. It selects nothing: with a version outside it, installed or about to be, "+
			"the plan is not empty and the apply fails before it changes a package.", kinds.CheckPkgConstraint),
		"ensure": schema.StringAttribute{
			Optional: true, Computed: true, MarkdownDescription: ensureAttribute.MarkdownDescription, Validators: check.String(checkPkgEnsure),
		},
		"manager": importable(pkgManagerText, kinds.CheckPkgManager),
		"installed": schema.MapAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "The version of each name that is installed; of a virtual package, its provider's. " +
				"Null with `hosts`, where the `system_pkg` data source answers for each.",
		},
	},
})

func checkOnePkg(name string) error {
	names := strings.Fields(strings.ReplaceAll(name, ",", " "))
	if len(names) > 1 && !slices.ContainsFunc(names, func(one string) bool { return kinds.CheckPkgName(one) != nil }) {
		return fmt.Errorf(`takes one package; for several, write names = ["%s"]`, strings.Join(names, `", "`))
	}
	return kinds.CheckPkgName(name)
}

func checkPkgEnsure(ensure string) error {
	switch schemas.Ensure(ensure) {
	case schemas.Present, schemas.Absent:
		return nil
	case "latest":
		return errors.New(`cannot be "latest"; to follow the newest version, set version to the candidate of the system_pkg data source`)
	}
	return fmt.Errorf(`must be "present" or "absent", not %q`, ensure)
}

type pkg struct {
	packageSet
	Version       types.String `tfsdk:"version"`
	Constraint    types.String `tfsdk:"version_constraint"`
	Ensure        types.String `tfsdk:"ensure"`
	Manager       types.String `tfsdk:"manager"`
	AllowRemovals types.List   `tfsdk:"allow_removals"`
}

type pkgMemo struct {
	// Pinned are the names that apk was told a version of, and keeps at it.
	Pinned []string `json:"pinned,omitempty"`
	// Marked says that a refresh is to check that the packages count as wanted. Release 0.1.0 did not mark them, and dnf takes a second to tell.
	Marked bool `json:"marked,omitempty"`
}

func (p *pkg) names() []string {
	return slices.Compact(slices.Sorted(slices.Values(p.written())))
}

func (p *pkg) manager() kinds.PkgManager { return kinds.PkgManager(p.Manager.ValueString()) }

func (p *pkg) Key() types.String {
	if p.namesUnknown() {
		return types.StringUnknown()
	}
	return types.StringValue(kinds.PkgKey(p.names()))
}

func (p *pkg) Identity() string { return p.Manager.ValueString() }

func (p *pkg) Plan(plan *lifecycle.Planning, prior *pkg) {
	if prior != nil && !prior.Manager.IsNull() && !p.Manager.IsNull() {
		plan.ReplaceIfChanged("manager", p.Manager, prior.Manager)
	}
}

func (p *pkg) Import(key string) error {
	if manager, names, found := strings.Cut(key, ":"); found && kinds.CheckPkgManager(manager) == nil {
		p.Manager, key = types.StringValue(manager), names
	}
	if key == "" {
		return errors.New("it names no package")
	}
	p.importNames(key)
	return nil
}

func (p *pkg) Want(on lifecycle.On[pkgMemo]) (kinds.Pkg, lifecycle.Need) {
	spec := kinds.Pkg{
		Names: p.names(), Ensure: ensureOf(p.Ensure), Manager: p.manager(),
		Version: p.Version.ValueString(), Constraint: p.Constraint.ValueString(), AllowRemovals: texts(p.AllowRemovals),
	}
	spec.Mark = spec.Ensure != schemas.Absent && (on.Purpose == lifecycle.Apply || on.Memo.Marked)
	for _, name := range on.Memo.Pinned {
		if on.Purpose == lifecycle.Apply && spec.Version == "" && slices.Contains(spec.Names, name) {
			spec.Unpin = append(spec.Unpin, name)
		}
	}
	return spec, lifecycle.IfDifferent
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
	return pkgMemo{Pinned: kinds.Without(memo.Pinned, nil), Marked: on.Memo.Marked || !done.Failed && !isSlow && len(spec.Names) > 0}
}

func (p *pkg) Show(on lifecycle.On[pkgMemo], found kinds.PkgState) {
	spec, _ := p.Want(on)
	p.setInstalled(p.versions(found))
	changes := spec.Changes(found)
	switch {
	case on.Purpose == lifecycle.Import:
		p.Ensure, p.Manager = presence(true), types.StringValue(string(found.Manager))
		if !p.Name.IsNull() && found.Removable(p.Name.ValueString()) {
			p.Version = types.StringValue(found.Found[p.Name.ValueString()].Version)
		}
	case len(changes.Install) > 0:
		p.Ensure = presence(false)
	case len(changes.Remove) > 0:
		p.Ensure = presence(true)
	case len(changes.Replace) > 0:
		p.Version = types.StringValue(found.Found[changes.Replace[0]].Version)
	case len(changes.Outside) > 0:
		p.Constraint = types.StringValue("= " + found.Found[changes.Outside[0]].Version)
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

func (p *pkg) Report(report lifecycle.Report[kinds.PkgState], _ *diag.Diagnostics) {
	reportInstalled(&p.packageSet, report, p.versions)
	for host, found := range report.States {
		warnOfStale(found.PkgOffers, func(message string) { report.Warn(host, message) })
	}
}
