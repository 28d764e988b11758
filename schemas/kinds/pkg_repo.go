package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
)

// PkgKeyScratch is where a job puts a signing key that it has fetched, until it has checked it.
const PkgKeyScratch = "/var/run/package-key"

// MaxPkgKey bounds a signing key.
const MaxPkgKey = 1 << 20

// PkgRepo is a source of packages for one manager.
type PkgRepo struct {
	Name    string         `json:"name"`
	Ensure  schemas.Ensure `json:"ensure,omitempty"`
	Manager PkgManager     `json:"manager,omitempty"`
	PkgSource
	// Unverified skips the trial of a repository that has changed.
	Unverified bool `json:"unverified,omitempty"`
	// AsFound accepts any source, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
}

// PkgSource is what a manager is told of a repository.
type PkgSource struct {
	URL string `json:"url,omitempty" secret:"always"`
	// SigningKey is the text of a key, its URL, or its path on the host.
	SigningKey string   `json:"key,omitempty" secret:"always"`
	Suites     []string `json:"suites,omitempty"`
	Components []string `json:"components,omitempty"`
	// Options are the manager's other settings, by their names in lower case.
	Options map[string]string `json:"options,omitempty" secret:"always"`
}

// PkgRepoState is what a host says of a PkgRepo.
type PkgRepoState struct {
	Manager PkgManager `json:"manager"`
	Exists  bool       `json:"exists,omitempty"`
	// File holds the repository, if it exists.
	File string `json:"file,omitempty"`
	PkgSource
}

// Kind implements Spec.
func (PkgRepo) Kind() string { return "pkg_repo" }

// Key implements Spec.
func (r PkgRepo) Key() string { return r.Name }

// Locks implements Spec.
func (PkgRepo) Locks() []string { return []string{PkgLock, PkgKeyScratch} }

// Validate implements Spec.
func (r PkgRepo) Validate() error {
	switch {
	case r.URL == "" && r.Ensure != schemas.Absent && !r.AsFound:
		return schemas.Field("url", errors.New(`is required, unless ensure is "absent"`))
	case len(r.Components) > 0 && len(r.Suites) == 0:
		return schemas.Field("suites", errors.New("is required with components"))
	}
	problems := []error{
		schemas.Field("name", CheckRepoName(r.Name)), schemas.Field("ensure", r.Ensure.Check()), schemas.Optional("manager", string(r.Manager), CheckRepoManager),
		schemas.Optional("url", r.URL, CheckRepoURL), schemas.Optional("key", r.SigningKey, CheckRepoKey),
	}
	for _, suite := range r.Suites {
		if problems = append(problems, schemas.Field("suites", CheckRepoWord(suite))); strings.HasSuffix(suite, "/") != (len(r.Components) == 0) {
			problems = append(problems, schemas.Field("components", errors.New(`must be set for a suite such as "stable", and unset for a folder such as "./"`)))
		}
	}
	for _, component := range r.Components {
		problems = append(problems, schemas.Field("components", CheckRepoWord(component)))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Options)) {
		problems = append(problems, schemas.Field("options", cmp.Or(CheckRepoOption(name), CheckRepoValue(r.Options[name]))))
	}
	return cmp.Or(problems...)
}

var (
	repoName   = regexp.MustCompile(`^[A-Za-z0-9_][\w.-]*$`)
	repoOption = regexp.MustCompile(`^[A-Za-z][\w-]{0,63}$`)
)

// CheckRepoName accepts what every manager takes as the name of a file of sources.
func CheckRepoName(name string) error {
	if len(name) > 100 || !repoName.MatchString(name) {
		return fmt.Errorf(`must be up to 100 letters, digits, "_", "." and "-", not %q`, name)
	}
	return nil
}

// CheckRepoManager accepts the managers that have repositories.
func CheckRepoManager(manager string) error {
	if PkgManager(manager) == Brew || CheckPkgManager(manager) != nil {
		return fmt.Errorf(`must be "apt", "apk", "dnf" or "yum", not %q`, manager)
	}
	return nil
}

// CheckRepoWord accepts one word of a source. Its error never quotes it, as a URL may hold a password.
func CheckRepoWord(word string) error {
	if word == "" || strings.ContainsFunc(word, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '#' }) {
		return errors.New(`must be one word, without "#"`)
	}
	return schemas.CheckText(word)
}

