package kinds

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const versionSyntax = `[0-9A-Za-z][\w.+~^:-]*`

var (
	pkgVersion = regexp.MustCompile(`^` + versionSyntax + `$`)
	pkgBound   = regexp.MustCompile(`^\s*(<=|>=|!=|<|>|=|)\s*(` + versionSyntax + `)\s*$`)

	dashRevision = regexp.MustCompile(`-[^-]*$`)
	apkRevision  = regexp.MustCompile(`-r\d+$`)
	brewRevision = regexp.MustCompile(`_\d+$`)
)

// CheckPkgVersion accepts one version, in the syntax of any manager.
func CheckPkgVersion(version string) error {
	switch {
	case version == "latest":
		return errors.New(`cannot be "latest"; leave it out, or take the candidate of the system_pkg data source`)
	case !pkgVersion.MatchString(version):
		return fmt.Errorf(`must be one version, such as "1.24.0-2", not %q; a range goes in version_constraint`, version)
	}
	return nil
}

// CheckPkgConstraint accepts comparisons with commas between them.
func CheckPkgConstraint(constraint string) error {
	for bound := range strings.SplitSeq(constraint, ",") {
		if !pkgBound.MatchString(bound) {
			return fmt.Errorf(`%q is not one of =, !=, <, <=, > and >= with a version; write a range as ">= 1.24, < 2"`, strings.TrimSpace(bound))
		}
	}
	return nil
}

// Compare orders two versions as the manager does.
func (m PkgManager) Compare(a, b string) int {
	switch m {
	case Dnf, Yum:
		return compareRPM(a, b)
	case Apk:
		return compareAPK(a, b)
	case Brew:
		return compareBrew(a, b)
	default:
		return compareDeb(a, b)
	}
}

// Matches reports whether wanted is version, with or without its epoch and the packager's revision.
func (m PkgManager) Matches(version, wanted string) bool {
	epoch, version := cutEpoch(version)
	if strings.Contains(wanted, ":") {
		var wantedEpoch string
		if wantedEpoch, wanted = cutEpoch(wanted); compareNumbers(epoch, wantedEpoch) != 0 {
			return false
		}
	}
	revision := dashRevision
	switch m {
	case Apk:
		revision = apkRevision
	case Brew:
		revision = brewRevision
	}
	upstream, _ := cutRevision(version, revision)
	return wanted == version || wanted == upstream
}

// Satisfies reports whether version is within a valid constraint. An empty one allows all.
func (m PkgManager) Satisfies(version, constraint string) bool {
	if constraint == "" {
		return true
	}
	for bound := range strings.SplitSeq(constraint, ",") {
		parts := pkgBound.FindStringSubmatch(bound)
		if parts == nil || !holds(parts[1], m.Compare(version, parts[2])) {
			return false
		}
	}
	return true
}

func holds(operator string, order int) bool {
	switch {
	case operator == "!=":
		return order != 0
	case order < 0:
		return strings.HasPrefix(operator, "<")
	case order > 0:
		return strings.HasPrefix(operator, ">")
	}
	return operator != "<" && operator != ">"
}

func cutEpoch(version string) (epoch, rest string) {
	if epoch, rest, has := strings.Cut(version, ":"); has {
		return epoch, rest
	}
	return "", version
}

// cutRevision leaves out the character between the two.
func cutRevision(version string, pattern *regexp.Regexp) (upstream, revision string) {
	if at := pattern.FindStringIndex(version); at != nil {
		return version[:at[0]], version[at[0]+1:]
	}
	return version, ""
}
