// Package pypkg reads the names, versions and requirements of Python packages, as PEP 503, 440 and 508 have them.
// Asking pip would cost each plan a second, and a host with uv alone has none.
package pypkg

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas"
)

const namePattern = `[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?`

var (
	requirementPattern = regexp.MustCompile(
		`^(` + namePattern + `)(?:\[ *(` + namePattern + `(?: *, *` + namePattern + `)*) *\])?$`)
	separators = regexp.MustCompile(`[-_.]+`)
)

// Name is the one spelling of a package or an extra that PEP 503 gives: Foo_Bar is foo-bar.
func Name(written string) string {
	return separators.ReplaceAllString(strings.ToLower(strings.TrimSpace(written)), "-")
}

// Requirement is a package with the optional parts that are wanted of it, all in their Name.
type Requirement struct {
	Name   string
	Extras []string
}

// ParseRequirement reads NAME or NAME[EXTRA,...].
func ParseRequirement(written string) Requirement {
	name, extras, _ := strings.Cut(strings.TrimSuffix(written, "]"), "[")
	requirement := Requirement{Name: Name(name)}
	for extra := range strings.SplitSeq(extras, ",") {
		if extra = Name(extra); extra != "" {
			requirement.Extras = append(requirement.Extras, extra)
		}
	}
	return requirement
}

func (r Requirement) String() string {
	if len(r.Extras) == 0 {
		return r.Name
	}
	return r.Name + "[" + strings.Join(r.Extras, ",") + "]"
}

// CheckRequirement accepts NAME or NAME[EXTRA,...].
func CheckRequirement(written string) error {
	switch {
	case requirementPattern.MatchString(written):
		return schemas.CheckText(written)
	case strings.Contains(written, "/"): // Not quoted, since a URL may hold a password.
		return errors.New("must be a package's name, not a path or a URL; say where it is in find_links or index_url")
	case strings.ContainsAny(written, "=<>~"):
		return fmt.Errorf("must be a package's name alone, not %q; put a version or a range in version", written)
	}
	return fmt.Errorf(`must be a package's name, such as "requests" or "requests[socks]", not %q`, written)
}
