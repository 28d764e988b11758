package file

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Dir runs a kinds.Dir.
var Dir = jobs.Convergent(observeDir, convergeDir)

func observeDir(ctx context.Context, job jobs.Job, spec kinds.Dir) (state kinds.DirState, err error) {
	entry, err := job.Inspect(ctx, spec.Key(), jobs.Want{})
	if err != nil {
		return state, err
	}
	if entry.Type == schemas.Directory && !spec.OnlyWithdraws() {
		job.ExpectLabels(spec.Ensure, entry.Path)
	}
	state.Node, err = describe(ctx, job, entry, spec.Ownership, spec.ParentOptions, spec.Report.Names)
	if err == nil && spec.Report.Entries && entry.Type == schemas.Directory {
		state.Entries, err = selectEntries(ctx, job, entry.Path, spec.Selection)
	}
	if err == nil && spec.IfEmpty && entry.Type == schemas.Directory {
		var names []string
		names, _, err = list(ctx, job, entry.Path)
		state.Occupied = len(names) > 0
	}
	if err == nil && spec.Record != "" {
		state.TreeState, err = observeSource(ctx, job, spec, state.Node)
	}
	if err != nil || !spec.EnforceOwnership || entry.Type != schemas.Directory {
		return state, err
	}
	audit, err := examineDir(ctx, job, spec, state)
	if err == nil {
		state.Unenforced, state.Refusal = audit.Differences(), audit.Obstacle()
	}
	return state, err
}

func observeSource(ctx context.Context, job jobs.Job, spec kinds.Dir, dir kinds.Node) (kinds.TreeState, error) {
	goal, err := goalOf(ctx, job, spec.Key(), dir, spec.Tree, spec.Ownership)
	if err != nil {
		return kinds.TreeState{}, err
	}
	goal.Purge, goal.EntryModes, goal.Exclude = spec.Purge, spec.EntryModes, spec.Exclude
	return observeTree(ctx, job, goal, dir)
}

// list tells the locks in a directory from all else.
func list(ctx context.Context, host jobs.Host, dir string) (names, locks []string, err error) {
	listing, err := jobs.Must(ctx, host.Query, "list it", jobs.Script("find %s -mindepth 1 -maxdepth 1 -print0", dir))
	names = []string{}
	for _, entry := range texts.NulEnded(listing) {
		if strings.HasSuffix(entry, schemas.LockSuffix) {
			locks = append(locks, path.Base(entry))
		} else {
			names = append(names, path.Base(entry))
		}
	}
	slices.Sort(names)
	return names, locks, err
}

func convergeDir(ctx context.Context, job jobs.Job, spec kinds.Dir, found kinds.DirState) error {
	if spec.Withdraw != "" {
		if err := surveyOf(job, found.TreeState).Apply(ctx, job, nil); err != nil || spec.OnlyWithdraws() || found.Node == (kinds.Node{}) {
			return err
		}
	}
	if found.Type != schemas.Missing && found.Type != schemas.Directory {
		return wrongType(found.Type, schemas.Directory)
	}
	if spec.Ensure == schemas.Absent {
		if err := removeDir(ctx, job, spec, found); err != nil {
			return err
		}
		return prune(ctx, job, spec.Key(), string(spec.PruneTo))
	}
	if found.Refusal != nil {
		return found.Refusal
	}
	if err := placeDir(ctx, job, spec.Key(), spec.Ownership, spec.EntryModes, found.Node); err != nil {
		return err
	}
	if spec.IsPlaced() {
		if err := fill(ctx, job, surveyOf(job, found.TreeState), found.Node, packOf(ctx, job, spec.Tree)); err != nil {
			return err
		}
	}
	if spec.EnforceOwnership && found.Type != schemas.Missing {
		audit, err := examineDir(ctx, job, spec, found)
		if err != nil {
			return err
		}
		return audit.Enforce(ctx, job)
	}
	if found.Type != schemas.Missing && !spec.IsPlaced() {
		return nil
	}
	return obeyEnforcer(ctx, job, cmp.Or(found.MissingFrom, found.LinkedTo, spec.Key()))
}

