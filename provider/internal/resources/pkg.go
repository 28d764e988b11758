package resources

import (
	"errors"
	"fmt"
	"path/filepath"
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
	"source": "A package file on the machine that runs Terraform, in place of `name` or beside it: a `.deb`, an `.rpm`, or one of pacman or apk. " +
		"What it depends on comes from the host's repositories. Any other version than the file's is drift. It stays out of the state, " +
		"and is refused if it changes between plan and apply.",
	"sha256": "The digest of `source`, in hex. Null without one.",
	"installed": "The version of each name that is installed; of a virtual package, its provider's. " +
		"Null with `hosts`, where the `system_pkg` data source answers for each.",
}

const pkgEnsureDoc = "`present` (the default), `absent` or `latest`. With `latest`, each plan refreshes the host's package index, and a newer version is drift."

var pkgOverrides = tfstruct.Schema{
	"ensure": schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: pkgEnsureDoc, Validators: check.String(checkPkgEnsure)},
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
	return field.CheckOneOf(schemas.Ensure(ensure), schemas.Present, schemas.Absent, kinds.EnsureLatest)
}

type pkg struct {
	declare.Base[kinds.Pkg, kinds.PkgState, pkgMemo]
	packageSet[onePkg]
	Source localPath `json:"source" attr:"optional,unrecoverable,conflicts=names|remote_source"`
	SHA256 string    `json:"sha256" attr:"computed"`

	// signature is set during an apply of a Source that has one beside it.
	signature []byte
}

type pkgMemo struct {
	// Pinned are the names that apk was told a version of, and keeps at it.
	Pinned []string `json:"pinned,omitempty"`
	// Marked says that a refresh is to check that the packages count as wanted. Release 0.1.0 did not mark them, and dnf takes a second to tell.
	Marked bool `json:"marked,omitempty"`
	// Holds is what the host found in the package file that has File as its digest, or as its path on the host.
	Holds kinds.PkgFile `json:"holds,omitzero"`
	File  string        `json:"file,omitempty"`
}

func (p *pkg) names() []string {
	return lists.Sorted(p.or(p.Spec.Names))
}

func (p *pkg) Key() (string, bool) {
	spec, _ := p.ToSpec(lifecycle.On[pkgMemo]{})
	return spec.Key(), p.IsKnown("name", "names", "source", "remote_source")
}

func (p *pkg) Plan(plan *lifecycle.Planning) {
	p.Base.Plan(plan)
	if p.IsNull("name", "names", "source", "remote_source") {
		plan.Refuse("name", errors.New("is required, unless names, source or remote_source is set"))
	}
	p.planFile(plan)
}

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
	if spec.Ensure == kinds.EnsureLatest {
		spec.Ensure, spec.Latest = schemas.Present, true
	}
	if p.Source != "" {
		spec.Upload = kinds.PkgUpload{FileName: filepath.Base(string(p.Source)), SHA256: p.SHA256, Signature: p.signature}
	}
	if on.Memo.File == p.fileID() {
		spec.Holds = on.Memo.Holds
	}
	spec.Mark = spec.Ensure != schemas.Absent && (on.Purpose == lifecycle.Apply || on.Memo.Marked)
	for _, name := range on.Memo.Pinned {
		if on.Purpose == lifecycle.Apply && spec.Version == "" && !spec.FromFile() && slices.Contains(spec.Names, name) {
			spec.Unpin = append(spec.Unpin, name)
		}
	}
	return spec, need
}

func (p *pkg) Remember(on lifecycle.On[pkgMemo], done lifecycle.Done[kinds.Pkg, kinds.PkgState]) (memo pkgMemo) {
	spec, changes := done.Spec.Resolved(done.Before.File), done.Spec.Changes(done.Before)
	if done.Failed {
		memo.Pinned = on.Memo.Pinned
	}
	for _, name := range spec.Names {
		if done.Before.Manager == kinds.Apk && spec.Version != "" && slices.Contains(slices.Concat(changes.Install, changes.Replace, on.Memo.Pinned), name) {
			memo.Pinned = append(memo.Pinned, name)
		}
	}
	isSlow := done.Before.Manager == kinds.Dnf || done.Before.Manager == kinds.Yum
	memo.Pinned, memo.Marked = lists.Unique(memo.Pinned), on.Memo.Marked || !done.Failed && !isSlow && len(spec.Names) > 0
	if memo.Holds, memo.File = done.Before.File, p.fileID(); done.Failed && on.Memo.File != "" {
		memo.Holds, memo.File = on.Memo.Holds, on.Memo.File
	}
	return memo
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
	case spec.FromFile(): // No other value of an attribute goes with a file, so it shows in installed.
	case len(changes.Install) > 0:
		p.Spec.Ensure = schemas.Absent
	case len(changes.Remove) > 0 && !slices.ContainsFunc(changes.Remove, found.Removable):
		p.Spec.Purge = false
	case len(changes.Remove) > 0, len(changes.Upgrade) > 0:
		p.Spec.Ensure = schemas.Present
	case len(changes.Replace) > 0:
		p.Spec.Version = pkgversion.Version(found.Found[changes.Replace[0]].Version)
	case len(changes.Outside) > 0:
		p.Spec.Constraint = pkgversion.Constraint("= " + found.Found[changes.Outside[0]].Version)
	}
}

func (p *pkg) versions(found kinds.PkgState) map[string]string {
	versions := map[string]string{}
	for _, name := range append(p.names(), string(found.File.Name)) {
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
