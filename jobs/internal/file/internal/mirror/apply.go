package mirror

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
	"terraform.local/tfsystem/schemas/tree"
)

// Apply brings the host to the goal. Nothing changes until all new content has arrived.
// The goal's directory must have existed at the survey, unless the tree is withdrawn.
func (s *Survey) Apply(ctx context.Context, host jobs.Host, contents tree.Contents) (err error) {
	if s.goal.Withdraw != "" {
		if err := s.change(ctx, host, "", nil); err != nil {
			return err
		}
		return s.removeRecord(ctx, host)
	}
	if s.goal.Manifest == nil && s.IsOutdated() {
		return schemas.Failf(schemas.CodeInvalid, "the job has no manifest, and the host has no record of this tree")
	}
	if s.obstacle != nil {
		return s.obstacle
	}
	arriving, stage := slices.Concat(s.missing, s.altered), ""
	slices.SortFunc(arriving, func(a, b tree.Entry) int { return cmp.Compare(a.Name, b.Name) })
	if len(arriving) > 0 {
		if stage, err = s.stage(ctx, host, arriving, contents); err != nil {
			return err
		}
	}
	if err := s.keepForeign(ctx); err != nil {
		return err
	}
	if err := s.writeRecord(ctx, host, s.next); err != nil {
		return err
	}
	if err := s.change(ctx, host, stage, arriving); err != nil {
		return err
	}
	s.next.dropped, s.next.earlier = nil, nil
	return s.writeRecord(ctx, host, s.next)
}

// keepForeign backs up the files that are to be overwritten. Of those that are ours, the record is to know the old content until it has gone.
func (s *Survey) keepForeign(ctx context.Context) error {
	var foreign []jobs.Entry
	s.next.earlier = map[string]bool{}
	for i, name := range slices.Concat(namesOf(s.altered), s.unwanted) {
		switch held := s.nodes[name]; {
		case s.isForeign(name) && i < len(s.altered):
			foreign = append(foreign, jobs.Entry{Path: path.Join(s.goal.Path, name), Mode: held.mode, UID: held.uid, GID: held.gid, Size: held.size})
		case held.kind == schemas.Regular && held.content != "" && !s.isForeign(name):
			s.next.earlier[schemas.Fingerprint(held.content)] = true
		}
	}
	return s.goal.Keep(ctx, foreign...)
}

// Each step works on the names in one directory, from inside it. So a link that
// takes the place of that directory, or of one above it, cannot lead the step astray.
const changeScript = `root=%s stage=%s
enter() {
	[ -z "$stage" ] || [ -d "$stage" ] || exit 91
	cd -P "$root$1" 2>/dev/null || { [ ! -d "$root$1" ] || ls -d "$root$1/." >/dev/null || exit 1; exit 91; }
	[ "$PWD" = "$root$1" ] || exit 91
	from=$stage/new$1
}
# Renames things into the directory $1. In one go, the mv of uutils refuses a link that leads nowhere yet, and that of macOS one to the same file.
move() {
	into=$1
	shift
	said=$(mv -f "$@" "$into" 2>&1) && return
	for name; do
		[ -L "$name" ] || [ -e "$name" ] || continue
		old=$into/${name##*/}
		[ -L "$name" ] && { mv -fT "$name" "$old" || { [ -L "$old" ] && rm "$old" && mv "$name" "$into"; }; } 2>/dev/null ||
			{ printf '%%s\n' "$said" >&2; return 1; }
	done
	[ -d "$stage" ]
}
`

// exitInUse ends a change that meets a directory with other contents where a file is to go.
const exitInUse = 93

func (s *Survey) change(ctx context.Context, host jobs.Host, stage string, arriving []tree.Entry) error {
	if err := s.repair(ctx, host, s.goal.Path, s.repairs()); err != nil {
		return err
	}
	var script script
	// The rest goes last, so that no reader meets an old file that refers to one that has gone.
	inTheWay, rest := s.splitUnwanted()
	s.remove(&script, inTheWay)
	for _, entry := range s.altered {
		if held := s.nodes[entry.Name]; held.kind == schemas.Directory {
			script.each([]string{entry.Name}, func(names string) string {
				return "rmdir " + names + jobs.Script(" || { printf %%s %s; exit 93; }", entry.Name)
			})
		} else if entry.Type == schemas.Directory {
			script.run("rm -f", []string{entry.Name})
		}
	}
	s.put(&script, stage, arriving)
	s.remove(&script, rest)
	if len(arriving) > 0 || s.IsOutdated() && len(s.former) > 0 {
		s.retime(&script, arriving)
	}
	if script.Len() == 0 {
		return nil
	}

	output, err := host.Change(ctx, jobs.Script(changeScript, s.root, stage)+script.String())
	switch {
	case err != nil:
		return err
	case output.ExitCode == jobs.ExitChanged:
		return errContentsChanged
	case output.ExitCode == exitInUse && !strings.Contains(string(output.Stderr), "Permission denied"):
		return schemas.Failf(schemas.CodeHost,
			"%q is to be a file or link, but on the host it is a directory with other contents; move that away", output.Stdout).WithDetail(output.Tail())
	}
	return output.Err("change its contents")
}

