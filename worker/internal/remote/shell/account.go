// Package shell runs scripts in the sessions of a host, as the login user or as root.
//
// A session's command line is constant. Scripts, their environment and
// passwords travel on its input, and each is sent only once a marker has shown
// who is reading: shells read ahead, and would execute what was meant for another.
package shell

import (
	"bufio"
	"bytes"
	"context"
	"strings"
	"sync/atomic"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/remote/session"
)

// Account runs scripts with one set of rights on one connection.
type Account struct {
	pool      *session.Pool
	residents *session.Kind[*Conn]
	rights    Rights
	library   string

	// passwordAttempt is held while a password that has never worked is tried, so that a wrong one is tried once.
	passwordAttempt    chan struct{}
	accepted, rejected atomic.Bool
	// needsTerminal says that sudo has refused to run without one.
	needsTerminal atomic.Bool
	selinux       atomic.Bool
	// swept says that old journals have been looked for.
	swept atomic.Bool
}

// NewAccount acts with some rights. Its resident shells start by running library.
func NewAccount(pool *session.Pool, rights Rights, library string) *Account {
	a := &Account{pool: pool, rights: rights, library: library, passwordAttempt: make(chan struct{}, 1)}
	a.residents = &session.Kind[*Conn]{Use: session.Exclusive, Prepare: a.startResident}
	return a
}

// Rejected reports whether sudo has refused the password, which this Account will not try again.
func (a *Account) Rejected() bool { return a.rejected.Load() }

// HasSELinux reports whether the host's kernel has it on. Each session tells as it starts, so this is false until one has.
func (a *Account) HasSELinux() bool { return a.selinux.Load() }

// Conn is a session whose program has started, with all earlier output skipped.
type Conn struct {
	session.Session
	Stdout, Errors *bufio.Reader
}

// Start makes s run program, a script that holds no secret, with the account's rights.
func (a *Account) Start(ctx context.Context, s session.Session, program string) (*Conn, error) {
	return a.startAs(ctx, s, "", program)
}

// What a starting session reports on its standard error.
const (
	stepShell      = "shell"      // /bin/sh runs
	stepNoSudo     = "nosudo"     // neither sudo nor doas is installed, or not the one that was asked for
	stepNoTerminal = "noterminal" // the program that makes one is not installed
	stepPassword   = "password"   // sudo or doas waits for the password
	stepRefused    = "refused"    // doas has ended without asking for it
	stepRoot       = "root"       // it has root's rights
	stepNotRoot    = "notroot"    // it needs them to change user
	stepSELinux    = "selinux"    // the kernel has that on
	stepReady      = "ready"      // the program runs
)

func (a *Account) startAs(ctx context.Context, s session.Session, user, program string) (*Conn, error) {
	if a.rights.Password != "" && !a.accepted.Load() {
		select {
		case a.passwordAttempt <- struct{}{}:
			defer func() { <-a.passwordAttempt }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if a.rejected.Load() {
		return nil, errWrongPassword
	}
	conn := &Conn{Session: s, Stdout: bufio.NewReader(s), Errors: bufio.NewReader(s.Stderr())}
	return conn, wait.Call(ctx, func() error { return a.handshake(conn, user, program) })
}

func (a *Account) handshake(conn *Conn, user, program string) error {
	mark, onTerminal := newMarker(), a.needsTerminal.Load()
	if err := conn.Start(); err != nil {
		return err
	}
	// If the session has ended already, what it printed tells why.
	_, _ = conn.Write([]byte(a.bootstrap(mark, user, program, onTerminal)))
	stdoutReady := make(chan error, 1)
	go func() {
		_, err := mark.scan(conn.Stdout, func([]byte) {})
		stdoutReady <- err
	}()

	for last := ""; ; {
		printed := capture{limit: 4 << 10}
		said, err := mark.scan(conn.Errors, printed.write)
		switch {
		case err != nil:
			conn.Close()
			<-conn.Done()
			if conn.ConnLost() {
				return session.ErrLost
			}
			if !onTerminal && bytes.Contains(printed.kept, []byte(wantsTerminal)) {
				a.needsTerminal.Store(true)
				return session.ErrWithdrawn // The pool then tries again.
			}
			return a.explain(last, user, strings.TrimSpace(string(printed.kept)))
		case said == stepRefused:
			return a.explain(said, user, strings.TrimSpace(string(printed.kept)))
		case said == stepSELinux:
			a.selinux.Store(true)
		case said == stepPassword && last == stepPassword:
			a.rejected.Store(true)
			return errWrongPassword
		case said == stepPassword && strings.ContainsAny(a.rights.Password, "\r\n"):
			return schemas.Failf(schemas.CodeSudo, "sudo_password holds a line break, which sudo cannot read; remove it, such as with chomp()")
		case said == stepPassword:
			_, _ = conn.Write([]byte(a.rights.Password + "\n"))
		case said == stepRoot:
			a.accepted.Store(true)
		case said == stepReady:
			if <-stdoutReady != nil {
				return session.ErrLost
			}
			return nil
		}
		last = said
	}
}

// bootstrap is the script that takes a fresh /bin/sh to program. It is one
// command that never returns, so the shell reads nothing after it.
func (a *Account) bootstrap(mark marker, user, program string, onTerminal bool) string {
	say := mark.say
	script := mark.print("''") + "; [ ! -e /sys/fs/selinux/enforce ] || " + say(stepSELinux) + say(stepReady) + program
	if user != "" {
		script = jobs.Script("user=%s program=%s; ", user, script) +
			`if [ "$(id -un 2>/dev/null)" = "$user" ]; then eval "$program"; exit; fi; ` +
			`if [ "$(id -u)" != 0 ]; then ` + say(stepNotRoot) + `exit; fi; ` + say(stepRoot) + changeUser
	}
	if a.rights.Sudo {
		script = a.rights.escalate(mark, say(stepRoot)+script, onTerminal)
	}
	return "{ " + say(stepShell) + script + "; exit; }\n"
}

// changeUser has root run $program as $user, whatever that account's login shell.
const changeUser = `if command -v runuser >/dev/null; then exec runuser -u "$user" -- /bin/sh -c "$program"; ` +
	`elif command -v sudo >/dev/null; then exec sudo -n -H -u "$user" -- /bin/sh -c "$program"; ` +
	`elif [ -d /proc/sys ]; then exec su -s /bin/sh -c "$program" "$user"; ` +
	`else echo 'the su of this system cannot choose a shell; install sudo' >&2; fi`
