package git

import (
	"cmp"
	"context"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
)

// The scripts for a stage, which go as the job's own account.
const (
	// lendScript lets another account through to a directory of its own in the stage, and to nothing else.
	lendScript = `cd %s && chmod go+x . .. && mkdir clone && chown -h %s clone`
	// placeScript must not move the clone into a directory that has come since.
	placeScript = `clone=%s dir=%s
[ ! -e "$dir" ] || exit 91
exec mv "$clone" "$dir"`
	// fillScript is for a directory that is to keep its mode and owner. It is no checkout until .git has come too.
	fillScript = `cd %s && dir=%s || exit
set --
for entry in .[!.]* ..?* *; do
	[ "$entry" != .git ] && { [ -e "$entry" ] || [ -L "$entry" ]; } || continue
	[ ! -e "$dir/$entry" ] && [ ! -L "$dir/$entry" ] || exit 91
	set -- "$@" "./$entry"
done
mv "$@" .git "$dir/"`
)

// clone prepares the checkout in a stage, which goes with its lock however the job ends.
func (c *checkout) clone(ctx context.Context, found kinds.GitState) error {
	wanted, err := c.whatToClone(ctx, found)
	if err != nil {
		return err
	}
	// A directory that is there may be a mount point, or the only one that the account can write to.
	locked, finish := path.Join(c.dir, ".git"), fillScript
	if found.MissingFrom != "" {
		locked, finish = c.dir, placeScript
	}
	if c.lacksParents(found) {
		if err := c.makeParents(ctx); err != nil {
			return err
		}
	}
	stage, err := c.host.Reserve(ctx, locked)
	if err != nil {
		return err
	}
	if locked != c.dir {
		defer c.host.Release(locked)
	}
	staged := c.runner
	staged.dir = path.Join(stage, "clone")
	if err := c.lend(ctx, stage); err != nil {
		return err
	}
	output, err := staged.online(ctx, fetchScript+cloneScript, wanted)
	if err := cmp.Or(err, failure(output, "clone")); err != nil {
		return err
	}
	c.facts = parseFacts(output.Stdout)
	output, err = c.host.Run(ctx, jobs.Command{Script: jobs.Script(finish, staged.dir, c.dir), Finish: true, Brief: true})
	return jobs.Changed("put the clone in place", output, err)
}

// whatToClone asks the repository only if git clone cannot resolve the ref itself, or if a wrong one would leave new parents behind.
func (c *checkout) whatToClone(ctx context.Context, found kinds.GitState) (variables, error) {
	ref := c.spec.Ref
	id, whole := ref.AsCommit()
	isPlain := id == "" && ref != "HEAD" && !strings.HasPrefix(string(ref), "refs/")
	switch {
	case whole:
		return variables{"commit": id}, nil
	case isPlain && !c.lacksParents(found):
		return variables{"name": string(ref)}, nil
	}
	output, err := c.online(ctx, askScript(ref), variables{})
	wanted := parseFacts(output.Stdout).resolve(ref)
	if err = cmp.Or(err, failure(output, "ask the repository")); err == nil && wanted.Commit == "" {
		err = errNoRef
	}
	return variables{"name": shortName(ref, wanted), "ref": wanted.Ref, "commit": wanted.Commit}, err
}

func (c *checkout) lacksParents(found kinds.GitState) bool {
	return found.MissingFrom != "" && found.MissingFrom != c.spec.Path.Clean()
}

// shortName is that of a branch or a tag, for git clone. That would prefer a branch to a tag that was asked for by its full name.
func shortName(asked kinds.GitRef, wanted kinds.GitTarget) string {
	if wanted.Ref == "refs/tags/"+string(asked) {
		return string(asked)
	}
	return wanted.Branch()
}

// makeParents leaves them to the checkout's user where that can make them, as in its home. Otherwise they must let it through.
func (c *checkout) makeParents(ctx context.Context) error {
	script := jobs.MakeDirsScript(path.Dir(c.dir))
	if c.user != "" {
		if output, err := c.host.Run(ctx, jobs.Command{Script: script, User: c.user, Dir: "/"}); err != nil || output.ExitCode == 0 {
			return err
		}
		script = "umask 022; " + script
	}
	return jobs.MustChange(ctx, c.host, "create the parent directories", script)
}

// lend gives the checkout's user a directory in the stage.
func (c *checkout) lend(ctx context.Context, stage string) error {
	if c.user == "" {
		return nil
	}
	user, exists, err := jobs.FindUser(ctx, c.host, c.user)
	if err != nil || !exists {
		return cmp.Or(err, jobs.Users.NotFound(c.user))
	}
	return jobs.MustChange(ctx, c.host, "prepare the clone", jobs.Script(lendScript, stage, jobs.Owner(&user.UID, &user.GID)))
}
