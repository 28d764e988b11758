package resources

import (
	"strings"

	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	pkgIndexNote  = "\n\nIt refreshes an index that is missing or older than the host's sources, and warns if it may not. " + kinds.PkgGuideNote
	answeredByDoc = "The manager that answered."
)

type pkgQuestion struct {
	Name    kinds.PkgName    `json:"name" attr:"required"`
	Manager kinds.PkgManager `json:"manager" attr:"importable"`
}

type pkgAnswer struct {
	kinds.PkgOffer
	Manager    kinds.PkgManager `json:"manager"`
	Installed  bool             `json:"installed"`
	Version    string           `json:"version"`
	ProvidedBy string           `json:"provided_by"`
	Available  []string         `json:"available" attr:"never_null"`
}

var pkgData = query.Data[pkgQuestion, kinds.Pkg, kinds.PkgState, pkgAnswer]{
	Name: "pkg",
	DataSource: catalog.DataSource{
		Doc:    "The installed and the available versions of a package. An unknown package is no error." + pkgIndexNote,
		Inputs: catalog.Docs{"name": "The package.", "manager": kinds.PkgManagerDoc},
		Outputs: catalog.Docs{
			"manager":     answeredByDoc,
			"installed":   "Whether it is wholly installed, itself or through a provider.",
			"version":     "The installed version, or null.",
			"provided_by": "The installed package that provides this virtual one, or null. `version` is then its version.",
			"available":   "The versions in the host's repositories, the newest first.",
			"candidate":   "The version that apt prefers, or the newest of another manager. Null if there is none.",
		},
	},
	Ask: func(q pkgQuestion) kinds.Pkg {
		return kinds.Pkg{Names: []string{string(q.Name)}, Manager: q.Manager, Report: kinds.PkgReport{Available: true}}
	},
	Answer: func(q pkgQuestion, found kinds.PkgState, warn func(string)) (pkgAnswer, error) {
		warnOfStale(found.PkgOffers, warn)
		name := string(q.Name)
		version, installed := found.Installed(name)
		return pkgAnswer{found.Available[name], found.Manager, installed, version, found.Found[name].Provider, found.Available[name].Versions}, nil
	},
}

func warnOfStale(offers kinds.PkgOffers, warn func(string)) {
	if offers.Stale {
		warn("the package index is missing or older than the host's sources; set sudo = true to have it refreshed")
	}
	if len(offers.Unrefreshed) > 0 {
		warn("apt could not refresh the sources in " + strings.Join(offers.Unrefreshed, ", ") + ", and used their old index; apt-get update on the host says why")
	}
}

type pkgMatches struct {
	Manager  kinds.PkgManager  `json:"manager"`
	Names    []string          `json:"names" attr:"never_null"`
	Packages map[string]string `json:"packages"`
}

var pkgSearchData = query.Data[kinds.PkgSearch, kinds.PkgSearch, kinds.PkgSearchState, pkgMatches]{
	Name: "pkg_search",
	DataSource: catalog.DataSource{
		Doc:    "The packages that a host can install, by a pattern of their names." + pkgIndexNote,
		Inputs: catalog.Docs{"pattern": "A whole name, in which `*` stands for any characters and `?` for one.", "manager": kinds.PkgManagerDoc},
		Outputs: catalog.Docs{
			"manager":  answeredByDoc,
			"names":    "The names that match, sorted, installed or not.",
			"packages": "For each name, the version that apt prefers, or the newest of another manager.",
		},
	},
	Ask: func(q kinds.PkgSearch) kinds.PkgSearch { return q },
	Answer: func(_ kinds.PkgSearch, found kinds.PkgSearchState, warn func(string)) (pkgMatches, error) {
		warnOfStale(found.PkgOffers, warn)
		packages := map[string]string{}
		for name, offer := range found.Available {
			if offer.Candidate != "" {
				packages[name] = offer.Candidate
			}
		}
		return pkgMatches{found.Manager, lists.Keys(packages), packages}, nil
	},
}
