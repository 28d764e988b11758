// Package debconf answers the questions that Debian's packages ask.
package debconf

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Answer runs a kinds.Debconf.
var Answer = jobs.Convergent(observe, converge)

var (
	//go:embed observe.sh
	observeScript string
	//go:embed write.pl
	writeProgram string
)

// lockPause is the time between attempts at debconf's lock.
const lockPause = time.Second

func observe(ctx context.Context, job jobs.Job, spec kinds.Debconf) (kinds.DebconfState, error) {
	output, err := job.Gather(ctx, observeScript, spec.Key())
	if err = cmp.Or(err, output.ErrOnly().Err("read debconf's database")); err != nil {
		return kinds.DebconfState{}, err
	}
	state := parseState(string(output.Stdout), string(spec.Package))
	if !state.Exists && state.Type == string(kinds.DebconfPassword) { // To others it only seems to be missing.
		err = jobs.RequireRoot(ctx, job, "read debconf's passwords")
	}
	return state, err
}

// parseState keeps only a digest of a password.
func parseState(printed, owner string) (state kinds.DebconfState) {
	fields := map[string]string{}
	for line := range strings.SplitSeq(printed, "\n") {
		key, value, _ := strings.Cut(line, ":")
		fields[key] = strings.ReplaceAll(strings.TrimPrefix(value, " "), `\n`, "\n")
	}
	has := func(key string) bool { _, is := fields[key]; return is }
	state.Installed, state.Type, state.Default = has("installed"), fields["templates Type"], fields["templates Default"]
	state.Private = !has("config Name") && has("passwords Name")
	state.Exists = has("config Name") || state.Private
	file := "config"
	if state.Private {
		file = "passwords"
	}
	state.Answer.Seen = slices.Contains(strings.Split(fields[file+" Flags"], ", "), "seen")
	state.Answer.Owned = slices.ContainsFunc(strings.Split(fields[file+" Owners"], ", "), func(one string) bool {
		return one == owner || strings.HasPrefix(one, owner+":")
	})
	switch value, answered := fields[file+" Value"]; {
	case state.Private && value != "":
		state.PasswordDigest = schemas.Digest([]byte(value))
	case !state.Private && answered:
		state.Answer.Value = &value
	}
	return state
}

// changes are those that the jobs of a batch make in one run of debconf, as write.pl reads them.
type changes string

func converge(ctx context.Context, job jobs.Job, spec kinds.Debconf, found kinds.DebconfState) error {
	if err := jobs.RequireRoot(ctx, job, "change debconf's database"); err != nil {
		return err
	}
	if spec.Type == kinds.DebconfPassword && found.Exists && !found.Private {
		return schemas.Failf(schemas.CodeRejected,
			"the host has this question as a %s, whose answer every account can read; "+
				"if that will do, set type = %[1]q and value, and if a resource added the question, destroy that first", found.Type)
	}
	all, _ := jobs.Drafted[changes](job)
	all += changeFor(spec, found)
	return job.Save(ctx, jobs.Draft{Value: all, Write: all.write})
}

func changeFor(spec kinds.Debconf, found kinds.DebconfState) changes {
	var words []string
	add := func(key, value string) { words = append(words, fmt.Sprintf("%x %x", key, value)) }
	add("package", string(spec.Package))
	add("question", string(spec.Question))
	add("type", string(spec.Type))
	value, seen := spec.Wanted(), true
	switch {
	case spec.Restore != nil:
		if value, seen = spec.Restore.Value, spec.Restore.Seen; value == nil {
			add("reset", "yes")
		}
	case found.Exists && !spec.Differs(found):
		value = nil
	}
	if value != nil {
		add("value", *value)
	}
	add("seen", strconv.FormatBool(seen))
	if spec.Disowns(found) {
		add("disown", "yes")
	} else if spec.Restore == nil && !found.Answer.Owned {
		add("own", "yes")
	}
	return changes(strings.Join(words, " ") + "\n")
}

// writeScript has printf, which is no program, hand over the answers. debconf gives its files their modes, but for the umask.
const writeScript = `[ -f /usr/share/perl5/Debconf/Db.pm ] || { echo 'no debconf' >&2; exit 1; }
umask 022
printf %%s %s | perl -e %s`

func (c changes) write(ctx context.Context, host jobs.Host) error {
	var output jobs.Output
	waited := false
	err := jobs.Poll(ctx, lockPause, func() (done bool, err error) {
		output, err = host.Change(ctx, jobs.Script(writeScript, string(c), writeProgram))
		busy := output.ExitCode != 0 && strings.Contains(string(output.Stderr), "is locked by another process")
		waited = waited || busy
		return !busy, err
	})
	if errors.Is(err, context.DeadlineExceeded) && waited {
		return schemas.AsFailure(err).WithDetail("It had to wait for another process that held the lock of debconf.")
	}
	return cmp.Or(err, output.Err("change debconf's database",
		jobs.Because("^no debconf", schemas.CodeUnsupported, "the host has no debconf, which only Debian and its relatives use; leave it out with when")))
}
