package kinds

import (
	"fmt"
	"regexp"

	"terraform.local/tfsystem/schemas"
)

// PkgSearch asks which packages a host could install.
type PkgSearch struct {
	schemas.NoLocks
	// Pattern matches whole names, with * and ?.
	Pattern PkgPattern `json:"pattern" attr:"required"`
	Manager PkgManager `json:"manager,omitempty" attr:"importable"`
}

// PkgSearchState answers a PkgSearch.
type PkgSearchState struct {
	Manager PkgManager `json:"manager"`
	PkgOffers
}

// PkgOffers is a part of a manager's index.
type PkgOffers struct {
	Available map[string]PkgOffer `json:"available,omitempty" secret:"reply"`
	// Stale says that the index needed a refresh, which the user may not do.
	Stale bool `json:"stale,omitempty"`
	// Unrefreshed are the files of the sources that failed to answer a refresh, and whose old index was used.
	Unrefreshed []string `json:"unrefreshed,omitempty"`
}

// PkgOffer is what the repositories have of one package.
type PkgOffer struct {
	// Versions start with the newest.
	Versions []string `json:"versions"`
	// Candidate is what an install without a version takes, if anything.
	Candidate string `json:"candidate,omitempty"`
}

func (PkgSearch) Kind() string { return "pkg_search" }

func (s PkgSearch) Key() string { return string(s.Pattern) }

var pkgPattern = regexp.MustCompile(`^[\w*?][\w*?+.@-]*$`)

// PkgPattern is a name with wildcards.
type PkgPattern string

func (p PkgPattern) Check() error {
	if !pkgPattern.MatchString(string(p)) || len(p) > schemas.MaxFileName {
		return fmt.Errorf(`must be a package name in which * and ? are wildcards, such as "php8.*-fpm", not %q`, p)
	}
	return nil
}
