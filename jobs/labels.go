package jobs

import (
	"context"

	"terraform.local/tfsystem/schemas"
)

// Labels are those of SELinux. On a host without it they cost nothing, and none is wrong.
// A link is not followed, and a path that does not exist is passed over. So is one that the policy
// has no label for, and one on a file system that keeps none.
type Labels interface {
	// HasLabels spares the listing of many paths. It is right once the job has looked at the host.
	HasLabels() bool
	// Mislabeled reports whether any of the paths has another label than the policy wants.
	Mislabeled(ctx context.Context, paths ...string) (bool, error)
	// Relabel gives them that. Host.WriteFile does so by itself.
	Relabel(ctx context.Context, paths ...string) error
}

// AndBeneath follows a directory's path to make that stand for all in it too.
const AndBeneath = "/."

// ExpectLabels is for the observe of a Convergent kind. It makes a wrong label on the paths drift, which a converge ends.
func (j Job) ExpectLabels(ensure schemas.Ensure, paths ...string) {
	if j.labeled != nil && ensure != schemas.Absent {
		*j.labeled = append(*j.labeled, paths...)
	}
}

// look also returns the paths whose labels observe expects.
func look[Spec, State any](ctx context.Context, job Job, spec Spec, observe func(context.Context, Job, Spec) (State, error)) (_ State, labeled []string, _ error) {
	job.labeled = &labeled
	state, err := observe(ctx, job, spec)
	return state, labeled, err
}

// makeDirsScript loses a race with a sibling gracefully, and has mkdir -p say why it fails.
const makeDirsScript = `make_dirs() {
	[ ! -d "$1" ] || return 0
	[ -z "${1%%/*}" ] || make_dirs "${1%%/*}" || return
	mkdir "$1" 2>/dev/null || mkdir -p "$1" || return
	[ ! -e /sys/fs/selinux/enforce ] || restorecon "$1" 2>/dev/null || :
}
make_dirs %s`

// MakeDirsScript is mkdir -p for a clean, absolute path. What it makes gets the policy's label, and what was there keeps its own.
func MakeDirsScript(dir string) string { return "{ " + Script(makeDirsScript, dir) + "; }" }
