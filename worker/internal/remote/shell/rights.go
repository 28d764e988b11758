package shell

import (
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/shellwords"
)

// Rights are the login user's or, with Sudo, root's.
type Rights struct {
	Sudo     bool
	Method   schemas.SudoMethod
	Password string
}

// escalate is a script that runs another as root, and never returns.
func (r Rights) escalate(mark marker, script string, onTerminal bool) string {
	steps := jobs.Script("as_root=%s; ", script) + `if [ "$(id -u)" = 0 ]; then eval "$as_root"; exit; fi; `
	// sudo keeps root from inheriting a umask of 002, as Debian and Ubuntu give to logins. doas and early releases of sudo-rs do not.
	steps += "umask go-w; "
	if r.Method != schemas.Doas {
		steps += "if command -v sudo >/dev/null; then " + r.throughSudo(mark, onTerminal) + "; exit; fi; "
	}
	if r.Method != schemas.Sudo {
		steps += "if command -v doas >/dev/null; then " + r.throughDoas(mark) + "; exit; fi; "
	}
	return steps + mark.say(stepNoSudo) + "exit"
}

func (r Rights) throughSudo(mark marker, onTerminal bool) string {
	sudo := "sudo -H -n --"
	if r.Password != "" {
		sudo = "sudo -H -S -p " + shellwords.Quote(string(mark)+stepPassword+"\n") + " --"
	}
	if !onTerminal {
		return "exec " + sudo + ` /bin/sh -c "$as_root"`
	}
	// An old script ends with its input. A new terminal's master is one that stays silent.
	return defineTerminal(mark, sudo) + "terminal 0<>/dev/ptmx >/dev/null"
}

// throughDoas types the password on a terminal, since doas reads it nowhere else. What comes before the prompt would be discarded.
func (r Rights) throughDoas(mark marker) string {
	const direct = `exec doas -n -- /bin/sh -c "$as_root"`
	if r.Password == "" {
		return direct
	}
	return "if doas -n -- /bin/sh -c : 2>/dev/null </dev/null; then " + direct + "; fi; " + defineTerminal(mark, "doas --") +
		`{ IFS= read -r typed; printf '%s\n' "$typed"; } | terminal | ` +
		`if [ "$(dd bs=1 count=1 2>/dev/null; echo .)" = . ]; then ` + mark.say(stepRefused) + "else " + mark.say(stepPassword) + "cat >/dev/null; fi"
}

// leaveTerminal runs $1 without the terminal, on which a command could wait for an answer, or be hung up on.
const leaveTerminal = `command -v setsid >/dev/null || eval "$1"; setsid /bin/sh -c "$1"; exit`

// defineTerminal defines a function that runs $as_root through a program that gets a terminal. The function's input and
// output are that terminal's. The session's own streams pass it by, so they stay apart and carry any bytes.
// A terminal of sshd's would do neither.
func defineTerminal(mark marker, program string) string {
	command := "exec " + program + " /bin/sh -c " + shellwords.Quote(leaveTerminal) + ` sh "$as_root" <&3 >&4 2>&5 3<&- 4>&- 5>&-`
	return "command -v script >/dev/null || { " + mark.say(stepNoTerminal) + "exit; }; export as_root; exec 3<&0 4>&1 5>&2; " +
		jobs.Script(`terminal() { if [ -d /proc/sys ]; then SHELL=/bin/sh script -q -c %[1]s /dev/null; else script -q /dev/null /bin/sh -c %[1]s; fi; }; `, command)
}