// CheckRepoURL accepts a URL of any scheme, or the absolute path that apk takes too.
func CheckRepoURL(address string) error {
	if schemas.IsPrivateDigest(address) {
		return nil // A refresh asks with what the state has.
	}
	if scheme, _, _ := strings.Cut(address, ":"); !strings.HasPrefix(address, "/") && (scheme == address || !urlScheme.MatchString(scheme)) {
		return errors.New(`must be a URL such as "https://example.com/apt", with no "deb" before it`)
	}
	return CheckRepoWord(address)
}

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*$`)

// KeyForm is how a signing key is given.
type KeyForm int

// The forms.
const (
	NoKey KeyForm = iota
	KeyPath
	KeyURL
	KeyText
)

// FormOfKey tells how a key is given.
func FormOfKey(key string) KeyForm {
	switch key = strings.ToLower(strings.TrimSpace(key)); {
	case key == "":
		return NoKey
	case strings.HasPrefix(key, "/"):
		return KeyPath
	case strings.HasPrefix(key, "https://") || strings.HasPrefix(key, "http://"):
		return KeyURL
	}
	return KeyText
}

// CheckRepoKey accepts a public key as text, or where to find one. Its error never quotes it, in case it is private.
func CheckRepoKey(key string) error {
	switch form := FormOfKey(key); {
	case schemas.IsPrivateDigest(key):
	case len(key) > MaxPkgKey:
		return fmt.Errorf("is %d bytes long; the limit is 1 MiB", len(key))
	case form == KeyPath:
		return cmp.Or(CheckRepoWord(PlainKey(key)), schemas.CheckFilePath(PlainKey(key)))
	case form == KeyURL:
		if parsed, err := url.Parse(PlainKey(key)); err == nil && parsed.User != nil {
			return errors.New("must be a URL without credentials; fetch such a key with system_download, and give its path")
		}
		return cmp.Or(CheckRepoWord(PlainKey(key)), CheckDownloadURL(key))
	case strings.Contains(key, "PRIVATE KEY"):
		return errors.New("is a private key; give the public one")
	case !strings.Contains(key, "-----BEGIN ") || !strings.Contains(key, "-----END ") || strings.ContainsRune(key, 0):
		return errors.New(`must be the text of a public key, from "-----BEGIN" to "-----END", or its URL, or its absolute path on the host`)
	}
	return nil
}

// PlainKey is a key without what editors and heredocs add. apt cannot read one whose lines end in CRLF.
func PlainKey(key string) string {
	if key = strings.TrimSpace(strings.TrimPrefix(key, "\uFEFF")); FormOfKey(key) != KeyText {
		return key
	}
	var plain strings.Builder
	for line := range strings.Lines(key) {
		plain.WriteString(strings.TrimSpace(line) + "\n")
	}
	return plain.String()
}

// CheckRepoOption accepts the name of a setting that has no attribute of its own.
func CheckRepoOption(name string) error {
	if slices.Contains([]string{"uris", "baseurl", "suites", "components", "signed-by"}, strings.ToLower(name)) {
		return fmt.Errorf("cannot set %s; use url, suites, components or key", name)
	}
	if !repoOption.MatchString(name) {
		return fmt.Errorf(`must be named as the manager does, such as "architectures" or "priority", not %q`, name)
	}
	return nil
}

// CheckRepoValue accepts one line.
func CheckRepoValue(value string) error {
	if strings.ContainsFunc(value, unicode.IsControl) {
		return errors.New("must have values of one line")
	}
	return schemas.CheckText(value)
}

// Plain is the source as a job writes it and reads it back. A manager's defaults are left out of the options.
func (s PkgSource) Plain(name string, manager PkgManager) PkgSource {
	usual := map[string]string{"types": "deb", "enabled": "yes"}
	if manager != Apt {
		usual = map[string]string{"name": name, "enabled": "1"}
	}
	if s.SigningKey = PlainKey(s.SigningKey); s.SigningKey != "" && manager != Apt {
		usual["gpgcheck"] = "1"
	}
	options := map[string]string{}
	for option, value := range s.Options {
		option, value = strings.ToLower(option), strings.TrimSpace(value)
		if usually, has := usual[option]; !has || value != usually {
			options[option] = value
		}
	}
	if s.Options = options; manager != Apt {
		s.Suites, s.Components = nil, nil
	} else if len(s.Suites) == 0 {
		s.Suites = []string{"./"}
	}
	return s
}

// Drift implements Wanted.
func (r PkgRepo) Drift(found PkgRepoState) []string {
	drift, settled := r.Ensure.Drift(found.Exists)
	if settled || r.AsFound {
		return drift
	}
	wanted := r.Plain(r.Name, found.Manager)
	for attribute, same := range map[string]bool{
		"url": wanted.URL == found.URL, "key": wanted.SigningKey == found.SigningKey, "options": maps.Equal(wanted.Options, found.Options),
		"suites": slices.Equal(wanted.Suites, found.Suites), "components": slices.Equal(wanted.Components, found.Components),
	} {
		if !same {
			drift = append(drift, attribute)
		}
	}
	slices.Sort(drift)
	return drift
}

// Effects implements Settling.
func (r PkgRepo) Effects(found any, _ func([]byte) string) []schemas.Effect {
	before, _ := found.(PkgRepoState)
	return []schemas.Effect{{Verb: r.Ensure.Verb(), Thing: schemas.ThingIn("", string(cmp.Or(before.Manager, r.Manager))+"-repo", r.Name)}}
}
