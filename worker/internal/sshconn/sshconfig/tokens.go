package sshconfig

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Local describes the account and machine that connections start from.
type Local struct {
	User     string
	Home     string
	HostName string
}

// CurrentLocal describes this process. $HOME wins over the account's home.
func CurrentLocal() Local {
	local := Local{User: os.Getenv("USER"), Home: os.Getenv("HOME")}
	if account, err := user.Current(); err == nil {
		local.User, local.Home = account.Username, cmp.Or(local.Home, account.HomeDir)
	}
	local.Home = cmp.Or(local.Home, "/")
	local.HostName, _ = os.Hostname() // only tokens need it
	return local
}

// ExpandHome replaces a leading ~ or ~user.
func (l Local) ExpandHome(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	if first == "~" {
		return filepath.Join(l.Home, rest)
	}
	if name, ok := strings.CutPrefix(first, "~"); ok {
		if account, err := user.Lookup(name); err == nil {
			return filepath.Join(account.HomeDir, rest)
		}
	}
	return path
}

// Shell prepares a command of the configuration.
func Shell(ctx context.Context, command string) *exec.Cmd {
	return program(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", command)
}

// program gets a session of its own, so it cannot prompt on the user's terminal, and its children end with it when ctx does.
func program(ctx context.Context, name string, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, arguments...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}

// tokens maps the letter after a % to its value.
type tokens map[byte]string

func (l Local) tokens(alias string, host Host) tokens {
	port := strconv.Itoa(host.Port)
	short, _, _ := strings.Cut(l.HostName, ".")
	return tokens{
		'C': fmt.Sprintf("%x", sha1.Sum([]byte(l.HostName+host.Name+port+host.User))),
		'd': l.Home, 'i': strconv.Itoa(os.Getuid()), 'u': l.User, 'l': l.HostName, 'L': short,
		'h': host.Name, 'n': alias, 'k': cmp.Or(host.KeyAlias, alias), 'p': port, 'r': host.User,
	}
}

var (
	reference = regexp.MustCompile(`%.?|\$\{[^}]*\}`)
	shellSafe = regexp.MustCompile(`^[\pL\pN_:][\pL\pN_.:@%+-]*$`)
)

// expand replaces % tokens and, if asked to, ${VARIABLES}.
func expand(text string, values tokens, variables bool) (string, error) {
	var err error
	expanded := reference.ReplaceAllStringFunc(text, func(found string) string {
		var value string
		var known bool
		switch {
		case found == "%%":
			return "%"
		case found[0] == '$' && !variables:
			return found
		case found[0] == '$':
			value, known = os.LookupEnv(found[2 : len(found)-1])
		case len(found) == 2:
			value, known = values[found[1]]
		}
		if !known {
			err = fmt.Errorf("%q has no value here", found)
		}
		return value
	})
	return expanded, err
}

// expandCommand refuses names that a shell would read as more than text. Quoting them would not
// do, since the token may already stand inside quotes.
func expandCommand(command string, values tokens) (string, error) {
	for _, found := range reference.FindAllString(command, -1) {
		if len(found) == 2 && strings.ContainsAny(found, "hnkr") && !shellSafe.MatchString(values[found[1]]) {
			return "", fmt.Errorf("%s would be %q, which a shell does not read as plain text", found, values[found[1]])
		}
	}
	return expand(command, values, false)
}