// splitUnwanted tells those in a directory that has to make way from the rest.
func (s *Survey) splitUnwanted() (inTheWay, rest []string) {
	yields := lists.Set(namesOf(s.altered))
	for _, name := range s.unwanted {
		above := path.Dir(name)
		for above != "." && !yields[above] {
			above = path.Dir(above)
		}
		if above == "." {
			rest = append(rest, name)
		} else {
			inTheWay = append(inTheWay, name)
		}
	}
	return inTheWay, rest
}

// remove leaves a directory that holds anything else.
func (s *Survey) remove(script *script, names []string) {
	isDir := func(name string) bool { return s.nodes[name].kind == schemas.Directory }
	script.run("rm -f", lists.Except(names, isDir))
	script.each(lists.Filter(names, isDir), func(names string) string { return "rmdir " + names + " 2>/dev/null || :" })
}

// repairs are for the entries that need only another mode or owner.
func (s *Survey) repairs() (repairs []repair) {
	for _, entry := range s.misowned {
		r := repair{name: entry.Name, held: s.nodes[entry.Name], mode: s.modeOf(entry)}
		if s.isMisowned(entry.Name) {
			r.owner = jobs.Owner(s.goal.UID, s.goal.GID)
		}
		repairs = append(repairs, r)
	}
	return repairs
}

// retime gives the files that stay the times of the new source, since make compares them with those that arrive.
func (s *Survey) retime(script *script, arriving []tree.Entry) {
	arrives := lists.Set(namesOf(arriving))
	byCommand := map[string][]string{}
	for _, entry := range s.next.entries {
		if entry.Type == schemas.Regular && !entry.ModTime.IsZero() && !arrives[entry.Name] && s.nodes[entry.Name].modified != entry.ModTime.Unix() {
			command := touch(entry.ModTime)
			byCommand[command] = append(byCommand[command], entry.Name)
		}
	}
	for _, command := range lists.Keys(byCommand) {
		// Only its owner may set the time of a file.
		script.each(byCommand[command], func(names string) string { return command + " " + names + " 2>/dev/null || :" })
	}
}

func touch(at time.Time) string { return "TZ=UTC0 touch -ch -t " + at.UTC().Format("200601021504.05") }

// put renames staged entries into place. A new directory takes all in it along.
func (s *Survey) put(script *script, stage string, arriving []tree.Entry) {
	var near, far, dirs []string
	for _, entry := range arriving {
		switch above := s.nodes[path.Dir(entry.Name)]; {
		case above.kind != schemas.Directory:
			continue
		case above.mounted:
			far = append(far, entry.Name)
		default:
			near = append(near, entry.Name)
		}
		dirs = append(dirs, path.Dir(entry.Name))
	}
	if len(dirs) == 0 {
		return
	}
	script.eachFrom(near, func(names func(string) string) string { return "move . " + names(`"$from"`) })
	// Into another mount mv copies, which a reader must not see.
	hop := shellwords.Quote("./." + path.Base(stage) + schemas.LockSuffix)
	script.eachFrom(far, func(names func(string) string) string {
		return "mkdir -m 700 " + hop + " && move " + hop + " " + names(`"$from"`) + " && sync && move . " + names(hop) + " && rmdir " + hop +
			" || { rm -rf " + hop + "; false; }"
	})
	script.WriteString("enter ''; " + flush(lists.Sorted(dirs)) + " 2>/dev/null || :\n") // Not every directory can be flushed.
}

// A script is the steps that follow changeScript.
type script struct{ strings.Builder }

// maxBatch keeps a command's arguments within every system's bound, even with long paths.
const maxBatch = 96 << 10

func (s *script) run(command string, names []string) {
	s.each(names, func(names string) string { return command + " " + names })
}

func (s *script) each(names []string, step func(names string) string) {
	s.eachFrom(names, func(beneath func(string) string) string { return step(beneath(".")) })
}

// eachFrom adds a step for each directory that holds any of names, the deepest first.
// A step can have the names of its directory as arguments beneath any other.
func (s *script) eachFrom(names []string, step func(beneath func(dir string) string) string) {
	byDir := map[string][]string{}
	for _, name := range names {
		dir, base := path.Split("/" + name)
		byDir[dir] = append(byDir[dir], shellwords.Quote(base))
	}
	for _, dir := range slices.Backward(lists.Keys(byDir)) {
		s.WriteString(jobs.Script("enter %s\n", strings.TrimSuffix(dir, "/")))
		const allowance = 512 // For the stage and a name.
		for batch := range slices.Chunk(byDir[dir], maxBatch/(len(dir)+allowance)) {
			beneath := func(dir string) string { return dir + "/" + strings.Join(batch, " "+dir+"/") }
			s.WriteString("{ " + step(beneath) + "; } || exit\n")
		}
	}
}
