package kinds

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// PkgKeyScratch is where a job puts a signing key that it has fetched, until it has checked it.
const PkgKeyScratch = "/var/run/package-key"

// MaxPkgKey bounds a signing key.
const MaxPkgKey = 1 << 20

// PkgRepo is a source of packages for one manager.
type PkgRepo struct {
	Name    RepoName       `json:"name" attr:"required,key"`
	Ensure  schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	Manager RepoManager    `json:"manager,omitempty" attr:"importable,replace"`
	PkgSource
	// Unverified skips the trial of a repository that has changed.
	Unverified bool `json:"unverified,omitempty"`
	// AsFound accepts any source, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
}

// PkgSource is what a manager is told of a repository.
type PkgSource struct {
	URL RepoURL `json:"url,omitempty" secret:"always" attr:"needed,private,credentials"`
	// SigningKey is the text of a key, its URL, or its path on the host.
	SigningKey RepoKey              `json:"key,omitempty" secret:"always" attr:"optional,private,credentials"`
	Suites     field.List[repoWord] `json:"suites,omitempty" attr:"optional"`
	Components field.List[repoWord] `json:"components,omitempty" attr:"optional"`
	// Options are the manager's other settings, by their names in lower case.
	Options RepoOptions `json:"options,omitempty" secret:"always" attr:"optional,private,credentials"`
}

// PkgRepoState is what a host says of a PkgRepo.
type PkgRepoState struct {
	Manager PkgManager `json:"manager"`
	Exists  bool       `json:"exists,omitempty"`
	// File holds the repository, if it exists.
	File string `json:"file,omitempty"`
	PkgSource
}

var _ schemas.Fingerprinted = PkgRepoState{}

var _ = catalog.Register[PkgRepo, PkgRepoState](catalog.Resource{
	Doc: "A [repository](../guides/packages.md#repositories) of apt, apk, dnf, yum, zypper or pacman, with its signing key. " +
		"The next install sees it: let that `system_pkg` depend on this resource. A change that the manager cannot use is taken back, since one bad source stops every install.\n\n" +
		"Destroy removes a repository that the resource added, and the key that it wrote; installed packages stay. " +
		"One that it found or imported stays, with its new settings. A change of `name`, or from one `manager` to another, replaces the resource.",
	ImportKey: "[MANAGER:]NAME",
	Leading:   []string{"name", "url"},
	Attributes: catalog.Docs{
		"name":    "Names its file, and for dnf, yum, zypper and pacman its section.",
		"manager": "`apt`, `apk`, `dnf`, `yum`, `zypper` or `pacman`. By default, the first of these that the host has.",
		"url": "Where the repository is. With a login, a query or what looks like a token in it, only root can read its file. " +
			"Required, unless `ensure` is `absent`.",
		"key": "The public key that signs it: the text, such as `file(\"vendor.asc\")`; a URL, which the host fetches once; or an absolute path on the " +
			"host, armoured or not. Unset, the keys that the host trusts already must do.",
		"suites":     "For apt: such as `[\"bookworm\"]`. Unset, it is a flat repository, `./`.",
		"components": "For apt: such as `[\"main\"]`.",
		"options": "Its other settings: deb822 fields for apt, such as `architectures`, `types` or `trusted`; those of a `.repo` file for dnf, yum " +
			"and zypper, such as `priority`; `SigLevel` and `Usage` for pacman; and `tag` for apk. Any other setting on the host is drift.",
	},
})

var _ interface {
	catalog.Custom[PkgRepoState]
	schemas.CrossChecker
} = PkgRepo{}

func (PkgRepo) Kind() string { return "pkg_repo" }

func (r PkgRepo) Key() string { return string(r.Name) }

func (PkgRepo) Locks() []string { return []string{PkgLock, PkgKeyScratch} }

func (r PkgRepo) CrossCheck() error {
	if len(r.Components) > 0 && len(r.Suites) == 0 {
		return schemas.Invalidf("suites", "is required with components")
	}
	for _, suite := range r.Suites {
		if strings.HasSuffix(suite, "/") != (len(r.Components) == 0) {
			return schemas.Invalidf("components", `must be set for a suite such as "stable", and unset for a folder such as "./"`)
		}
	}
	return nil
}

