package system

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Alternative runs a kinds.Alternative.
var Alternative = jobs.Convergent(observeAlternative, convergeAlternative)

const (
	alternativeLinks = "/etc/alternatives/"
	// alternativeDatabases are those of Debian, Red Hat and OSTree.
	alternativeDatabases = "/var/lib/dpkg/alternatives /var/lib/alternatives /etc/alternatives-admindir"
	// exitBusy ends lockedScript while a package manager has its lock.
	exitBusy = 75
)

// linkGroup is a file of the database. Debian and Red Hat store the same form, though they print different ones.
// Red Hat's program also does not print where the links are, and prints nothing if the one in alternativeLinks is missing.
type linkGroup struct {
	manual bool
	// names and links are those of the main link, and then of the ones that follow it.
	names, links []string
	// choices have a target for each link. That of a follower may be empty.
	choices [][]string
}

// parseLinkGroup reads the mode, the main link, a name and a link for each follower, and a blank line.
// Each choice is then its path, its priority, and a line for each follower.
func parseLinkGroup(name, text string) (group linkGroup, ok bool) {
	head, body, ok := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	if !ok || len(lines)%2 != 0 || lines[0] != "auto" && lines[0] != "manual" {
		return group, false
	}
	group.manual = lines[0] == "manual"
	lines[0] = name
	for pair := range slices.Chunk(lines, 2) {
		group.names, group.links = append(group.names, pair[0]), append(group.links, pair[1])
	}
	for choice := range slices.Chunk(strings.Split(body, "\n"), len(group.links)+1) {
		if choice[0] == "" {
			return group, true
		}
		if len(choice) <= len(group.links) {
			break
		}
		group.choices = append(group.choices, slices.Delete(choice, 1, 2))
	}
	return group, false
}

// lookScript prints facts, one to a line. Red Hat's program counts a link that was moved to another choice as pinned.
// Neither program replaces a file with a link, or needs a follower whose target is missing.
const lookScript = `name=%s links=%s
current=$(readlink "$links$name")
case $(update-alternatives --display "$name" 2>/dev/null) in "$name - status is manual."*) echo manual;; esac
choice() { [ -e "$1" ] || return; printf 'choice %%s\n' "$1"; [ "$1" = "$current" ] && printf 'path %%s\n' "$1"; }
link() {
	[ -e "$3" ] || return 0
	[ "$(readlink "$links$1")" = "$3" ] || printf 'broken %%s\n' "$links$1"
	[ "$1" != "$name" ] && [ -e "$2" ] && [ ! -L "$2" ] || [ "$(readlink "$2")" = "$links$1" ] || printf 'broken %%s\n' "$2"
}
`

func observeAlternative(ctx context.Context, job jobs.Job, spec kinds.Alternative) (state kinds.AlternativeState, err error) {
	text, err := jobs.Must(ctx, job.Query, "read its registration",
		jobs.Script("for dir in "+alternativeDatabases+`; do file=$dir/%s; [ ! -f "$file" ] || { cat "$file"; break; }; done`, spec.Key()))
	if err != nil || text == "" {
		return state, err
	}
	group, ok := parseLinkGroup(spec.Key(), text)
	if !ok {
		return state, schemas.Failf(schemas.CodeHost, "its registration is damaged; reinstall the packages that provide it")
	}
	script := jobs.Script(lookScript, spec.Key(), alternativeLinks)
	for _, targets := range group.choices {
		script += jobs.Script("if choice %s; then\n", targets[0])
		for i, target := range targets {
			script += jobs.Script("link %s %s %s\n", group.names[i], group.links[i], target)
		}
		script += "fi\n"
	}
	facts, err := jobs.Must(ctx, job.Query, "read its links", script)
	for line := range strings.SplitSeq(facts, "\n") {
		switch fact, value, _ := strings.Cut(line, " "); fact {
		case "manual":
			group.manual = true
		case "choice":
			state.Choices = append(state.Choices, value)
		case "path":
			state.Path = value
		case "broken":
			state.Broken = append(state.Broken, value)
		}
	}
	state.Exists, state.Link, state.Auto = len(state.Choices) > 0, group.links[0], !group.manual || state.Path == ""
	return state, err
}

