package resources

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

const pkgIndexText = "It refreshes an index that is missing or older than the host's sources, and warns if it may not. " + pkgGuideText

var pkgDataSource = lifecycle.DataSource[pkgQuestion, kinds.Pkg, kinds.PkgState, pkgAnswer](lifecycle.DataDefinition{
	Name:        "pkg",
	Description: "The installed and the available versions of a package. An unknown package is no error.\n\n" + pkgIndexText,
	Inputs: attributes{
		"name":    required("The package.", kinds.CheckPkgName),
		"manager": importable(pkgManagerText, kinds.CheckPkgManager),
	},
	Outputs: attributes{
		"manager":     computedText("The manager that answered."),
		"installed":   computedFlag("Whether it is wholly installed, itself or through a provider."),
		"version":     computedText("The installed version, or null."),
		"provided_by": computedText("The installed package that provides this virtual one, or null. `version` is then its version."),
		"available":   computedTexts("The versions in the host's repositories, the newest first."),
		"candidate":   computedText("The version that apt prefers, or the newest of another manager. Null if there is none."),
	},
})

type pkgQuestion struct {
	Name    string       `tfsdk:"name"`
	Manager types.String `tfsdk:"manager"`
}

type pkgAnswer struct {
	Manager    string       `tfsdk:"manager"`
	Installed  bool         `tfsdk:"installed"`
	Version    types.String `tfsdk:"version"`
	ProvidedBy types.String `tfsdk:"provided_by"`
	Available  []string     `tfsdk:"available"`
	Candidate  types.String `tfsdk:"candidate"`
}

func (q *pkgQuestion) Ask() kinds.Pkg {
	return kinds.Pkg{Names: []string{q.Name}, Manager: kinds.PkgManager(q.Manager.ValueString()), Report: kinds.PkgReport{Available: true}}
}

func (q *pkgQuestion) Answer(found kinds.PkgState, warn func(string)) (pkgAnswer, error) {
	warnOfStale(found.PkgOffers, warn)
	version, installed := found.Installed(q.Name)
	offer := found.Available[q.Name]
	return pkgAnswer{
		Manager: string(found.Manager), Installed: installed, Version: textOrNull(version), ProvidedBy: textOrNull(found.Found[q.Name].Provider),
		Available: append([]string{}, offer.Versions...), Candidate: textOrNull(offer.Candidate),
	}, nil
}

func warnOfStale(offers kinds.PkgOffers, warn func(string)) {
	if offers.Stale {
		warn("the package index is missing or older than the host's sources; set sudo = true to have it refreshed")
	}
	if len(offers.Unrefreshed) > 0 {
		warn("apt could not refresh the sources in " + strings.Join(offers.Unrefreshed, ", ") + ", and used their old index; apt-get update on the host says why")
	}
}

var pkgSearchDataSource = lifecycle.DataSource[pkgSearch, kinds.PkgSearch, kinds.PkgSearchState, pkgMatches](lifecycle.DataDefinition{
	Name:        "pkg_search",
	Description: "The packages that a host can install, by a pattern of their names.\n\n" + pkgIndexText,
	Inputs: attributes{
		"pattern": required("A whole name, in which `*` stands for any characters and `?` for one.", kinds.CheckPkgPattern),
		"manager": importable(pkgManagerText, kinds.CheckPkgManager),
	},
	Outputs: attributes{
		"manager": computedText("The manager that answered."),
		"names":   computedTexts("The names that match, sorted, installed or not."),
		"packages": schema.MapAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "For each name, the version that apt prefers, or the newest of another manager.",
		},
	},
})

type pkgSearch struct {
	Pattern string       `tfsdk:"pattern"`
	Manager types.String `tfsdk:"manager"`
}

type pkgMatches struct {
	Manager  string            `tfsdk:"manager"`
	Names    []string          `tfsdk:"names"`
	Packages map[string]string `tfsdk:"packages"`
}

func (q *pkgSearch) Ask() kinds.PkgSearch {
	return kinds.PkgSearch{Pattern: q.Pattern, Manager: kinds.PkgManager(q.Manager.ValueString())}
}

func (*pkgSearch) Answer(found kinds.PkgSearchState, warn func(string)) (pkgMatches, error) {
	warnOfStale(found.PkgOffers, warn)
	packages := map[string]string{}
	for name, offer := range found.Available {
		if offer.Candidate != "" {
			packages[name] = offer.Candidate
		}
	}
	names := slices.AppendSeq([]string{}, maps.Keys(packages))
	slices.Sort(names)
	return pkgMatches{Manager: string(found.Manager), Names: names, Packages: packages}, nil
}