// Plain is the source as a job writes it and reads it back. A manager's defaults are left out of the options.
func (s PkgSource) Plain(name RepoName, manager PkgManager) PkgSource {
	s.SigningKey = s.SigningKey.Plain()
	usual := s.Defaults(name, manager)
	options := map[string]string{}
	for option, value := range s.Options {
		option, value = strings.ToLower(option), strings.TrimSpace(value)
		if usually, has := usual[option]; !has || value != usually {
			options[option] = value
		}
	}
	s.Options = options
	if manager != Apt {
		s.Suites, s.Components = nil, nil
	} else if len(s.Suites) == 0 {
		s.Suites = []string{"./"}
	}
	return s
}

// Defaults are the options that a source has unless it says otherwise.
func (s PkgSource) Defaults(name RepoName, manager PkgManager) map[string]string {
	usual := map[string]string{"name": string(name), "enabled": "1"}
	switch manager {
	case Apt:
		return map[string]string{"types": "deb", "enabled": "yes"}
	case Pacman:
		return nil
	case Zypper:
		usual["autorefresh"] = "1"
	}
	if s.SigningKey != "" {
		usual["gpgcheck"] = "1"
	}
	return usual
}

// Differences are the fields of the PkgSource that a host has otherwise. What is unset must be unset there too.
func (r PkgRepo) Differences(found PkgRepoState) field.Fields {
	wanted, held := reflect.ValueOf(r.Plain(r.Name, found.Manager)), reflect.ValueOf(found.PkgSource)
	return field.Of(held.Type()).Where(func(f field.Field) bool { return !field.Same(f.In(wanted), f.In(held)) })
}

func (r PkgRepo) Drift(found PkgRepoState) []schemas.Drift {
	drift, settled := r.Ensure.Drift(found.Exists)
	if settled || r.AsFound {
		return drift
	}
	for _, f := range r.Differences(found) {
		drift = append(drift, schemas.Drift(f.Name))
	}
	slices.Sort(drift)
	return drift
}

func (s PkgRepoState) Fingerprint() string {
	if !s.Exists {
		return ""
	}
	return s.digest()
}

func (s PkgSource) digest() string {
	encoded, _ := json.Marshal(s) // Text always encodes.
	return schemas.FingerprintOf(string(encoded))
}

func (r PkgRepo) Declare(change catalog.Change[PkgRepoState]) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	repo := schemas.Declaration{Thing: schemas.ThingIn("", "repository", r.Name), Absent: r.Ensure == schemas.Absent, Holds: found.Fingerprint()}
	if looked {
		repo.Thing, repo.Name = schemas.ThingIn("", string(found.Manager)+" repository", r.Name), repo.Thing
	}
	if repo.Absent {
		return []schemas.Declaration{repo}
	}
	repo.Wants = map[string]string{"settings": r.digest()}
	repo.Removal = schemas.StepOf(PkgRepo{Name: r.Name, Ensure: schemas.Absent, Manager: cmp.Or(RepoManager(found.Manager), r.Manager)})
	if looked && len(r.Drift(found)) > 0 {
		repo.Writes, repo.Overwrites = cmp.Or(change.After.Fingerprint(), schemas.AnyContent), found.File
	}
	if looked && !found.Exists {
		repo.Undo = repo.Removal
	}
	return []schemas.Declaration{repo}
}

func (r PkgRepo) Effects(found PkgRepoState, _ catalog.Digester) []schemas.Effect {
	return []schemas.Effect{{Verb: r.Ensure.Verb(), Thing: schemas.ThingIn("", cmp.Or(string(found.Manager), string(r.Manager))+"-repo", r.Name)}}
}

var (
	repoName   = regexp.MustCompile(`^[A-Za-z0-9_][\w.-]*$`)
	repoOption = regexp.MustCompile(`^[A-Za-z][\w-]{0,63}$`)
)

