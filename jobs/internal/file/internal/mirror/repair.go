package mirror

import (
	"context"
	"path"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// A repair gives a name another mode, another owner, or both.
type repair struct {
	name string
	held node
	mode schemas.Mode
	// owner is chown's argument, or empty.
	owner string
}

// chmods are the changes before the owner's and after it: rights go first, and come last. They name only the
// bits that differ, so a file that takes the place of another meanwhile does not get that one's setuid bit.
func (r repair) chmods() (before, after string) {
	switch {
	case r.held.kind == schemas.Symlink:
		return "", ""
	case r.owner == "":
		return "", strings.Trim(bitsClause("-", r.held.mode&^r.mode)+","+bitsClause("+", r.mode&^r.held.mode), ",")
	}
	kept := r.held.mode
	if r.held.kind != schemas.Directory {
		kept &^= setIDs // chown clears them.
	}
	return bitsClause("-", r.held.mode&^r.mode), bitsClause("+", r.mode&^kept)
}

// bitsClause is the symbolic mode that adds or takes away bits.
func bitsClause(operator string, bits schemas.Mode) string {
	var clauses []string
	for i, letters := range []string{"us", "gs", "at", "ur", "uw", "ux", "gr", "gw", "gx", "or", "ow", "ox"} {
		if bits&(0o4000>>i) != 0 {
			clauses = append(clauses, letters[:1]+operator+letters[1:])
		}
	}
	return strings.Join(clauses, ",")
}

// chmod follows a link, which whoever may write in a directory can put in the place of a file at any moment. So root changes
// a directory from inside, and a file by way of a hard link in a directory of its own, which it has open as descriptor 9.
const holdScript = `enter %s
mkdir -m 700 held && cd -P held && [ "$PWD" = "$root"%[1]s/held ] && [ -O . ] || exit 91
case $(ls -ldn .) in drwx--[-S]---*) [ -z "$(ls -A)" ] ;; *) false ;; esac || exit 91
exec 9<.
held=/proc/self/fd/9
enter_held() { cd -P $held && [ . -ef $held ]; } # bash would go by the directory's name, which others can change.
trap 'enter_held && rm -rf ./* && rmdir ../held' EXIT
`

// A repairer writes the script for some repairs.
type repairer struct {
	script
	// chmod is the command for a name that may have become a link.
	chmod  string
	isRoot bool
	// held has the path of each file's hard link, from descriptor 9.
	held map[string]string
}

// repair passes over the names that have gone since the scan. dir is the root, as the job's locks have it.
func (s scan) repair(ctx context.Context, host jobs.Host, dir string, repairs []repair) error {
	if len(repairs) == 0 {
		return nil
	}
	login, err := host.Login(ctx)
	if err != nil {
		return err
	}
	w := repairer{chmod: "chmod", isRoot: login.UID == 0, held: map[string]string{}}
	first, owners, last := map[string][]repair{}, map[string][]string{}, map[string][]repair{}
	var files []string
	for _, r := range repairs {
		before, after := r.chmods()
		first[before], owners[r.owner], last[after] = append(first[before], r), append(owners[r.owner], r.name), append(last[after], r)
		if before+after != "" && r.held.kind != schemas.Directory && !r.held.mounted {
			files = append(files, r.name)
		}
	}
	switch {
	case !w.isRoot || len(files) == 0:
	case len(s.mounts) == 0: // The systems without /proc have a chmod that follows no link.
		w.WriteString(`case $(uname) in Linux) unfollowed= ;; *) unfollowed=-h ;; esac` + "\n")
		w.chmod = "chmod $unfollowed"
	default:
		stage, err := host.Reserve(ctx, kinds.TreeLock(dir))
		if err != nil {
			return err
		}
		w.hold("/"+path.Join(path.Base(path.Dir(stage)), path.Base(stage)), files)
	}
	w.chmodAll(first)
	for _, owner := range lists.Without(lists.Keys(owners), []string{""}) {
		w.change("chown -h "+owner, owners[owner])
	}
	w.chmodAll(last)

	output, err := host.Change(ctx, jobs.Script(changeScript, s.root, "")+w.String())
	if err == nil && output.ExitCode == jobs.ExitChanged {
		return errContentsChanged
	} else if err != nil {
		return err
	}
	return ButForMissing(output).Err("change the modes and owners of its contents")
}

// change runs a command once for all names that are held, and in its directory for each of the others.
// It goes on after a failure, of which the script's errors tell.
func (w *repairer) change(command string, names []string) {
	isHeld := func(name string) bool { return w.held[name] != "" }
	w.each(lists.Except(names, isHeld), func(names string) string { return command + " " + names + " || :" })
	if held := lists.Map(lists.Filter(names, isHeld), func(name string) string { return w.held[name] }); len(held) > 0 {
		w.WriteString("enter_held || exit 91\n" + overNames(command, held) + " || :\n")
	}
}

// hold takes the job's stage by its path from the root.
func (w *repairer) hold(stage string, files []string) {
	byDir := map[string][]string{}
	for _, name := range files {
		byDir[path.Dir(name)] = append(byDir[path.Dir(name)], name)
	}
	var numbers []string
	for number := range len(byDir) {
		numbers = append(numbers, strconv.Itoa(number))
	}
	w.WriteString(jobs.Script(holdScript, stage) + overNames("mkdir", numbers) + " || exit\n")
	for i, dir := range lists.Keys(byDir) {
		w.each(byDir[dir], func(names string) string { return "ln " + names + " $held/" + numbers[i] + "/ || :" })
		for _, name := range byDir[dir] {
			w.held[name] = numbers[i] + "/" + path.Base(name)
		}
	}
	w.WriteString(`enter_held && links=$(find . -type l) && [ -z "$links" ] || exit 91` + "\n")
}

func (w *repairer) chmodAll(byChange map[string][]repair) {
	for _, change := range lists.Without(lists.Keys(byChange), []string{""}) {
		var names []string
		for _, r := range byChange[change] {
			if w.isRoot && r.held.kind == schemas.Directory {
				w.WriteString(jobs.Script("enter %s; chmod %s . || :\n", "/"+r.name, change))
			} else {
				names = append(names, r.name)
			}
		}
		w.change(w.chmod+" "+change, names)
	}
}

// ButForMissing fails just if a script has complained of anything but names that have gone, as they do in a tree that is in use.
func ButForMissing(output jobs.Output) (rest jobs.Output) {
	for line := range strings.Lines(string(output.Stderr)) {
		if !saysMissing.MatchString(line) {
			rest.Stderr, rest.ExitCode = append(rest.Stderr, line...), 1
		}
	}
	if len(output.Stderr) == 0 {
		rest.ExitCode = output.ExitCode
	}
	return rest
}
