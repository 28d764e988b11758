package git_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// first is the commit that v1 tags.
const first = "743361969a99cc22b0c681e2199a0ae0231cee02"

func start(t *testing.T) rig.Rig {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	run(r, "")
	return r
}

func run(r rig.Rig, script string) {
	r.T.Helper()
	r.Prints("set -e\n"+prelude+script, "")
}

// Each case has local work, which an update from main to dev and then a destroy must not lose.
func TestLocalWorkIsKept(t *testing.T) {
	r := start(t)
	run(r, "cd /var/tmp/up; git checkout -q dev; commit a 3; commit c.log 1; git checkout -q main")
	for name, c := range map[string]struct{ work, refusal, kept, own string }{
		"edit":      {"echo mine >a", "in the way", "grep -q mine a", "local changes"},
		"staged":    {"echo mine >a; git add a; echo 2 >a", "in the way", "git show :a | grep -q mine", "local changes"},
		"aside":     {"echo mine >>.gitignore", "", "grep -q mine .gitignore", "local changes"},
		"untracked": {"echo mine >b; git config status.showUntrackedFiles no", "in the way", "grep -q mine b", "does not track"},
		"ignored":   {"echo mine >c.log", "in the way", "grep -q mine c.log", "does not track"},
		"commit":    {"commit mine 1", "commits that the repository lacks", "test -e mine", "local commits"},
		"target":    {"git checkout -qb dev; commit mine 1; git checkout -q main", "commits that the repository lacks", "git show dev:mine >/dev/null", "local commits"},
		"branch":    {"git checkout -qb own; commit mine 1; git checkout -q main", "", "git show own:mine >/dev/null", "local commits"},
		"stash":     {"echo mine >a; git stash -q", "", "git show stash:a | grep -q mine", "a stash"},
		"merge":     {"git merge -q --no-ff --no-commit origin/dev 2>/dev/null", "unfinished", "test -e .git/MERGE_HEAD", "local changes"},
		"hidden":    {"git update-index --assume-unchanged a; echo mine >a", "in the way", "grep -q mine a", "does not watch"},
	} {
		t.Run(name, func(t *testing.T) {
			r, spec := r.For(t), kinds.Git{URL: upstream, Path: kinds.GitPath("/srv/" + name), Ref: "main"}
			inside := "cd " + string(spec.Path) + "; "
			r.Changes(spec)
			run(r, inside+c.work)
			if spec.Ref = "dev"; c.refusal != "" {
				r.Refuses(spec, c.refusal)
			} else {
				r.Changes(spec)
			}
			removal := kinds.Git{Path: spec.Path, Remove: true}
			if reason := removal.Leaves(rig.Before[kinds.GitState](r, r.Converge(removal))); !strings.Contains(reason, c.own) {
				t.Errorf("the removal says %q, want %q", reason, c.own)
			}
			run(r, inside+c.kept)
			if spec.Force = true; c.refusal != "" {
				r.Changes(spec)
			}
			r.Prints(inside+"cat b c.log; git branch --show-current", "1\n1\ndev\n")
		})
	}
}

func TestRefs(t *testing.T) {
	r := start(t)
	run(r, "cd /var/tmp/up; git update-ref refs/pull/7/head dev; git tag main v1")
	spec := kinds.Git{URL: upstream, Path: "/srv/app", Depth: new(kinds.GitDepth(1)), User: "plain"}
	for _, step := range []struct {
		ref          kinds.GitRef
		before, want string
	}{
		{ref: "refs/pull/7/head", want: "b 1"},
		{ref: "main", want: "a 2"},
		{ref: "main", before: "commit a 3", want: "a 3"},
		{ref: "main", before: "git reset -q --hard HEAD^; commit a rewritten", want: "a rewritten"},
		{ref: first, want: "a 1"},
		{ref: "dev", want: "b 1"},
		{ref: "refs/tags/main", want: "a 1"},
	} {
		run(r, "cd /var/tmp/up; "+step.before)
		spec.Ref = step.ref
		r.Changes(spec)
		r.Prints("git -C /srv/app log --format=%s", step.want+"\n")
	}
	short := kinds.Git{URL: upstream, Path: "/srv/short", Ref: kinds.GitRef(first[:8]), Depth: spec.Depth}
	r.Changes(short)

	// A commit needs no repository. For a branch, one that has gone is drift.
	run(r, "mv /var/tmp/up /var/tmp/away; mkdir /var/tmp/up")
	spec.Ref = first
	r.ExpectStatus(r.Converge(spec), schemas.Unchanged)
	r.ExpectStatus(r.Converge(short), schemas.Unchanged)
	spec.Ref = "dev"
	if result := r.Observe(spec); result.Failure != nil || len(result.Drift) != 1 {
		t.Errorf("got %q, %v", result.Drift, result.Failure)
	}
	r.Refuses(spec, "no repository at url")

	r.Changes(kinds.Git{Path: spec.Path, Remove: true}, kinds.Git{Path: short.Path, Remove: true})
	r.Prints("find /srv/app /srv/short -mindepth 1", "")
}

