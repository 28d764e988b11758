// Package git keeps checkouts, with the host's own git.
package git

import (
	"cmp"
	"context"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Checkout runs a kinds.Git.
var Checkout = jobs.Stateful(func() jobs.Steps[kinds.Git, kinds.GitState] { return &checkout{} })

// checkout is one job.
type checkout struct {
	runner
	// uid is that of the runner's user.
	uid   int64
	facts facts
	// refusal is why the first look has found that no converge can succeed.
	refusal error
	// left is the state after the converge. A second look would ask the repository again, and might find that it has moved on.
	left *kinds.GitState
}

func (c *checkout) Observe(ctx context.Context, job jobs.Job, spec kinds.Git) (state kinds.GitState, _ error) {
	if c.left != nil {
		c.expectLabels(job)
		return *c.left, nil
	}
	entry, err := job.Inspect(ctx, spec.Path.Clean(), jobs.Want{})
	if err != nil {
		return state, err
	}
	c.runner = runner{host: job, spec: spec, dir: entry.Path}
	if state.User, err = c.chooseUser(ctx, entry); err != nil {
		return state, err
	}
	if entry.Type == schemas.Missing {
		state.MissingFrom, err = missingFrom(ctx, job, spec.Path.Clean())
		return state, err
	}
	if obstacle, exists, err := c.inspect(ctx, entry); obstacle != "" || !exists || err != nil {
		return kinds.GitState{Exists: exists, Obstacle: obstacle}, err
	}
	state.Exists = true
	if state.Obstacle, err = c.look(ctx); state.Obstacle != "" || err != nil {
		return state, err
	}
	c.expectLabels(job)
	state.URL, state.Commit, state.Branch, state.Edited, state.Own = c.facts.origin, c.facts.commit, c.facts.branch, c.facts.edited, c.facts.own
	if spec.Remove && state.Own == "" {
		state.Own, err = declaredWithin(ctx, job, c.dir)
	} else if !spec.Remove && !spec.AsFound {
		state.Wanted = c.facts.resolve(spec.Ref)
	}
	return state, err
}

func (c *checkout) expectLabels(job jobs.Job) {
	job.ExpectLabels(schemas.EnsureOf(!c.spec.Remove), c.dir+jobs.AndBeneath)
}

// chooseUser settles who runs git, and returns that account if it is not the job's. An import and a removal act as the owner.
func (c *checkout) chooseUser(ctx context.Context, entry jobs.Entry) (string, error) {
	login, err := c.host.Login(ctx)
	if err != nil {
		return "", err
	}
	name := string(c.spec.User)
	if name == "" && (c.spec.AsFound || c.spec.Remove) && entry.Type == schemas.Directory && entry.UID != login.UID {
		if name, err = jobs.Users.Name(ctx, c.host, entry.UID); err != nil {
			return "", err
		}
	}
	uid, err := jobs.Users.Find(ctx, c.host, name)
	if c.uid = *cmp.Or(uid, &login.UID); name != "" && uid == nil {
		c.refusal = jobs.Users.NotFound(name)
	} else if c.uid != login.UID {
		c.user = name
	}
	return c.user, err
}

// missingFrom is the topmost directory of a missing path that is missing too.
func missingFrom(ctx context.Context, host jobs.Host, at string) (string, error) {
	for _, dir := range schemas.Above(at) {
		if entry, err := host.Inspect(ctx, dir, jobs.Want{}); err != nil || entry.Type != schemas.Missing {
			return at, err
		}
		at = dir
	}
	return at, nil
}

// contentScript prints something unless a directory is empty but for locks.
const contentScript = `cd %s && [ -r . ] || { ls %[1]s; exit; }
for entry in .[!.]* ..?* *; do
	case $entry in *` + schemas.LockSuffix + `) continue ;; esac
	if [ -e "$entry" ] || [ -L "$entry" ]; then echo taken; break; fi
done`

const driftNoCheckout schemas.Drift = "not a git checkout"

// inspect finds what keeps git from running at a path that exists, without running it.
func (c *checkout) inspect(ctx context.Context, entry jobs.Entry) (obstacle schemas.Drift, exists bool, _ error) {
	content, err := "a file", error(nil)
	if entry.Type == schemas.Directory {
		content, err = jobs.Must(ctx, c.host.Query, "read it", jobs.Script(contentScript, c.dir))
	}
	lacksUser := c.refusal != nil
	switch exists = content != ""; {
	case err != nil:
		return "", false, err
	case entry.Type != schemas.Directory:
		c.refusal = exitErrors[exitNoCheckout]
		return driftNoCheckout, true, nil
	case lacksUser && exists:
		return "no such user", true, nil
	case lacksUser || entry.UID == c.uid:
		return "", exists, nil //nolint:nilerr // The refusal is for the converge: a plan may precede the user.
	}
	owner, err := jobs.Users.Name(ctx, c.host, entry.UID)
	owner = cmp.Or(owner, jobs.Owner(&entry.UID, nil))
	c.refusal = schemas.Failf(schemas.CodeHost, "belongs to %s, so git was not run in it; set user to its owner, or change the owner", owner)
	if !exists {
		return "", false, err
	}
	return schemas.Driftf("belongs to %s", owner), true, err
}

var obstacles = map[int]schemas.Drift{
	exitNoCheckout: driftNoCheckout, exitForeign: ".git has another owner", exitUnreadable: "git cannot read it", exitNoGit: "git is not installed",
}

// look reads the checkout and, unless that is at the wanted commit, asks the repository.
// One that does not answer is no error yet, or no plan could correct a url, or destroy the resource.
func (c *checkout) look(ctx context.Context) (obstacle schemas.Drift, _ error) {
	output, err := c.runLook(ctx)
	if err != nil {
		return "", err
	}
	c.facts = parseFacts(output.Stdout)
	if obstacle = obstacles[output.ExitCode]; obstacle != "" {
		c.refusal = failure(output, "read the checkout")
	} else if !strings.HasPrefix(string(output.Stdout), "origin ") {
		return "", cmp.Or(failure(output, "read the checkout"), jobs.ErrChanged)
	} else {
		c.refusal = failure(output, "ask the repository")
	}
	return obstacle, nil
}

func (c *checkout) runLook(ctx context.Context) (jobs.Output, error) {
	script, more := lookScript, variables{"edits": flag(c.spec.Force), "removal": flag(c.spec.Remove)}
	if id, whole := c.spec.Ref.AsCommit(); !whole && !c.spec.Remove && !c.spec.AsFound {
		if id != "" {
			script += jobs.Script("case $(describe) in %s*) exit ;; esac\n", "head "+id)
		}
		script += askScript(c.spec.Ref)
	} else if c.isBrief(ctx) {
		return c.host.Query(ctx, c.script(script, more))
	}
	return c.online(ctx, script, more)
}

// declaredWithin is not empty if another resource needs something in a directory.
func declaredWithin(ctx context.Context, job jobs.Job, dir string) (string, error) {
	uses, err := job.Managed.Paths(ctx, dir, "")
	for at, use := range uses {
		if use.Declared && at != dir {
			return "what another resource declares", err
		}
	}
	return "", err
}

func (c *checkout) Converge(ctx context.Context, _ jobs.Job, spec kinds.Git, found kinds.GitState) (err error) {
	switch {
	case spec.AsFound:
		return schemas.Failf(schemas.CodeInvalid, "a checkout as it is found can only be observed")
	case c.refusal != nil:
		return c.refusal
	case spec.Remove:
		return c.remove(ctx)
	case found.Exists:
		err = c.update(ctx, found)
	default:
		err = c.clone(ctx, found)
	}
	if err == nil {
		bare, _, _ := spec.URL.Split()
		c.left = &kinds.GitState{
			Exists: true, User: c.user, URL: bare, Commit: c.facts.commit, Branch: c.facts.branch, Wanted: kinds.GitTarget{Commit: c.facts.commit},
		}
	}
	return err
}

// update fetches first, which may be stopped at any time, and then changes the files, which may not.
func (c *checkout) update(ctx context.Context, found kinds.GitState) error {
	wanted, moved := found.Wanted, !c.spec.URL.IsSameAs(kinds.GitURL(found.URL))
	switch {
	case moved && !c.facts.managed && !c.spec.Force:
		return schemas.Failf(schemas.CodeHost, "is a checkout of another repository, so it was left alone; correct url or path, or set force = true")
	case wanted.Commit == "":
		return errNoRef
	}
	commit := found.Commit
	if !strings.HasPrefix(commit, wanted.Commit) {
		output, err := c.online(ctx, fetchScript+`enter "$dir"; fetch; echo "$commit"`, variables{"ref": wanted.Ref, "commit": wanted.Commit})
		if err := cmp.Or(err, failure(output, "fetch")); err != nil {
			return err
		}
		commit = strings.TrimSpace(string(output.Stdout))
	}
	output, err := c.host.Run(ctx, c.transaction(switchScript, variables{
		"commit": commit, "ref": wanted.Ref, "branch": wanted.Branch(),
		"switched": flag(wanted.Branch() != found.Branch), "moved": flag(moved), "force": flag(c.spec.Force),
	}))
	c.facts = parseFacts(output.Stdout)
	return cmp.Or(err, failure(output, "update it"))
}

// removeScript takes .git last, so that a second attempt can still tell that nothing is lost.
const removeScript = `enter "$dir"
find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf -- {} + && exec rm -rf .git`

func (c *checkout) remove(ctx context.Context) error {
	command := c.transaction(removeScript, nil)
	command.Brief = c.isBrief(ctx)
	output, err := c.host.Run(ctx, command)
	c.left = &kinds.GitState{}
	return cmp.Or(err, failure(output, "delete it"))
}
