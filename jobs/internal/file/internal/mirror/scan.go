package mirror

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
)

// A node is what the host holds under a name. Links are not followed.
type node struct {
	kind          schemas.FileType
	mode          schemas.Mode
	uid, gid      int64
	size          int64
	modified      int64
	device, inode uint64
	links         int
	// content is a file's digest or a link's target, if that was asked for.
	content string
	// mounted says that it is, or lies in, another mount than the root's.
	mounted bool
}

func (n node) isMisowned(uid, gid *int64) bool {
	return uid != nil && *uid != n.uid || gid != nil && *gid != n.gid
}

// A scan is a part of what a host holds beneath a root.
type scan struct {
	// root has no links in it.
	root     string
	now      time.Time
	lacksTar bool
	// mounts has the mount points. It is empty on a host without /proc.
	mounts map[string]bool
	// nodes has the root as ".". It has nothing that is reached through a link.
	nodes map[string]node
}

// overNames is a script that runs command on names, in as few processes as may be.
func overNames(command string, names []string) string {
	if len(names) == 0 {
		return ":"
	}
	return `printf './%s\000' ` + shellwords.Join(names...) + " | xargs -0 " + command
}

// unentered is find's test for locks, and for those excluded names that every find can tell.
func unentered(exclude kinds.PathPatterns) string {
	tests := []string{jobs.Script("-name %s", "*"+schemas.LockSuffix)}
	for _, pattern := range exclude {
		switch glob, anchored := pattern.Split(); {
		case !pattern.IsLiteral():
		case anchored:
			tests = append(tests, jobs.Script("-path %s", "./"+glob))
		default:
			tests = append(tests, jobs.Script("-name %s", glob))
		}
	}
	return anyOf(tests)
}

func anyOf(tests []string) string { return `\( ` + strings.Join(tests, " -o ") + ` \)` }

// listAll names all beneath dir, without entering links, other file systems or what is unentered. Of / it names nothing.
func listAll(ctx context.Context, host jobs.Host, dir string, exclude kinds.PathPatterns) ([]string, error) {
	listing, err := jobs.Must(ctx, host.Query, "list it",
		jobs.Script("cd %s && { [ . -ef / ] || find . -xdev ", dir)+unentered(exclude)+" -prune -print0 -o -print0; }")
	return lists.Map(texts.NulEnded(listing), func(name string) string { return strings.TrimPrefix(name, "./") }), err
}

// No name holds two slashes in a row, so those end a line of stat.
const statScript = `cd -P %s || { ls -d %s/. >/dev/null; exit 1; }
if command -v tar >/dev/null; then lacks=; else lacks=' no tar'; fi
printf '%%s\000' "$PWD" "$(date +%%s)$lacks" "$(cat /proc/self/mountinfo 2>/dev/null)"
if stat -c %%u / >/dev/null 2>&1; then set -- -c '%%f %%u %%g %%s %%Y %%d %%i %%h %%n//'; else set -- -f '%%Xp %%u %%g %%z %%m %%d %%i %%l %%N//'; fi
`

var saysMissing = regexp.MustCompile(`(?m)(No such file or directory|Not a directory)( \(os error \d+\))?$`)

// statAll looks at names and the directories above them.
func statAll(ctx context.Context, host jobs.Host, dir string, names []string) (scan, error) {
	asked := map[string]bool{".": true}
	for _, name := range names {
		for ; !asked[name]; name = path.Dir(name) {
			asked[name] = true
		}
	}
	delete(asked, ".")
	names = append([]string{"."}, lists.Keys(asked)...)
	output, err := host.Query(ctx, jobs.Script(statScript, dir, dir)+overNames(`stat "$@"`, names))
	if err != nil {
		return scan{}, err
	}
	found, err := parseStats(string(output.Stdout), scan.addBeneathDir)
	// A name counts as missing only on the host's word. What lies behind a link does not count at all.
	unexplained := -len(saysMissing.FindAllIndex(output.Stderr, -1))
	hidden := map[string]bool{}
	for _, name := range names {
		above := path.Dir(name)
		hidden[name] = hidden[above] || found.nodes[above].kind == schemas.Symlink
		if _, there := found.nodes[name]; !there && !hidden[name] {
			unexplained++
		}
	}
	if unexplained > 0 && output.ExitCode != 0 {
		return found, output.ErrOnly().Err("look at its contents")
	}
	return found, err
}

