package mirror

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Audit is how all beneath a directory differs from the owner, group and modes of a Goal, whoever put it there.
type Audit struct {
	scan
	goal    Goal
	repairs []repair
	// linked would need a repair, but have hard links that are none of the goal's business.
	linked []string
	// obstacle is why nothing may be changed.
	obstacle error
}

// Examine looks at a name beneath the goal's directory, which must exist, and at all beneath that. With "." it looks at all but the directory.
// Only the goal's Path, Exclude, Others, ids and modes count.
func Examine(ctx context.Context, host jobs.Host, goal Goal, top string) (*Audit, error) {
	start := jobs.Script("%s", "./"+top)
	if top == "." {
		start = ". -mindepth 1"
	}
	output, err := host.Query(ctx, jobs.Script(statScript, goal.Path, goal.Path)+`stat "$@" ./. || exit
[ . -ef / ] || find `+start+" -xdev "+unentered(goal.Exclude)+" -prune -o "+suspects(goal)+` -exec stat "$@" {} +`)
	if schemas.HasCode(err, schemas.CodeTooLarge) {
		return nil, schemas.Failf(schemas.CodeTooLarge, "the list of the entries that enforce_ownership must look at is past the limit of 64 MiB; "+
			"exclude some directories by name, or set their owners once with chown -R and use octal modes")
	} else if err != nil {
		return nil, err
	}
	if err := ButForMissing(output).Err("look at its contents"); err != nil {
		return nil, err
	}
	a := &Audit{goal: goal}
	if a.scan, err = parseStats(string(output.Stdout), scan.addUnlessMounted); err != nil {
		return nil, err
	}
	if a.obstacle, err = a.checkWay(ctx, host); err == nil && a.obstacle == nil {
		a.compare()
	}
	return a, err
}

// suspects is find's test for all that may need a repair, so that a large tree in good order sends nothing.
func suspects(goal Goal) string {
	var tests []string
	switch {
	case goal.UID != nil && *goal.UID < 0: // The host lacks the account.
		tests = append(tests, "-name '*'")
	case goal.UID != nil:
		tests = append(tests, fmt.Sprint("! -user ", *goal.UID))
	}
	if goal.GID != nil {
		tests = append(tests, fmt.Sprint("! -group ", *goal.GID))
	}
	for _, of := range []struct {
		test   string
		change schemas.ModeChange
	}{{"-type f", goal.FileMode}, {"-type d", goal.DirMode}} {
		if exact, is := of.change.Octal(); is {
			tests = append(tests, of.test+" ! -perm "+exact.String())
		} else if of.change != "" {
			tests = append(tests, of.test)
		}
	}
	return anyOf(tests)
}

// addUnlessMounted is for a scan that has only some names.
func (s scan) addUnlessMounted(name string, n node) {
	for at := name; at != "."; at = path.Dir(at) {
		if s.mounts[s.root+"/"+at] {
			return
		}
	}
	if n.kind != schemas.Directory || n.device == s.nodes["."].device {
		s.nodes[name] = n
	}
}

// checkWay keeps another account from leading root to a directory of its choice, by a link in the goal's path.
func (a *Audit) checkWay(ctx context.Context, host jobs.Host) (obstacle, err error) {
	const maxLinks = 40
	switch a.root {
	case "/":
		return errRoot, nil
	case a.goal.Path:
		return nil, nil
	}
	if login, err := host.Login(ctx); err != nil || login.UID != 0 {
		return nil, err
	}
	reached, ahead := "/", strings.Split(a.goal.Path, "/")
	for links := 0; len(ahead) > 0 && links <= maxLinks; {
		next := path.Join(reached, ahead[0])
		target, err := host.ReadLink(ctx, next)
		if ahead = ahead[1:]; err != nil {
			return nil, err
		} else if target == "" {
			reached = next
			continue
		}
		if trusted, err := jobs.Must(ctx, host.Query, "look at its path", jobs.Script("find %s -prune -type l -user 0", next)); err != nil {
			return nil, err
		} else if trusted == "" {
			return schemas.Failf(schemas.CodeHost, "enforce_ownership does not follow the link %q, which is not root's; set path to the directory itself", next), nil
		}
		if links, ahead = links+1, append(strings.Split(target, "/"), ahead...); path.IsAbs(target) {
			reached = "/"
		}
	}
	if reached != a.root {
		return errContentsChanged, nil
	}
	return nil, nil
}

func (a *Audit) compare() {
	changes := map[schemas.FileType]func(schemas.Mode) schemas.Mode{
		schemas.Regular: a.goal.FileMode.For(false), schemas.Directory: a.goal.DirMode.For(true),
	}
	var due []repair
	names := map[uint64]int{} // By inode.
	for _, name := range lists.Except(lists.Keys(a.nodes), a.isLeftAlone) {
		r := a.repairOf(name, changes[a.nodes[name].kind])
		if r.owner != "" || r.mode != r.held.mode {
			due = append(due, r)
			names[r.held.inode]++
		}
	}
	for _, r := range due {
		if r.held.kind != schemas.Directory && r.held.links > names[r.held.inode] {
			a.linked = append(a.linked, r.name)
		} else {
			a.repairs = append(a.repairs, r)
		}
	}
}

func (a *Audit) isLeftAlone(name string) bool {
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		if a.goal.Others[above].Spared.Beneath {
			return true
		}
	}
	return name == "." || a.goal.Exclude.Cover(name)
}

// repairOf takes the goal's change of the mode, which is nil for links and the like.
func (a *Audit) repairOf(name string, change func(schemas.Mode) schemas.Mode) repair {
	held, use := a.nodes[name], a.goal.Others[name]
	r := repair{name: name, held: held, mode: held.mode}
	if !use.Owned && !use.Spared.Owner && held.isMisowned(a.goal.UID, a.goal.GID) {
		r.owner = jobs.Owner(a.goal.UID, a.goal.GID)
		if held.kind != schemas.Directory {
			r.mode &^= setIDs // Nobody's program is to run as the new owner.
		}
	}
	if change != nil && !use.Spared.Mode {
		r.mode = change(r.mode)
	}
	if r.owner != "" || r.mode != held.mode {
		for _, asked := range use.Modes {
			r.mode = asked.Apply(r.mode, held.kind == schemas.Directory)
		}
	}
	return r
}

// Differences sums the audit up.
func (a *Audit) Differences() []schemas.Drift {
	if a.obstacle != nil {
		return []schemas.Drift{"a link in its path"}
	}
	return summary("mode or owner of", slices.Concat(lists.Map(a.repairs, func(r repair) string { return r.name }), a.linked))
}

// Obstacle is why Enforce would change nothing, or nil.
func (a *Audit) Obstacle() error { return a.obstacle }

// Enforce makes all the repairs that are safe, and fails if there are others.
func (a *Audit) Enforce(ctx context.Context, host jobs.Host) error {
	if a.obstacle != nil {
		return a.obstacle
	}
	if err := a.repair(ctx, host, a.goal.Path, a.repairs); err != nil || len(a.linked) == 0 {
		return err
	}
	return schemas.Failf(schemas.CodeHost, "enforce_ownership has %s, since a hard link would carry the change to a file elsewhere; "+
		"replace such a file with a copy, or list it in exclude", summary("left alone", a.linked)[0])
}
