package shell

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/shellwords"
	"terraform.local/tfsystem/worker/internal/remote/session"
)

var (
	//go:embed journal.sh
	journalScript string
	//go:embed attach.sh
	attachScript string
)

const journalPrefix = "tfsystem-journal-"

var journalPath = regexp.MustCompile(`^/(?:[^\x00]*/)?` + journalPrefix + `([A-Z2-7]{26,})$`)

// What a journal tells in place of an exit code.
var (
	ErrStopped        error = schemas.Failf(schemas.CodeTimeout, "an earlier worker stopped the command, at a timeout or a cancellation; apply again")
	ErrStartPrevented error = schemas.Failf(schemas.CodeCanceled, "not started, since an earlier worker gave the job up; apply again")
	ErrNoOutcome      error = schemas.Failf(schemas.CodeUnknown,
		"the host has no record of how the command ended, as after a reboot; it is not run twice, so check the host before you apply again")
)

// A Journal is a directory on the host in which a command starts at most once, and leaves its outcome for whoever asks.
type Journal struct {
	account *Account
	path    string
	// mark ends the recorded output. Every worker derives the same from the path.
	mark marker
}

// NewJournal makes an empty journal and returns its path. The account's first also clears away old ones.
func (a *Account) NewJournal(ctx context.Context) (string, error) {
	script := jobs.Script("create %s", journalPrefix+rand.Text())
	if !a.swept.Swap(true) {
		script = "(sweep); " + script
	}
	outputs, err := a.Exchange(ctx, journalScript+script)
	if err != nil {
		return "", err
	}
	return string(outputs[0].Stdout), outputs[0].Err("make the command's journal in /var/tmp, /tmp or the home directory")
}

// Journal returns the one at a path from NewJournal.
func (a *Account) Journal(path string) (Journal, error) {
	name := journalPath.FindStringSubmatch(path)
	if name == nil {
		return Journal{}, schemas.Failf(schemas.CodeUnknown, "%q is no journal, so the command is not started; check whether it has run", path)
	}
	return Journal{account: a, path: path, mark: marker(string(markerStart) + name[1])}, nil
}

func (j Journal) call(ctx context.Context, function string, arguments ...string) (succeeded bool, err error) {
	outputs, err := j.account.Exchange(ctx, journalScript+function+" "+shellwords.Join(append([]string{j.path}, arguments...)...))
	return err == nil && outputs[0].ExitCode == 0, err
}

// PreventStart keeps the command from starting, and reports whether it certainly never has.
func (j Journal) PreventStart(ctx context.Context) (unstarted bool, err error) {
	return j.call(ctx, "forgo")
}

// Remove deletes the journal. Its command cannot start after that.
func (j Journal) Remove(ctx context.Context) error {
	_, err := j.call(ctx, "remove")
	return err
}

// Watch is the caller's say in a journal's Run.
type Watch struct {
	// Ready is called when there is a session for the command. Its error ends the Run.
	Ready func() error
	// Stops says whether the command is to be stopped. It is asked at first, and when the context ends.
	Stops func() bool
}

// Run starts the command, unless anyone has started or forgone it, and follows it from its first byte of output.
// If ctx ends or the connection breaks, which is CodeLost, the command runs on.
func (j Journal) Run(ctx context.Context, command jobs.Command, watch Watch) (jobs.Output, error) {
	attached := newMarker()
	request, err := j.request(command, attached)
	if err == nil && command.User != "" {
		// If this is refused, so is the session, which says why.
		_, err = j.call(ctx, "hand_over", command.User)
	}
	if err != nil {
		return jobs.Output{}, err
	}
	conn, release, err := j.account.open(ctx, command.User)
	if err != nil {
		return jobs.Output{}, err
	}
	defer release(false)
	if err := watch.Ready(); err != nil {
		return jobs.Output{}, err
	}
	if err := session.Send(ctx, conn, []byte(request)); err != nil {
		return jobs.Output{}, err
	}
	extended, cancel := WithGrace(ctx, stopTimeout)
	defer cancel()
	// A line that is sent before this could be read ahead with the request.
	if _, err := conn.listen(attached, 1, 0, nil).await(extended); err != nil {
		return jobs.Output{}, err
	}
	interrupt := func() {
		if !watch.Stops() || session.Send(extended, conn, []byte("\n")) != nil {
			cancel()
		}
	}
	if watch.Stops() {
		interrupt()
	} else {
		defer context.AfterFunc(ctx, interrupt)()
	}
	replies, err := conn.listen(j.mark, 1, schemas.MaxOutput, command.Tee).await(extended)
	if err != nil {
		return replies[0].Output, err
	}
	return outcome(replies[0], command)
}

func outcome(r reply, command jobs.Command) (jobs.Output, error) {
	word, cut := strings.CutSuffix(r.words, " cut")
	output := newReply(&capture{kept: r.Stdout}, &capture{kept: r.Stderr, dropped: r.Truncated || cut}, word).Output
	switch {
	case word == "stopped":
		return output, ErrStopped
	case word == "forgone":
		return output, ErrStartPrevented
	case word == statusNoDir:
		return jobs.Output{}, cannotEnter(command.Dir, output)
	case word != fmt.Sprint(output.ExitCode):
		return output, ErrNoOutcome
	}
	return output, nil
}

func (j Journal) request(command jobs.Command, attached marker) (string, error) {
	// The limit is in blocks of 512 bytes. One more than is kept has room for the marker, and shows that there was more.
	supervised, err := supervise(command, Guard{},
		fmt.Sprintf("pass() { trap '' XFSZ; ulimit -f %d; cat; }", schemas.MaxOutput/512+1),
		`note() { set -C; true 2>/dev/null >"$journal/$1"; }`,
		`report() { [ ! -e "$journal/stopped" ] || set -- stopped; note "status.$1"; say "$1"; }`,
		"abandon() { note stopped; stop; }",
	)
	return strings.Join([]string{
		"{",
		attached.printBoth("''"),
		jobs.Script("journal=%s", j.path),
		"say() { " + j.mark.printBoth(`"$1"`) + "; }",
		"supervised() {", supervised, "}",
		journalScript, attachScript,
		"exit", "}\n",
	}, "\n"), err
}
