package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// Download is a regular file that its host fetches. Its state is a FileState.
type Download struct {
	URL    DownloadURL    `json:"url,omitempty" secret:"always" attr:"required,credentials,unrecoverable"`
	Path   field.FilePath `json:"path" attr:"required,key"`
	Ensure schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	Ownership
	ParentOptions
	// SHA256 is what the content must have, in hex. Without it, a file that is there will do.
	SHA256 Checksum `json:"sha256,omitempty" secret:"always" attr:"importable,private"`
	// SHA512 serves in the same way.
	SHA512 LongChecksum `json:"sha512,omitempty" secret:"always" attr:"optional,private"`
	// Headers go only to the server that URL names.
	Headers Headers  `json:"headers_wo,omitempty" secret:"write-only" attr:"optional,unrecoverable"`
	Proxy   ProxyURL `json:"proxy,omitempty" secret:"always" attr:"optional,credentials,unrecoverable"`
	// Refetch fetches the file even if the one that is there would do.
	Refetch bool `json:"refetch,omitempty"`
	// ReportNames asks for the names of the owner and the group.
	ReportNames bool `json:"report_names,omitempty"`
}

var _ = catalog.Register[Download, FileState](catalog.Resource{
	Doc: "A file of up to 16 GiB that the host fetches with `curl` or `wget`. It is checked, given its mode and owner, and then put in place in one " +
		"step; any failure leaves the old file. Certificates are verified, against the host's own authorities. A plan never asks the server. " +
		"What a server compresses with `Content-Encoding: gzip` is unpacked, unless it has the given `sha256` as it was sent or, without one, is named or typed as a gzip file.\n\n" +
		"Destroy deletes a file that the resource created, unless somebody has changed its content. One that it found there or imported stays, with its " +
		"new content. A change of `path` replaces the resource.",
	ImportKey: "PATH:URL",
	RecoverAs: "file",
	Leading:   []string{"path", "url", "mode", "owner", "uid", "group", "gid"},
	Attributes: nodeDocs.With(catalog.Docs{
		"path": "The absolute path of the file.",
		"url": "An `https://` or `http://` URL; redirects are followed. Credentials in it stay out of the host's process list, the history and errors, " +
			"but not out of the state; to keep them out of the plan, take them from a sensitive variable. With credentials, a host needs more than BusyBox's `wget`.",
		"sha256": "The digest that the content must have, in hex. A file that has it is not fetched again, whatever `url` says. " +
			"Unset, the file is fetched at first, when `url` changes, and when it was edited or deleted on the host; a change on the server goes unnoticed.",
		"sha512": "The same as a SHA-512. If both are set, the content must have both.",
		"headers_wo": "Headers for the request, by name, such as `Authorization`. They stay out of the plan, the state, the history, errors and the host's " +
			"process list, and are not sent on if the server redirects to another host or port. Changing them fetches nothing. A host needs more than BusyBox's `wget`.",
		"proxy": "The proxy to use in place of the host's own settings, such as `http://proxy:3128`. Credentials in it are kept as those in `url` are. " +
			"Other schemes than `http://` need `curl`: `https://`, `socks5://` and `socks5h://`.",
	}),
})

var _ interface {
	catalog.Custom[FileState]
	catalog.Confidential
	schemas.CrossChecker
	schemas.Forcer
	schemas.Triggered
} = Download{}

func (Download) Kind() string { return "download" }

func (d Download) Key() string { return string(d.Path) }

func (d Download) Locks() []string { return []string{string(d.Path)} }

func (d Download) Forced() bool { return d.Refetch }

// File is the file that the download should leave.
func (d Download) File() File {
	return File{
		Path: d.Path, Ensure: d.Ensure, Ownership: d.Ownership, ParentOptions: d.ParentOptions,
		SHA256: d.SHA256.Hex(), Report: FileReport{Digest: d.Ensure != schemas.Absent, Names: d.ReportNames},
	}
}

func (d Download) ContentFile() string { return string(d.Path) }

func (d Download) CrossCheck() error {
	if d.URL == "" && d.Ensure != schemas.Absent {
		return schemas.Invalidf("url", "is required")
	}
	return nil
}

// IsPinned reports whether a digest says what the content must be.
func (d Download) IsPinned() bool { return d.SHA256 != "" || d.SHA512 != "" }

