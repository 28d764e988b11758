package shell

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/remote/session"
)

var (
	//go:embed supervise.sh
	superviseScript string
	//go:embed proxy.sh
	proxyScript string
)

// stopTimeout is ample for supervise.sh to end a process group and say so.
const stopTimeout = 6 * time.Second

// What a command's session says in place of an exit code when it has run nothing.
const (
	statusLockLost = "lock"
	statusNoDir    = "dir"
)

// open starts a shell for one long task.
func (a *Account) open(ctx context.Context, user string) (*Conn, func(reusable bool), error) {
	return session.Take(ctx, a.pool, &session.Kind[*Conn]{
		Use: session.Dedicated,
		Prepare: func(ctx context.Context, s session.Session) (*Conn, error) {
			return a.startAs(ctx, s, user, "exec /bin/sh")
		},
	})
}

// Run is jobs.Host's Run.
func (a *Account) Run(ctx context.Context, command jobs.Command, guard Guard) (jobs.Output, error) {
	if command.Brief {
		if output, ran, err := a.runBrief(ctx, command, guard); ran {
			return output, err
		}
	}
	mark := newMarker()
	request, err := runScript(mark, command, guard)
	if err != nil {
		return jobs.Output{}, err
	}
	conn, release, err := a.open(ctx, command.User)
	if err != nil {
		return jobs.Output{}, err
	}
	defer release(false)
	if guard.Confirm != nil {
		if guard, err = conn.confirm(ctx, guard); err == nil {
			request, err = runScript(mark, command, guard)
		}
		if err != nil {
			return jobs.Output{}, err
		}
	}
	// The request is one compound command, so a part of it runs nothing.
	if err := session.Send(ctx, conn, []byte(request)); err != nil {
		return jobs.Output{}, err
	}

	listener := conn.listen(mark, 1, schemas.MaxOutput, command.Tee)
	extended := ctx
	if !command.Finish {
		defer context.AfterFunc(ctx, func() { _ = conn.CloseWrite() })()
		var cancel context.CancelFunc
		extended, cancel = WithGrace(ctx, stopTimeout)
		defer cancel()
	}
	replies, err := listener.await(extended)
	output := replies[0].Output
	switch words := replies[0].words; {
	case ctx.Err() != nil:
		return output, ctx.Err()
	case err != nil || words == "":
		return output, schemas.Failf(schemas.CodeUnknown,
			"the connection broke while the command ran, so its outcome is unknown; check the host before you apply again")
	case words == statusLockLost:
		return jobs.Output{}, ErrLockLost
	case words == statusNoDir:
		return jobs.Output{}, cannotEnter(command.Dir, output)
	}
	return output, nil
}

// runBrief runs a command from a resident shell, but out of its process group, which ends with the connection. That takes setsid.
func (a *Account) runBrief(ctx context.Context, command jobs.Command, guard Guard) (_ jobs.Output, ran bool, _ error) {
	if err := checkText(command.Script); err != nil {
		return jobs.Output{}, true, err
	}
	script := "{\n" + command.Script + "\n} </dev/null"
	if len(command.Stdin) > 0 {
		script = "{ " + Printf(command.Stdin) + "; } | {\n" + command.Script + "\n}"
	}
	lacking := rand.Text()
	output, err := a.Do(ctx, "command -v setsid >/dev/null || { printf "+lacking+"; exit; }\n"+
		"trap '' PIPE; { "+Printf([]byte(script))+"; } | setsid /bin/sh", guard)
	return output, string(output.Stdout) != lacking, err
}

func runScript(mark marker, command jobs.Command, guard Guard) (string, error) {
	abandon := "abandon() { stop; }"
	if command.Finish {
		abandon = "abandon() { kill -KILL $$; }" // Only the session ends, to free its slot.
	}
	script, err := supervise(command, guard, abandon, "pass() { cat; }", "report() { "+mark.printBoth(`"$1"`)+"; }")
	// Dropbear would drop what the relays still hold if the shell ended first.
	return "{\n" + script + "\nread -r _ <&3\nexit\n}\n", err
}