// RepoName is what every manager takes as the name of a file of sources.
type RepoName string

func (n RepoName) Check() error {
	if len(n) > 100 || !repoName.MatchString(string(n)) {
		return fmt.Errorf(`must be up to 100 letters, digits, "_", "." and "-", not %q`, n)
	}
	return nil
}

// RepoManager is a PkgManager that has repositories.
type RepoManager string

func (m RepoManager) Check() error {
	return field.CheckOneOf(PkgManager(m), Apt, Apk, Dnf, Yum, Zypper, Pacman)
}

// repoWord is one word of a source. No error quotes it, as a URL may hold a password.
type repoWord string

func (w repoWord) Check() error {
	if w == "" || strings.ContainsFunc(string(w), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '#' }) {
		return errors.New(`must be one word, without "#"`)
	}
	return schemas.CheckText(w)
}

// RepoURL is a URL of any scheme, or the absolute path that apk takes too.
type RepoURL string

func (u RepoURL) Check() error {
	address := string(u)
	if scheme, _, _ := strings.Cut(address, ":"); !strings.HasPrefix(address, "/") && (scheme == address || !urlScheme.MatchString(scheme)) {
		return errors.New(`must be a URL such as "https://example.com/apt", with no "deb" before it`)
	}
	return repoWord(address).Check()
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

// RepoKey is a public key as text, or where to find one. No error quotes it, in case it is private.
type RepoKey string

// Form tells how the key is given.
func (k RepoKey) Form() KeyForm {
	switch key := strings.ToLower(strings.TrimSpace(string(k))); {
	case key == "":
		return NoKey
	case strings.HasPrefix(key, "/"):
		return KeyPath
	case strings.HasPrefix(key, "https://") || strings.HasPrefix(key, "http://"):
		return KeyURL
	}
	return KeyText
}

func (k RepoKey) Check() error {
	switch key := string(k); {
	case len(key) > MaxPkgKey:
		return fmt.Errorf("is %d bytes long; the limit is 1 MiB", len(key))
	case k.Form() == KeyPath:
		return cmp.Or(repoWord(k.Plain()).Check(), field.FilePath(k.Plain()).Check())
	case k.Form() == KeyURL:
		if parsed, err := url.Parse(string(k.Plain())); err == nil && parsed.User != nil {
			return errors.New("must be a URL without credentials; fetch such a key with system_download, and give its path")
		}
		return cmp.Or(repoWord(k.Plain()).Check(), DownloadURL(k).Check())
	case strings.Contains(key, "PRIVATE KEY"):
		return errors.New("is a private key; give the public one")
	case !strings.Contains(key, "-----BEGIN ") || !strings.Contains(key, "-----END ") || strings.ContainsRune(key, 0):
		return errors.New(`must be the text of a public key, from "-----BEGIN" to "-----END", or its URL, or its absolute path on the host`)
	}
	return nil
}

// Plain is the key without what editors and heredocs add. apt cannot read one whose lines end in CRLF.
func (k RepoKey) Plain() RepoKey {
	k = RepoKey(strings.TrimSpace(strings.TrimPrefix(string(k), "\uFEFF")))
	if k.Form() != KeyText {
		return k
	}
	var plain strings.Builder
	for line := range strings.Lines(string(k)) {
		plain.WriteString(strings.TrimSpace(line) + "\n")
	}
	return RepoKey(plain.String())
}

// RepoOptions are the settings that have no attribute of their own.
type RepoOptions map[string]string

func (o RepoOptions) Check() error {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		switch {
		case slices.Contains([]string{"uris", "baseurl", "server", "suites", "components", "signed-by"}, strings.ToLower(name)):
			return fmt.Errorf("cannot set %s; use url, suites, components or key", name)
		case !repoOption.MatchString(name):
			return fmt.Errorf(`must be named as the manager does, such as "architectures" or "priority", not %q`, name)
		case strings.ContainsFunc(o[name], unicode.IsControl):
			return errors.New("must have values of one line")
		}
		if err := schemas.CheckText(o[name]); err != nil {
			return err
		}
	}
	return nil
}