// addBeneathDir is for a scan that has the directories above each name.
func (s scan) addBeneathDir(name string, n node) {
	if above := s.nodes[path.Dir(name)]; above.kind == schemas.Directory {
		// In an overlay, a file may have another device than its directory. A bind mount may have the same.
		n.mounted = above.mounted || n.kind == schemas.Directory && n.device != above.device || s.mounts[s.root+"/"+name]
		s.nodes[name] = n
	}
}

// parseStats leaves it to add to enter the nodes, but for the root.
func parseStats(printed string, add func(s scan, name string, n node)) (scan, error) {
	errGarbled := schemas.Failf(schemas.CodeUnsupported, "cannot understand what the host's stat and date print")
	parts := strings.SplitN(printed, "\x00", 4)
	if len(parts) < 4 {
		return scan{}, errGarbled
	}
	date, lacksTar := strings.CutSuffix(parts[1], " no tar")
	seconds, err := strconv.ParseInt(date, 10, 64)
	if err != nil {
		return scan{}, errGarbled
	}
	found := scan{root: parts[0], now: time.Unix(seconds, 0), lacksTar: lacksTar, mounts: mountPoints(parts[2]), nodes: map[string]node{}}
	for line := range strings.SplitSeq(parts[3], "//\n") {
		numbers, name, named := strings.Cut(line, " ./")
		if line == "" {
			continue
		}
		var n node
		var bits uint32
		_, err := fmt.Sscanf(numbers, "%x %d %d %d %d %d %d %d", &bits, &n.uid, &n.gid, &n.size, &n.modified, &n.device, &n.inode, &n.links)
		if err != nil || !named {
			return scan{}, errGarbled
		}
		n.kind, n.mode, n.uid, n.gid = jobs.TypeOfMode(bits), schemas.Mode(bits&0o7777), int64(uint32(n.uid)), int64(uint32(n.gid))
		if name == "." {
			found.nodes[name] = n
		} else {
			add(found, name, n)
		}
	}
	if found.nodes["."].kind != schemas.Directory {
		return scan{}, errGarbled
	}
	return found, nil
}

// mountPoints reads Linux's mountinfo.
func mountPoints(table string) map[string]bool {
	points := map[string]bool{}
	for line := range strings.Lines(table) {
		if fields := strings.Split(line, " "); len(fields) > 4 {
			points[texts.UnescapeMount(fields[4])] = true
		}
	}
	return points
}

const contentScript = `cd %s || exit
targets() {
	if [ $# -gt 8 ] && readlink --version >/dev/null 2>&1; then printf './%%s\000' "$@" | xargs -0 readlink -z
	else for link; do readlink -n "./$link" && printf '\000' || return; done
	fi
}
`

// readContents fills in the digests of files and the targets of links.
func (s scan) readContents(ctx context.Context, host jobs.Host, files, links []string) error {
	if len(files)+len(links) == 0 {
		return nil
	}
	// Each program has its own way to print such a name, so it is not shown one.
	isAwkward := func(name string) bool { return strings.ContainsAny(name, "\\\n\r") }
	plain := lists.Except(files, isAwkward)
	steps := []string{"targets " + shellwords.Join(links...), overNames("$sum", plain)}
	for _, name := range lists.Filter(files, isAwkward) {
		plain, steps = append(plain, name), append(steps, jobs.Script("$sum <%s", "./"+name))
	}
	output, err := host.Query(ctx, jobs.SumScript(256)+jobs.Script(contentScript, s.root)+strings.Join(steps, " || exit\n"))
	if err != nil {
		return err
	}
	answers := strings.Split(string(output.Stdout), "\x00")
	sums := strings.Split(answers[len(answers)-1], "\n")
	if output.ExitCode != 0 && !saysMissing.Match(output.Stderr) {
		return output.ErrOnly().Err("read its contents")
	}
	if len(answers) != len(links)+1 || len(sums) != len(plain)+1 {
		return errContentsChanged
	}
	for i, name := range links {
		s.setContent(name, answers[i])
	}
	for i, name := range plain {
		digest, _, _ := strings.Cut(sums[i], " ")
		s.setContent(name, digest)
	}
	return nil
}

func (s scan) setContent(name, content string) {
	n := s.nodes[name]
	n.content = content
	s.nodes[name] = n
}
