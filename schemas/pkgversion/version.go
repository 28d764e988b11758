// Package pkgversion orders versions as the package managers do. Asking a host's manager would cost a program for each
// comparison, and no one library has all their orderings.
package pkgversion

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const versionSyntax = `[0-9A-Za-z][\w.+~^:-]*`

var (
	versionPattern = regexp.MustCompile(`^` + versionSyntax + `$`)
	boundPattern   = regexp.MustCompile(`^\s*(<=|>=|!=|<|>|=|)\s*(` + versionSyntax + `)\s*$`)

	dashRevision = regexp.MustCompile(`-[^-]*$`)
	apkRevision  = regexp.MustCompile(`-r\d+$`)
	brewRevision = regexp.MustCompile(`_\d+$`)
)

// Version is one version, in the syntax of any manager.
type Version string

func (v Version) Check() error {
	switch {
	case v == "latest":
		return errors.New(`cannot be "latest"; leave it out, and set ensure = "latest"`)
	case !versionPattern.MatchString(string(v)):
		return fmt.Errorf(`must be one version, such as "1.24.0-2", not %q; a range goes in version_constraint`, v)
	}
	return nil
}

// Constraint is comparisons with commas between them.
type Constraint string

func (c Constraint) Check() error {
	for bound := range strings.SplitSeq(string(c), ",") {
		if !boundPattern.MatchString(bound) {
			return fmt.Errorf(`%q is not one of =, !=, <, <=, > and >= with a version; write a range as ">= 1.24, < 2"`, strings.TrimSpace(bound))
		}
	}
	return nil
}

// Scheme is how one family of managers writes its versions.
type Scheme struct {
	// Compare orders two versions as the manager does.
	Compare  func(a, b string) int
	revision *regexp.Regexp
}

// The schemes.
var (
	Deb    = Scheme{compareDeb, dashRevision}
	RPM    = Scheme{compareRPM, dashRevision}
	Pacman = Scheme{comparePacman, dashRevision}
	APK    = Scheme{compareAPK, apkRevision}
	Brew   = Scheme{compareBrew, brewRevision}
)

// Matches reports whether wanted is version, with or without its epoch and the packager's revision.
func (s Scheme) Matches(version string, wanted Version) bool {
	epoch, version := cutEpoch(version)
	wantedEpoch, rest := cutEpoch(string(wanted))
	if wantedEpoch != "" && compareNumbers(epoch, wantedEpoch) != 0 {
		return false
	}
	upstream, _ := cutRevision(version, s.revision)
	return rest == version || rest == upstream
}

// Satisfies reports whether version is within a valid constraint. An empty one allows all.
func (s Scheme) Satisfies(version string, constraint Constraint) bool {
	if constraint == "" {
		return true
	}
	for bound := range strings.SplitSeq(string(constraint), ",") {
		parts := boundPattern.FindStringSubmatch(bound)
		if parts == nil || !holds(parts[1], s.Compare(version, parts[2])) {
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