// supervise is a script that runs command under supervise.sh. The hooks define that one's abandon, pass and report.
func supervise(command jobs.Command, guard Guard, hooks ...string) (string, error) {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(command.Env)) {
		if err := field.CheckEnvName(name); err != nil {
			return "", schemas.Failf(schemas.CodeInvalid, "%v", err)
		}
		text.WriteString(jobs.Script("export %s=%s; ", name, command.Env[name]))
	}
	if command.Online {
		text.WriteString(proxyScript)
	}
	text.WriteString(jobs.Script("eval %s", command.Script))
	if err := checkText(text.String(), command.Dir, command.User); err != nil {
		return "", err
	}

	lines := append([]string{
		"script() { " + Printf([]byte(text.String())) + "; }",
		"input() { " + Printf(command.Stdin) + "; }",
		"pulse() { " + cmp.Or(guard.Heartbeat, ":") + "; }",
	}, hooks...)
	if len(command.Stdin) > 0 {
		lines = append(lines, "has_input=1")
	}
	if guard.Held != "" {
		lines = append(lines, "pulsing=1; { "+guard.Held+"; } || { report "+statusLockLost+"; exit; }")
	}
	switch {
	case command.Dir != "":
		// The shell's own complaint does not always give the cause.
		lines = append(lines, jobs.Script("cd %s 2>/dev/null || { LC_ALL=C ls -d %s >/dev/null; report %s; exit; }",
			command.Dir, command.Dir+"/.", statusNoDir))
	case command.User != "":
		lines = append(lines, "cd 2>/dev/null || cd /")
	}
	return strings.Join(append(lines, superviseScript), "\n"), nil
}

func cannotEnter(dir string, output jobs.Output) error {
	if strings.Contains(string(output.Stderr), "No such file") {
		return schemas.Failf(schemas.CodeNotFound, "the working directory %s does not exist; create it first, or correct dir", dir)
	}
	output.ExitCode = 1
	return output.Err("enter the working directory " + dir)
}

// Feed runs script in a session of its own, with all of input as its standard input.
// If input fails, the script sees it end early.
func (a *Account) Feed(ctx context.Context, script string, input io.Reader, guard Guard) (jobs.Output, error) {
	conn, release, err := a.open(ctx, "")
	if err != nil {
		return jobs.Output{}, err
	}
	defer release(false)

	started, ended := newMarker(), newMarker()
	request := "{ export LC_ALL=C; while sleep 2 && kill -0 $$; do " + cmp.Or(guard.Heartbeat, ":") + "; done >/dev/null 2>&1 &\n" +
		started.printBoth("''") + jobs.Script("; (eval %s); ", script) + ended.printBoth("$?") + "; kill $!; exit; }\n"
	if err := session.Send(ctx, conn, []byte(request)); err != nil {
		return jobs.Output{}, err
	}
	if _, err := conn.listen(started, 1, 0, nil).await(ctx); err != nil {
		return jobs.Output{}, err
	}
	listener := conn.listen(ended, 1, schemas.MaxOutput, nil)
	// When the session stops taking input, its reply tells why.
	if err := sendInput(ctx, conn, input, listener.done); err != nil && !errors.Is(err, errInputClosed) {
		return jobs.Output{}, err
	}
	replies, err := listener.await(ctx)
	return replies[0].Output, err
}

var errInputClosed = errors.New("the session takes no more input")

// sendInput sends input and then its end, unless the reply comes first.
func sendInput(ctx context.Context, conn *Conn, input io.Reader, replied <-chan struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		_ = wait.For(ctx, replied)
	}()
	buffer := make([]byte, 256<<10)
	for {
		n, err := input.Read(buffer)
		if err != nil && err != io.EOF {
			return err
		}
		if session.Send(ctx, conn, buffer[:n]) != nil || err == io.EOF && conn.CloseWrite() != nil {
			return errInputClosed
		}
		if err == io.EOF {
			return nil
		}
	}
}