// ownershipOfNew opens a new directory, whose mode would follow the umask, to those whom the modes of its contents admit.
func ownershipOfNew(ctx context.Context, host jobs.Host, ownership kinds.Ownership, modes kinds.EntryModes, found kinds.Node) (kinds.Ownership, error) {
	admitted := admittedBy(modes.FileMode) | admittedBy(modes.DirMode)
	if found.Type != schemas.Missing || admitted == 0 {
		return ownership, nil
	}
	login, err := host.Login(ctx)
	if login.Umask&admitted != 0 {
		ownership.Mode = ownership.Mode.Apply(0o777&^login.Umask|admitted, true).Exactly()
	}
	return ownership, err
}

// placeDir creates a directory, or corrects its mode and owner.
func placeDir(ctx context.Context, job jobs.Job, at string, ownership kinds.Ownership, contents kinds.EntryModes, found kinds.Node) error {
	ownership, err := ownershipOfNew(ctx, job, ownership, contents, found)
	if err != nil {
		return err
	}
	wanted, err := resolve(ctx, job, ownership)
	if err != nil {
		return err
	}
	target := cmp.Or(found.LinkedTo, at)
	if found.Type == schemas.Directory {
		if ownership.Mode.IsSymbolic() {
			wanted.Mode = new(ownership.Mode.Apply(found.Mode, true))
		}
		return setPermissions(ctx, job, target, wanted, found)
	}
	if err := createParents(ctx, job, target, found, wanted, ownership.Mode); err != nil {
		return err
	}
	output, err := job.MakeDir(ctx, target, wanted)
	if err := jobs.Changed("create it", output, err); err != nil {
		return explainCreation(ctx, job, target, setParents, err)
	}
	if ownership.Mode.IsSymbolic() {
		if err := changeMode(ctx, job, target, func(made jobs.Entry) schemas.Mode { return ownership.Mode.Apply(made.Mode, true) }); err != nil {
			return err
		}
	}
	return job.Relabel(ctx, target) // What is put in it starts with its label.
}

// removeTreeScript stays on one file system where rm can. No rm follows links.
const removeTreeScript = `dir=%s
if [ "$dir" -ef / ]; then echo "it is the root directory" >&2; exit 1; fi
if rm --one-file-system -f 2>/dev/null; then rm --one-file-system -rf "$dir"; elif rm -xf 2>/dev/null; then rm -xrf "$dir"; else rm -rf "$dir"; fi`

func removeDir(ctx context.Context, host jobs.Host, spec kinds.Dir, found kinds.DirState) error {
	switch {
	case found.LinkedTo != "":
		return jobs.Remove(ctx, host, "it", spec.Key())
	case spec.Recursive:
		return jobs.MustChange(ctx, host, "delete it", jobs.Script(removeTreeScript, spec.Key()))
	}
	output, err := host.RemoveDir(ctx, spec.Key())
	switch {
	case !strings.Contains(string(output.Stderr), "not empty"):
		return cmp.Or(err, output.Err("delete it"))
	case spec.IfEmpty:
		return cmp.Or(drainLocks(ctx, host, spec.Key()), jobs.ErrChanged) // The next attempt looks again.
	}
	return schemas.Failf(schemas.CodeHost, "is not empty; set recursive = true to delete it with its contents")
}

// drainLocks clears a directory of locks, by taking each in turn. That also breaks those that a kill has left.
func drainLocks(ctx context.Context, host jobs.Host, dir string) error {
	_, locks, err := list(ctx, host, dir)
	for _, lock := range locks {
		locked := path.Join(dir, strings.TrimSuffix(strings.TrimPrefix(lock, "."), schemas.LockSuffix))
		if _, err := host.Reserve(ctx, locked); err != nil {
			return err
		}
		host.Release(locked)
	}
	return err
}