func TestRefusals(t *testing.T) {
	r := start(t)
	run(r, `cd /srv; mkdir full empty; touch full/.data file; git clone -q /var/tmp/up other; git -C other remote set-url origin /elsewhere
for name in theirs partly; do git clone -q /var/tmp/up $name; git -C $name config core.fsmonitor 'touch /srv/ran'; done
chown -R deploy theirs partly/.git`)
	for words, spec := range map[string]kinds.Git{
		"neither empty nor":      {Path: "/srv/full", Force: true},
		"nor a git checkout":     {Path: "/srv/file"},
		"another repository":     {Path: "/srv/other"},
		"belongs to deploy":      {Path: "/srv/theirs", Force: true},
		".git belongs to":        {Path: "/srv/partly", Force: true},
		"belongs to root":        {Path: "/srv/empty", User: "plain"},
		"no user named":          {Path: "/srv/new", User: "nobody-here"},
		"no branch, tag or":      {Path: "/srv/deep/new", Ref: "nothing"},
		"has no branch":          {Path: "/srv/new", Ref: "nothing"},
		"tag or commit that ref": {Path: "/srv/empty", Ref: kinds.GitRef(strings.Repeat("1", 40))},
	} {
		spec.URL = upstream
		r.Refuses(spec, words)
	}
	run(r, "git init -q /var/tmp/unborn")
	r.Refuses(kinds.Git{URL: "/var/tmp/unborn", Path: "/srv/new"}, "no branch, tag or")
	r.Prints("cd /srv; echo $(ls -A . empty full)", ".: empty file full other partly theirs empty: full: .data\n")
	r.As("plain").Refuses(kinds.Git{URL: upstream, Path: "/srv/new"}, "set sudo = true")

	overSSH := kinds.Git{URL: kinds.GitURL("ssh://plain@" + r.Host.Endpoint() + upstream), Path: "/srv/ssh"}
	run(r, "cd /root/.ssh; echo StrictHostKeyChecking no >config; ssh-keygen -qt ed25519 -N '' -f id_ed25519")
	r.Refuses(overSSH, "host key is unknown")
	run(r, `echo "* $(ssh-keygen -yf /etc/ssh/host_key)" >/root/.ssh/known_hosts`)
	r.Refuses(overSSH, "refuses the login")
	run(r, "cat /root/.ssh/id_ed25519.pub >>/home/plain/.ssh/authorized_keys")
	r.Changes(overSSH)

	run(r, "rm /usr/bin/git")
	r.Refuses(overSSH, "has no git")
}

func TestOverHTTP(t *testing.T) {
	const password, encoded = "p@ss 'word-Zq81", "p%40ss%20'word-Zq81"
	r := start(t)
	run(r, "git -C /var/tmp/up update-server-info; git config --system credential.helper store")
	files := http.FileServer(http.Dir(filepath.Join(r.Host.Root, upstream, ".git")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch user, given, _ := request.BasicAuth(); {
		case given != password:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		case user == "slow" && strings.HasPrefix(request.URL.Path, "/objects"):
			<-request.Context().Done()
		default:
			files.ServeHTTP(w, request)
		}
	}))
	defer server.Close()
	as := func(login string) kinds.Git {
		return kinds.Git{URL: kinds.GitURL(strings.Replace(server.URL, "//", "//"+login, 1)), Path: "/srv/app", User: "plain"}
	}
	r.Refuses(as(""), "refuses the login")
	if detail := r.Refuses(as("ci:wrong-Zq81@"), "refuses the login"); strings.Contains(detail, "Zq81") {
		t.Errorf("the error has the password: %s", detail)
	}

	interrupted := r.Request(schemas.Converge, as("slow:"+encoded+"@"))
	interrupted.Timeout = 3 * time.Second
	r.ExpectFailure(r.Do(interrupted), schemas.CodeTimeout)
	r.Prints("ls /srv", "")

	programs := filepath.Join(t.TempDir(), "programs")
	stop, err := r.Host.TracePrograms(t.Context(), programs)
	r.Must(err)
	r = r.As("root") // The trace follows only new logins.
	r.Changes(as("ci:" + encoded + "@"))
	r.ExpectStatus(r.Converge(as("ci:"+encoded+"@")), schemas.Unchanged)
	stop()
	r.Prints("ls -A /srv; cat /srv/app/a; ! grep -rl Zq81 /srv /home /root /var/lib/tfsystem 2>/dev/null | grep .", "app\n2\n")
	traced, err := os.ReadFile(programs)
	r.Must(err)
	history, _ := json.Marshal(r.Events())
	if !strings.Contains(string(traced), "ls-remote") {
		t.Errorf("the trace misses git:\n%s", traced)
	}
	for line := range strings.Lines(string(traced) + string(history)) {
		if strings.Contains(line, "Zq81") {
			t.Errorf("the password is in %s", line)
		}
	}
}

func TestAddresses(t *testing.T) {
	for _, good := range []kinds.GitURL{"git@example.com:a/b.git", "example.com:/a", "ssh://git@[::1]:22/a", "https://t0ken@example.com/a\n", "/srv/a b", "git://a/b"} {
		if err := field.Validate(kinds.Git{URL: good, Path: "/a", Ref: "release/1.x"}); err != nil {
			t.Errorf("%q: %v", good, err)
		}
	}
	for _, bad := range []kinds.GitURL{
		"--upload-pack=x", "-a:b", "a:-b", "ext::sh -c x", "ssh://-oProxyCommand=x/a", "ssh://-o@a/b", "ssh://a:secret@b/c", "relative", "ftp://a/b",
		"https://a/b?token=secret", "https://a:secret/x@b/c", "https://a:secret%0Ahost=x@b/c", "/a\nb",
	} {
		if err := bad.Check(); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
	for _, bad := range []kinds.GitRef{"", "--force", "+main", "a:b", "a b", "HEAD~1", "a..b", "v*", "main\n", "a.lock", "@"} {
		if bad.Check() == nil {
			t.Errorf("%q is taken for a ref", bad)
		}
	}
}
