package kinds

import (
	"cmp"
	"fmt"
	"regexp"

	"terraform.local/tfsystem/schemas"
)

// PkgSearch asks which packages a host could install.
type PkgSearch struct {
	// Pattern matches whole names, with * and ?.
	Pattern string     `json:"pattern"`
	Manager PkgManager `json:"manager,omitempty"`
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

// Kind implements Spec.
func (PkgSearch) Kind() string { return "pkg_search" }

// Key implements Spec.
func (s PkgSearch) Key() string { return s.Pattern }

// Locks implements Spec.
func (PkgSearch) Locks() []string { return nil }

// Validate implements Spec.
func (s PkgSearch) Validate() error {
	return cmp.Or(schemas.Field("pattern", CheckPkgPattern(s.Pattern)), schemas.Optional("manager", string(s.Manager), CheckPkgManager))
}

var pkgPattern = regexp.MustCompile(`^[\w*?][\w*?+.@-]*$`)

// CheckPkgPattern accepts a name with wildcards.
func CheckPkgPattern(pattern string) error {
	if !pkgPattern.MatchString(pattern) || len(pattern) > schemas.MaxFileName {
		return fmt.Errorf(`must be a package name in which * and ? are wildcards, such as "php8.*-fpm", not %q`, pattern)
	}
	return nil
}