// lockedScript runs the script in $change under the lock of dpkg or rpm. Those are fcntl locks, which no shell can take.
// A struct flock that is zero past its type covers the whole file.
const lockedScript = `name=%s change=%s
python=$(command -v python3 || command -v /usr/libexec/platform-python)
if [ -f "/var/lib/dpkg/alternatives/$name" ] && command -v perl >/dev/null; then
	perl -MFcntl -e 'for ("lock-frontend", "lock") {
		open(my $file, ">>", "/var/lib/dpkg/$_") or die "/var/lib/dpkg/$_: $!\n"; push @held, $file;
		fcntl($file, F_SETLK, my $range = pack("s x62", F_WRLCK)) or exit 75;
	} exit(system(@ARGV) ? 1 : 0)' sh -c "$change"
elif [ -n "$python" ] && lock=$(rpm --eval '%%{_rpmlock_path}' 2>/dev/null) && [ -f "$lock" ]; then
	"$python" -Ic 'import fcntl, subprocess, sys
held = open(sys.argv[1], "a")
try: fcntl.lockf(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
except (BlockingIOError, PermissionError): sys.exit(75)
sys.exit(subprocess.call(sys.argv[2:]))' "$lock" sh -c "$change"
else
	sh -c "$change"
fi`

func convergeAlternative(ctx context.Context, job jobs.Job, spec kinds.Alternative, found kinds.AlternativeState) error {
	if !found.Exists {
		return unregistered(ctx, job)
	}
	choice := spec.Choice(found)
	change := jobs.Script(`[ -L %[1]s ] || [ ! -e %[1]s ] || { echo 'not a link' >&2; exit 1; }
update-alternatives --set %[2]s %[3]s`, found.Link, spec.Key(), choice)
	if spec.WantsAuto(found) {
		choice, change = found.Choices[0], jobs.Script("update-alternatives --auto %s", spec.Key())
	} else if choice == "" {
		return schemas.Failf(schemas.CodeNotFound, "%s is not registered for it; install its package, or choose one of: %s", spec.Path, strings.Join(found.Choices, ", "))
	}
	if err := jobs.RequireRoot(ctx, job, "select an alternative"); err != nil {
		return err
	}
	// Red Hat's program does nothing without this link.
	change = jobs.Script("[ -L %[1]s ] || ln -s %[2]s %[1]s || exit\n", alternativeLinks+spec.Key(), choice) + change
	var output jobs.Output
	waited := false
	err := jobs.Poll(ctx, time.Second, func() (done bool, err error) {
		output, err = job.Change(ctx, jobs.Script(lockedScript, spec.Key(), change))
		waited = waited || output.ExitCode == exitBusy
		return output.ExitCode != exitBusy, err
	})
	if errors.Is(err, context.DeadlineExceeded) && waited {
		return schemas.AsFailure(err).WithDetail("It had to wait for another process that held the lock of the package manager.")
	} else if err != nil {
		return err
	}
	return output.Err("select it", jobs.Because("^not a link", schemas.CodeHost, found.Link+" is not a symbolic link; move it away"))
}

func unregistered(ctx context.Context, host jobs.Host) error {
	output, err := host.Query(ctx, "command -v update-alternatives >/dev/null || exit\nfor dir in "+alternativeDatabases+`; do ls "$dir" 2>/dev/null; done; :`)
	if err != nil {
		return err
	}
	if output.ExitCode != 0 {
		return schemas.Failf(schemas.CodeUnsupported, "the host has no update-alternatives; use system_link there")
	}
	return schemas.Failf(schemas.CodeNotFound, "no installed program is registered under this name; install a package that provides it, or choose one of: %s",
		strings.Join(strings.Fields(string(output.Stdout)), ", "))
}
