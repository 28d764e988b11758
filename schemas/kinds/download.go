package kinds

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// Download is a regular file that its host fetches. Its state is a FileState.
type Download struct {
	URL    string         `json:"url,omitempty" secret:"always"`
	Path   string         `json:"path"`
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	Ownership
	Parentage
	// SHA256 is what the content must have, in hex. Without it, a file that is there will do.
	SHA256 string `json:"sha256,omitempty" secret:"always"`
	// Refetch fetches the file even if the one that is there would do.
	Refetch bool `json:"refetch,omitempty"`
	// ReportNames asks for the names of the owner and the group.
	ReportNames bool `json:"report_names,omitempty"`
}

// Kind implements Spec.
func (Download) Kind() string { return "download" }

// Key implements Spec.
func (d Download) Key() string { return d.Path }

// Locks implements Spec.
func (d Download) Locks() []string { return []string{d.Path} }

// Forced is for IsForced.
func (d Download) Forced() bool { return d.Refetch }

// File is the file that the download should leave.
func (d Download) File() File {
	return File{
		Path: d.Path, Ensure: d.Ensure, Ownership: d.Ownership, Parentage: d.Parentage,
		SHA256: PlainSHA256(d.SHA256), Report: FileReport{Digest: d.Ensure != schemas.Absent, Names: d.ReportNames},
	}
}

// Validate implements Spec.
func (d Download) Validate() error {
	if d.URL == "" && d.Ensure != schemas.Absent {
		return schemas.Field("url", errors.New("is required"))
	}
	return cmp.Or(schemas.Optional("url", d.URL, CheckDownloadURL), schemas.Optional("sha256", d.SHA256, CheckSHA256), d.File().Validate())
}

// Drift implements Wanted.
func (d Download) Drift(found FileState) []string { return d.File().Drift(found) }

// Effects implements Settling.
func (d Download) Effects(found any, _ func([]byte) string) []schemas.Effect {
	before, _ := found.(FileState)
	effect := nodeEffect(d.Path, d.Ensure, d.Ownership, d.Parentage, before.Node)
	effect.Clears = d.Ensure == schemas.Absent || d.Refetch || d.File().NeedsContent(before)
	effect.Own = schemas.Fields{"refetch": nil}
	return []schemas.Effect{effect}
}

// CheckDownloadURL accepts the address of a file. Its error never quotes it, as it may hold a password.
func CheckDownloadURL(address string) error {
	address = strings.TrimSpace(address)
	parsed, err := url.Parse(address)
	// A password with a slash or the like in it would be read as a port and a path, and sent to the wrong host.
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" ||
		strings.HasSuffix(parsed.Host, ":") || strings.Contains(address, " ") || strings.Contains(parsed.Fragment, "@") {
		return errors.New("must be an https:// or http:// URL, with spaces and special characters percent-encoded, those of a password too")
	}
	return schemas.CheckText(address)
}

var hexSHA256 = regexp.MustCompile(`^[0-9a-f]{64}$`)

// PlainSHA256 is a digest in lower-case hex, from any of the ways in which it is published.
func PlainSHA256(written string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(written)), "sha256:")
}

// CheckSHA256 accepts a digest.
func CheckSHA256(written string) error {
	if !hexSHA256.MatchString(PlainSHA256(written)) {
		return errors.New("must be 64 hex digits, as sha256sum prints them before the file's name")
	}
	return nil
}
