package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Git is a checkout of a repository.
type Git struct {
	URL   GitURL            `json:"url,omitempty" secret:"always" attr:"required,credentials"`
	Path  GitPath           `json:"path" attr:"required,key,cleaned"`
	Ref   GitRef            `json:"ref,omitempty" attr:"importable"`
	Depth *GitDepth         `json:"depth,omitempty" attr:"optional,setting"`
	User  field.AccountName `json:"user,omitempty" attr:"importable,replace"`
	Force bool              `json:"force,omitempty" attr:"optional,setting"`
	// Remove empties the directory, if it is a checkout that holds nothing of anybody's own.
	Remove bool `json:"remove,omitempty"`
	// AsFound accepts any checkout, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
}

// GitState is what a host holds where a Git should be.
type GitState struct {
	// Exists is false of a path that is missing or an empty directory.
	Exists bool `json:"exists"`
	// MissingFrom is the topmost directory that is missing, which may be the path itself.
	MissingFrom string `json:"missing_from,omitempty"`
	// Obstacle says why git was not asked, or could not read the checkout.
	Obstacle schemas.Drift `json:"obstacle,omitempty"`
	// User is the owner, unless that is the account which the job acts as.
	User string `json:"user,omitempty"`
	// URL is that of the remote origin, without credentials.
	URL    string `json:"url,omitempty" secret:"reply"`
	Commit string `json:"commit,omitempty" attr:"output"`
	// Branch is empty if HEAD is detached.
	Branch string `json:"branch,omitempty"`
	// Edited says that tracked files have changes. It is looked for only with Force.
	Edited bool `json:"edited,omitempty"`
	// Wanted is what the ref stands for. It is zero if the repository has not told.
	Wanted GitTarget `json:"wanted,omitzero"`
	// Own names something that only this checkout has. It is looked for only with Remove.
	Own string `json:"own,omitempty"`
}

// GitTarget is a commit, which may be abbreviated, and the full name of the ref that leads to it, if one does.
type GitTarget struct {
	Commit string `json:"commit"`
	Ref    string `json:"ref,omitempty"`
}

// Branch is empty unless the ref is one.
func (t GitTarget) Branch() string {
	if name, is := strings.CutPrefix(t.Ref, "refs/heads/"); is {
		return name
	}
	return ""
}

var _ = catalog.Register[Git, GitState](catalog.Resource{
	Doc: "A checkout of a git repository, made by the host's `git`. Each refresh asks the repository where `ref` is, unless that is a commit, and writes nothing. " +
		"A ref that has moved plans an update, and so does a repository that does not answer. Hooks are not run, and submodules are not checked out.\n\n" +
		"A clone is prepared aside, so one that fails leaves nothing at `path`. It never prompts. Over SSH, the account needs a key, and the server's host key " +
		"in its `known_hosts`. A checkout that belongs to another account than `user` is an error, and git is not run in it.\n\n" +
		"| The checkout has | Without `force` | With `force` |\n" +
		"|---|---|---|\n" +
		"| Edits or staged changes | No drift. An update keeps them, and fails if it would change the same files. | Drift. They are discarded. |\n" +
		"| Untracked or ignored files | They stay. An update that would overwrite one fails. | Those in the way are overwritten. |\n" +
		"| Commits that the repository lacks, or an unfinished merge or rebase | An update fails. | They are left behind. |\n" +
		"| Another `origin`, and was never changed by this provider | An error | `origin` is set to `url`. |\n" +
		"| Stashes and other branches | They stay. | They stay. |\n\n" +
		"Destroy removes a clone that the resource made, unless it holds any such changes, files, commits or stashes: then it stays, with a warning, whatever `force` says. " +
		"One that it found or imported stays as it is now. A change of `path` or `user` replaces the resource.",
	ImportKey: "PATH",
	Leading:   []string{"path", "url", "ref"},
	Attributes: catalog.Docs{
		"url": "An `https://`, `http://`, `ssh://`, `git://` or `file://` URL, `user@server:path`, or an absolute path on the host. " +
			"A user and password in an HTTP URL stay out of `.git/config`, the host's process list, the history and errors, but not out of the state.",
		"path": "The absolute path of the checkout. It must be missing, empty or a checkout. The directories above it are created if need be.",
		"ref": "A branch, a tag, a commit, or a full name such as `refs/pull/7/head`. A branch goes before a tag of the same name. " +
			"Default: the repository's default branch.",
		"depth":  "How many commits of history to fetch. It counts for a new clone, and for updates of one that is shallow. Default: all.",
		"user":   "The account that runs git and owns the checkout, through sudo. Default: the one that the job acts as.",
		"force":  "Discard local changes that differ from `ref` or are in its way.",
		"commit": "The commit that is checked out. Null with `hosts`.",
	},
})