// Matches reports whether a file has the digests that are set.
func (d Download) Matches(found FileState) bool {
	return (d.SHA256 == "" || d.SHA256.Hex() == found.SHA256) && (d.SHA512 == "" || d.SHA512.Hex() == found.SHA512)
}

// NeedsContent reports whether the file must be fetched.
func (d Download) NeedsContent(found FileState) bool {
	return d.Refetch || found.Type != schemas.Regular || !d.Matches(found)
}

func (d Download) Drift(found FileState) []schemas.Drift {
	return d.File().driftWith(found, !d.Matches(found))
}

func (d Download) Declare(change catalog.Change[FileState]) []schemas.Declaration {
	file := d.File()
	content := cmp.Or(schemas.Fingerprint(file.SHA256), schemas.Fingerprint(change.After.SHA256), schemas.AnyContent)
	all := file.declare(change, d.NeedsContent(change.Before), content)
	if file.SHA256 == "" && d.Ensure != schemas.Absent {
		all[0].Wants[WantsContent] = schemas.FingerprintOf(cmp.Or(d.SHA512.Hex(), string(d.URL)))
	}
	return all
}

func (d Download) WithoutTriggers() schemas.Spec {
	d.Refetch = false
	return d
}

func (d Download) Effects(found FileState, _ catalog.Digester) []schemas.Effect {
	effect := nodeEffect(d.Path.Clean(), d.Ensure, d.Ownership, d.ParentOptions, found.Node)
	effect.Clears = d.Ensure == schemas.Absent || d.NeedsContent(found)
	effect.Own = schemas.Fields{"refetch": nil}
	return []schemas.Effect{effect}
}

// DownloadURL is the address of a file. No error quotes it, as it may hold a password.
type DownloadURL string

func (u DownloadURL) Check() error {
	address := strings.TrimSpace(string(u))
	parsed, err := url.Parse(address)
	// A password with a slash or the like in it would be read as a port and a path, and sent to the wrong host.
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" ||
		strings.HasSuffix(parsed.Host, ":") || strings.Contains(address, " ") || strings.Contains(parsed.Fragment, "@") {
		return errors.New("must be an https:// or http:// URL, with spaces and special characters percent-encoded, those of a password too")
	}
	return schemas.CheckText(address)
}

// ProxyURL is the address of a proxy. No error quotes it.
type ProxyURL string

func (u ProxyURL) Check() error {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(string(u)), "://")
	_, beyondHost, _ := strings.Cut(rest, "/")
	if !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, scheme) || DownloadURL("http://"+rest).Check() != nil ||
		beyondHost != "" || strings.ContainsAny(rest, "?#") {
		return errors.New("must be an http://, https://, socks5:// or socks5h:// URL without a path, with the special characters of a password percent-encoded")
	}
	return nil
}

// Headers are those of an HTTP request, by name. No error quotes a value.
type Headers map[string]string

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]{1,256}$")

func (h Headers) Check() error {
	const longest = 32 << 10
	for _, name := range lists.Keys(h) {
		switch value := strings.TrimSpace(h[name]); {
		case !headerName.MatchString(name):
			return errors.New(`must have the names of headers as its keys, without a colon, as in { Authorization = "Bearer ..." }`)
		case value == "" || len(value) > longest || strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
			return fmt.Errorf("must give %s one line of text, of 1 byte to 32 KiB", name)
		}
	}
	return nil
}

// Checksum is a SHA-256, in any of the ways in which it is published.
type Checksum string

// Hex is the digest alone, in lower case.
func (c Checksum) Hex() string { return bareDigest(string(c), "sha256") }

func (c Checksum) Check() error { return checkDigest(c.Hex(), 256) }

// LongChecksum is Checksum for a SHA-512.
type LongChecksum string

// Hex is the digest alone, in lower case.
func (c LongChecksum) Hex() string { return bareDigest(string(c), "sha512") }

func (c LongChecksum) Check() error { return checkDigest(c.Hex(), 512) }

func bareDigest(published, algorithm string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(published)), algorithm+":")
}

func checkDigest(digest string, bits int) error {
	if len(digest) != bits/4 || strings.Trim(digest, "0123456789abcdef") != "" {
		return fmt.Errorf("must be %d hex digits, as sha%dsum prints them before the file's name", bits/4, bits)
	}
	return nil
}
