package git_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// prelude makes the repository /var/tmp/up once. Its commits have the same ids on every host.
// main has the file a as 1, tagged v1, and then as 2. dev adds b.
const prelude = `export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b
export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
commit() { echo $2 >$1; git add -f $1; git commit -qm "$1 $2"; }
[ -d /var/tmp/up ] || (
	git config --system safe.directory '*'
	git init -qb main /var/tmp/up; cd /var/tmp/up
	echo '*.log' >.gitignore; git add .; commit a 1; git tag -am v1 v1; commit a 2
	git checkout -qb dev; commit b 1; git checkout -q main
)
`

const upstream = "/var/tmp/up"

func TestGitConforms(t *testing.T) {
	const back = "at 7433619, not f08931a"
	jobstest.Run(t, "git", []jobstest.Case{{
		Name: "the default branch, with its parents", Needs: jobstest.Apt, Given: prelude,
		Spec:  kinds.Git{URL: upstream, Path: "/srv/new/a dir"},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: `cd '/srv/new/a dir' && cat a && git --no-optional-locks status -sb && git config remote.origin.url`, Want: "2 ## main...origin/main /var/tmp/up",
		Damage: []jobstest.Damage{
			{Script: "cd /srv/new/a*; git reset -q --hard v1", Drift: []schemas.Drift{back}},
			{Script: "cd /srv/new/a*; git checkout -q --detach", Drift: []schemas.Drift{"not on the branch main"}},
			{Script: "cd /srv/new/a*; git remote set-url origin /nothing", Drift: []schemas.Drift{"url"}},
			{Script: "rm -rf /srv/new", Drift: []schemas.Drift{schemas.DriftMissing}},
		},
	}, {
		Name: "a shallow tag for a user, by force, in a directory that is there", Needs: jobstest.Apt,
		Given: prelude + "install -d -o plain -m 750 /srv/there",
		Spec:  kinds.Git{URL: upstream, Path: "/srv/there", Ref: "v1", Depth: new(kinds.GitDepth(1)), User: "plain", Force: true},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "cd /srv/there; cat a; stat -c '%U %a' .; find . ! -user plain; ls .git/shallow", Want: "1 plain 750 .git/shallow",
		Damage: []jobstest.Damage{{Script: "echo edited >/srv/there/a", Drift: []schemas.Drift{"local changes"}}},
	}, {
		Name: "found", Needs: jobstest.Apt, Given: prelude + "git clone -q /var/tmp/up /srv/found",
		Spec:  kinds.Git{URL: "file://" + upstream + "/", Path: "/srv/found", Ref: "7433619"},
		Drift: []schemas.Drift{"at f08931a, not 7433619"},
		Probe: "cat /srv/found/a", Want: "1",
		Damage: []jobstest.Damage{{Script: "git -C /srv/found checkout -q main", Drift: []schemas.Drift{"at f08931a, not 7433619"}}},
		Leaves: []string{"/srv/found"}, Undone: "1",
	}})
}