var _ interface {
	catalog.Custom[GitState]
	catalog.Leaver[GitState]
	catalog.StateReader[GitState]
	schemas.CrossChecker
} = Git{}

func (Git) Kind() string { return "git" }

func (g Git) Key() string { return string(g.Path) }

func (g Git) Locks() []string { return []string{string(g.Path)} }

func (g Git) CrossCheck() error {
	if g.URL == "" && !g.Remove && !g.AsFound {
		return schemas.Invalidf("url", "is required")
	}
	return nil
}

func (g Git) Drift(found GitState) []schemas.Drift {
	var drift drifts
	switch wanted := found.Wanted; {
	case g.Remove:
		drift.note(found.Exists && g.Leaves(found) == "", schemas.DriftPresent)
	case !found.Exists:
		drift.note(true, schemas.DriftMissing)
	case found.Obstacle != "":
		drift.note(true, found.Obstacle)
	case g.AsFound:
		drift.note(GitURL(found.URL).Check() != nil, "no origin that url could name")
	default:
		drift.note(!g.URL.IsSameAs(GitURL(found.URL)), "url")
		drift.note(wanted.Commit == "", "the repository does not say where ref is")
		drift.note(!strings.HasPrefix(found.Commit, wanted.Commit), schemas.Driftf("at %.7s, not %.7s", cmp.Or(found.Commit, "nothing"), wanted.Commit))
		drift.note(wanted.Branch() != "" && wanted.Branch() != found.Branch, schemas.Driftf("not on the branch %s", wanted.Branch()))
		drift.note(found.Edited, "local changes")
	}
	return drift
}

func (g Git) Leaves(found GitState) string {
	switch {
	case !g.Remove:
	case found.Obstacle != "":
		return string(found.Obstacle)
	case found.Own != "":
		return "it holds " + found.Own
	}
	return ""
}

// FromState fills in an import. A refresh shows only the commit, since no value of ref says that a branch has moved.
func (g Git) FromState(found GitState) schemas.Spec {
	if g.URL == "" {
		g.URL, g.Ref, g.User = GitURL(found.URL), GitRef(cmp.Or(found.Branch, found.Commit)), cmp.Or(g.User, field.AccountName(found.User))
	}
	return g
}

// thing is a part of the directory, whose mode and owner another resource may manage.
func (g Git) thing() string { return schemas.ThingIn(g.Path, "git", "") }

func (g Git) Declare(change catalog.Change[GitState]) []schemas.Declaration {
	checkout := schemas.Declaration{Thing: g.thing(), Absent: g.Remove}
	if g.Remove {
		return []schemas.Declaration{checkout}
	}
	checkout.Wants = map[string]string{"url": schemas.FingerprintOf(g.URL.repository()), "ref": cmp.Or(string(g.Ref), "HEAD")}
	if g.User != "" {
		checkout.Needs = []string{userThing(g.User)}
	}
	checkout.Removal = schemas.StepOf(Git{Path: GitPath(g.Path.Clean()), Remove: true})
	if change.Looked && !change.Before.Exists {
		checkout.Undo = checkout.Removal
	}
	return append([]schemas.Declaration{checkout}, declareParents(g.Path.Clean(), change.Before.MissingFrom)...)
}

func (g Git) Effects(GitState, catalog.Digester) []schemas.Effect {
	if g.Remove {
		return []schemas.Effect{{Verb: schemas.Releases, Thing: g.thing()}}
	}
	return []schemas.Effect{{Verb: schemas.Sets, Thing: g.thing()}}
}

