package shell

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote/session"
)

// GracePeriod is how long a short task is awaited after its context has ended,
// so that it is not still at work when its caller cleans up.
const GracePeriod = time.Second

// maxReply has room for the largest edited file and a description of it.
const maxReply = schemas.MaxEditedFile + 2*schemas.MaxPath

// residentProgram is a shell that reads scripts. The cat in front of it notices
// the end of the input even while a script hangs, and then ends the group.
const residentProgram = `export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin:/usr/bin:/bin"; cd /; ` +
	`if command -v setsid >/dev/null; then apart=setsid; else apart=; set -m; fi 2>/dev/null; ` +
	`$apart /bin/sh -c '{ cat; exec >&-; sleep 2; kill -9 -$$; } | { /bin/sh; kill -9 -$$; }'; exit`

func (a *Account) startResident(ctx context.Context, s session.Session) (*Conn, error) {
	conn, err := a.Start(ctx, s, residentProgram)
	if err != nil {
		return nil, err
	}
	return conn, session.Send(ctx, conn, []byte("{\n"+a.library+"\n} </dev/null >/dev/null 2>&1\n"))
}

// Do runs one short script in a resident shell, provided that guard holds.
func (a *Account) Do(ctx context.Context, script string, guard Guard) (jobs.Output, error) {
	if err := checkText(script, guard.Held); err != nil {
		return jobs.Output{}, err
	}
	lost := rand.Text()
	outputs, err := a.inResident(ctx, func(conn *Conn) (_ []reply, err error) {
		if guard, err = conn.confirm(ctx, guard); err != nil {
			return nil, err
		}
		if guard.Held != "" {
			script = "{ " + guard.Held + "; } || { printf " + lost + "; exit; }\n" + script
		}
		return conn.exchange(ctx, script)
	})
	if err != nil {
		return jobs.Output{}, err
	}
	if string(outputs[0].Stdout) == lost {
		return jobs.Output{}, ErrLockLost
	}
	return outputs[0], nil
}

// Exchange runs short scripts one after another in a resident shell, in one round trip.
// Each has a subshell of its own, and runs whatever became of those before it.
func (a *Account) Exchange(ctx context.Context, scripts ...string) ([]jobs.Output, error) {
	if err := checkText(scripts...); err != nil {
		return nil, err
	}
	return a.inResident(ctx, func(conn *Conn) ([]reply, error) { return conn.exchange(ctx, scripts...) })
}

func (a *Account) inResident(ctx context.Context, task func(*Conn) ([]reply, error)) ([]jobs.Output, error) {
	conn, release, err := session.Take(ctx, a.pool, a.residents)
	if err != nil {
		return nil, err
	}
	replies, err := task(conn)
	release(err == nil)
	if err != nil {
		return nil, err
	}
	outputs := make([]jobs.Output, len(replies))
	for i, reply := range replies {
		outputs[i] = reply.Output
		if reply.Truncated {
			return nil, schemas.Failf(schemas.CodeTooLarge, "the host's answer is past the limit of 64 MiB")
		}
	}
	return outputs, nil
}

func (c *Conn) exchange(ctx context.Context, scripts ...string) (replies []reply, err error) {
	// A new marker each time, since scripts print files that others wrote.
	mark := newMarker()
	request := []byte("{\n")
	for _, script := range scripts {
		request = append(request, jobs.Script("(eval %s) </dev/null; ", script)+mark.printBoth("$?")+"\n"...)
	}
	request = append(request, "}\n"...)

	extended, cancel := WithGrace(ctx, GracePeriod)
	defer cancel()
	if err = session.Send(extended, c, request); err == nil {
		replies, err = c.listen(mark, len(scripts), maxReply, nil).await(extended)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return replies, nil
}

// CleanUp runs a task that tidies up, and waits only so long for it. Closing the machine ends the task.
func CleanUp(timeout time.Duration, task func(context.Context)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		task(context.Background())
	}()
	select {
	case <-done:
	case <-time.After(timeout):
	}
}

// WithGrace returns a context that ends some time after ctx does.
func WithGrace(ctx context.Context, extra time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(extra, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

func checkText(texts ...string) error {
	for _, text := range texts {
		if strings.Contains(text, "\x00") {
			return schemas.Failf(schemas.CodeInvalid, "a command cannot hold a NUL byte; pass binary data on stdin")
		}
	}
	return nil
}

// Printf is a script that prints data, which may be any bytes, with the shell's builtin alone.
func Printf(data []byte) string {
	// Short enough to be an argument where printf is a program.
	const piece = 16 << 10

	script := []byte("printf '")
	for i, b := range data {
		if i > 0 && i%piece == 0 {
			script = append(script, "' &&\nprintf '"...)
		}
		// Shells give meanings of their own to some control and high bytes, and a first - would be an option.
		if b < ' ' && b != '\n' || b > '~' || b == '\'' || b == '\\' || b == '%' || b == '-' && i%piece == 0 {
			script = append(script, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
		} else {
			script = append(script, b)
		}
	}
	return string(script) + "'"
}

// A reply is a script's output, and the words after its marker: its exit code, as a rule.
type reply struct {
	jobs.Output
	words string
}

func newReply(stdout, stderr *capture, words string) reply {
	code, _ := strconv.Atoi(words)
	return reply{words: words, Output: jobs.Output{
		Stdout: stdout.kept, Stderr: stderr.kept, ExitCode: code, Truncated: stdout.dropped || stderr.dropped,
	}}
}
