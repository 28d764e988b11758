package kinds

import (
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/pkgversion"
)

// PkgUpgrade installs the newer versions that a Preview has listed.
type PkgUpgrade struct {
	// Preview refreshes the index, and asks what an upgrade would install. SecurityOnly and Exclude shape that.
	Preview      bool                   `json:"preview,omitempty"`
	SecurityOnly bool                   `json:"security_only,omitempty" attr:"optional"`
	Exclude      field.List[PkgPattern] `json:"exclude,omitempty" attr:"optional"`
	// Packages are all that a converge may change, by name.
	Packages map[string]PkgStep `json:"packages,omitempty"`
}

// PkgStep is a change of version. From is empty for a new dependency.
type PkgStep struct {
	From string `json:"from,omitempty"`
	To   string `json:"to"`
}

// PkgUpgradeState is what is still to be installed: of the spec's Packages or, for a Preview, at all.
type PkgUpgradeState struct {
	Pending map[string]PkgStep `json:"pending,omitempty"`
}

var _ = catalog.Register[PkgUpgrade, PkgUpgradeState](catalog.Resource{
	Doc: "[Patches hosts](../guides/second-day.md#patch-and-reboot). Each plan refreshes their package indexes, and lists in `pending` what each host would get. " +
		"The apply installs just those versions, and fails before it changes a host that would need anything else.\n\n" +
		"It removes no package. It leaves out those that the manager holds, those whose version a `system_pkg` sets, and those whose upgrade needs any that is left out. " +
		"Configuration files that were edited stay. It works with apt, dnf, zypper, pacman and apk. Destroy does nothing. It cannot be imported.",
	Attributes: catalog.Docs{
		"security_only": "Only the packages that have a security update, and what those need. It is an error with pacman and apk, which cannot tell.",
		"exclude":       "Packages to leave as they are. `*` and `?` are wildcards.",
	},
})

var _ interface {
	catalog.Custom[PkgUpgradeState]
	schemas.Conditional
	schemas.CrossChecker
} = PkgUpgrade{}

func (PkgUpgrade) Kind() string { return "pkg_upgrade" }

func (PkgUpgrade) Key() string { return "upgrade" }

func (PkgUpgrade) Locks() []string { return []string{PkgLock} }

func (u PkgUpgrade) Condition() schemas.Spec { return u }

func (u PkgUpgrade) CrossCheck() error {
	if u.Preview && u.Packages != nil {
		return schemas.Invalidf("packages", "conflicts with preview")
	}
	for name, step := range u.Packages {
		if err := PkgName(name).Check(); err != nil {
			return schemas.Invalidf("packages", "%w", err)
		}
		if err := pkgversion.Version(step.To).Check(); err != nil {
			return schemas.Invalidf("packages", "%w", err)
		}
	}
	return nil
}

func (u PkgUpgrade) Drift(found PkgUpgradeState) (drift []schemas.Drift) {
	for _, name := range lists.Keys(found.Pending) {
		if step := found.Pending[name]; step.From != "" && !u.Preview {
			drift = append(drift, schemas.Driftf("%s %s -> %s", name, step.From, step.To))
		}
	}
	return drift
}

func (PkgUpgrade) Declare(catalog.Change[PkgUpgradeState]) []schemas.Declaration {
	return []schemas.Declaration{{Thing: "upgrade"}}
}

// Effects is empty, since the versions will be gone from the repositories by the time of a replay.
func (PkgUpgrade) Effects(PkgUpgradeState, catalog.Digester) []schemas.Effect { return nil }