// GitPath is the directory of a checkout.
type GitPath string

func (p GitPath) Check() error {
	if p.Clean() == "/" {
		return errors.New("must not be /")
	}
	return field.Path(p).Check()
}

func (p GitPath) Clean() string { return path.Clean(string(p)) }

// GitDepth is a number of commits.
type GitDepth int64

func (d GitDepth) Check() error {
	if d < 1 || d > 1_000_000 {
		return errors.New("must be from 1 to 1000000; leave it unset for the whole history")
	}
	return nil
}

var (
	// badRef has what git check-ref-format refuses, and what git would take for an option or a forced refspec.
	badRef    = regexp.MustCompile(`^[-+/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$|^@?$`)
	commitRef = regexp.MustCompile(`^[0-9a-fA-F]{7,64}$`)
)

// GitRef names a commit.
type GitRef string

func (r GitRef) Check() error {
	if badRef.MatchString(string(r)) || len(r) > 1024 {
		return fmt.Errorf("must name a branch, a tag or a commit, not %q", r)
	}
	return nil
}

// AsCommit is empty unless the ref can be a commit's id. One that is not whole could be the name of a branch or a tag too.
func (r GitRef) AsCommit() (id string, whole bool) {
	if !commitRef.MatchString(string(r)) {
		return "", false
	}
	return strings.ToLower(string(r)), len(r) == 40 || len(r) == 64
}

var (
	// scpAddress has no part that ssh could take for an option, and is not the TRANSPORT::ADDRESS that runs a helper.
	scpAddress = regexp.MustCompile(`^(\w[\w.+-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:.]+\]):[^-:]`)
	// httpLogin ends at the last @ before the path.
	httpLogin = regexp.MustCompile(`^((?i)https?://)[^/]*@`)
)

// GitURL is the address of a repository. No error quotes it, as it may hold a password.
type GitURL string

func (u GitURL) Check() error {
	address := strings.TrimSpace(string(u))
	scheme, _, hasScheme := strings.Cut(address, "://")
	parsed, err := url.Parse(address)
	switch {
	case strings.ContainsFunc(address, unicode.IsControl):
	case path.IsAbs(address), strings.HasPrefix(address, "file:///"), !hasScheme && scpAddress.MatchString(address):
		return schemas.CheckText(address)
	case scheme == "https" || scheme == "http":
		// Git puts the URL on the command lines of its own programs.
		if strings.ContainsAny(address, "?#") {
			return errors.New(`must not hold "?" or "#"; put a token before the server's name, as in https://user:token@server/path, and percent-encode it`)
		}
		if _, user, password := u.Split(); strings.ContainsFunc(user+password, unicode.IsControl) {
			return errors.New("has a line break or another control character in its credentials")
		}
		return DownloadURL(address).Check()
	case err != nil || scheme != "ssh" && scheme != "git" || parsed.Hostname() == "" || parsed.Host[0] == '-' || strings.HasPrefix(parsed.User.Username(), "-"):
	default:
		if _, has := parsed.User.Password(); has {
			return errors.New("can hold a password only with https:// or http://; for SSH, give the account a key")
		}
		return schemas.CheckText(address)
	}
	return errors.New("must be an https://, http://, ssh://, git:// or file:// URL, user@server:path, or an absolute path")
}

// Split takes the credentials out of an HTTP URL. A token alone is the user.
func (u GitURL) Split() (bare, user, password string) {
	address := strings.TrimSpace(string(u))
	bare = httpLogin.ReplaceAllString(address, "$1")
	if parsed, err := url.Parse(address); err == nil && bare != address {
		user = parsed.User.Username()
		password, _ = parsed.User.Password()
	}
	return bare, user, password
}

// repository is the same for the usual spellings of one address.
func (u GitURL) repository() string {
	bare, _, _ := u.Split()
	return strings.TrimSuffix(strings.TrimRight(strings.TrimPrefix(bare, "file://"), "/"), ".git")
}

// IsSameAs leaves credentials aside.
func (u GitURL) IsSameAs(other GitURL) bool { return u.repository() == other.repository() }
