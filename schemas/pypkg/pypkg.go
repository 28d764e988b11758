// Package pypkg reads the names and the versions of Python packages, as PEP 503 and PEP 440 have them.
package pypkg

import (
	"cmp"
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
		return fmt.Errorf("must be a package's name alone, not %q; put an exact version in version", written)
	}
	return fmt.Errorf(`must be a package's name, such as "requests" or "requests[socks]", not %q`, written)
}

var versionPattern = regexp.MustCompile(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)` +
	`(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?` +
	`(?:-(\d+)|[-_.]?(post|rev|r)[-_.]?(\d*))?` +
	`(?:[-_.]?(dev)[-_.]?(\d*))?` +
	`(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?$`)

// Version is one exact version.
type Version string

func (v Version) Check() error {
	if !versionPattern.MatchString(strings.ToLower(string(v))) {
		return fmt.Errorf(`must be one exact version, such as "2.31.0" or "1.0rc1", not %q`, v)
	}
	return nil
}

// Clean is the same for versions that PEP 440 holds equal: 1.0 is 1.0.0. Other text stays as it is.
func (v Version) Clean() string {
	parts := versionPattern.FindStringSubmatch(strings.ToLower(string(v)))
	if parts == nil {
		return string(v)
	}
	epoch, release, stage, stageNumber := parts[1], parts[2], parts[3], parts[4]
	barePost, post, postNumber, dev, devNumber, local := parts[5], parts[6], parts[7], parts[8], parts[9], parts[10]

	version := plainNumbers(release)
	for strings.HasSuffix(version, ".0") {
		version = strings.TrimSuffix(version, ".0")
	}
	version = plainNumber(epoch) + "!" + version
	if stage != "" {
		version += cmp.Or(map[byte]string{'a': "a", 'b': "b"}[stage[0]], "rc") + plainNumber(stageNumber)
	}
	if barePost+post != "" {
		version += ".post" + plainNumber(barePost+postNumber)
	}
	if dev != "" {
		version += ".dev" + plainNumber(devNumber)
	}
	if local != "" {
		version += "+" + plainNumbers(local)
	}
	return version
}

// Matches is the == of PEP 440, by which 1.0 also accepts the local build 1.0+cpu.
func (v Version) Matches(installed string) bool {
	if !strings.Contains(string(v), "+") {
		installed, _, _ = strings.Cut(installed, "+")
	}
	return v.Clean() == Version(installed).Clean()
}

func plainNumber(digits string) string { return cmp.Or(strings.TrimLeft(digits, "0"), "0") }

// plainNumbers joins the segments with dots, and drops the leading zeros of those that are numbers.
func plainNumbers(text string) string {
	segments := separators.Split(text, -1)
	for i, segment := range segments {
		if strings.Trim(segment, "0123456789") == "" {
			segments[i] = plainNumber(segment)
		}
	}
	return strings.Join(segments, ".")
}
