package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var errClosed = errors.New("lab: the host is closed")

// Command prepares argv to run on the host as user, without SSH. It starts in /, whatever Dir is,
// with an Env of PATH, HOME, USER and LOGNAME. Cancelling ctx kills its process group.
// On a Rootless host it runs as the current user, in Root. On a VM a change of Env has no effect, nor has ctx.
func (h *Host) Command(ctx context.Context, user string, argv ...string) *exec.Cmd {
	var cmd *exec.Cmd
	home := h.Root
	switch h.options.Flavor {
	case Rootless:
		cmd = exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Dir = h.Root
	case VM:
		cmd = h.commandInVM(ctx, user, argv)
	default:
		account, err := h.account(user)
		enter := []string{
			"--target", strconv.Itoa(h.init()), "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--",
			"/usr/lib/lab/setpriv", "--reuid", account.uid, "--regid", account.gid, "--init-groups", "--",
		}
		cmd = exec.CommandContext(ctx, "nsenter", append(enter, argv...)...)
		cmd.Err = errors.Join(cmd.Err, err)
		home = account.home
	}
	cmd.Env = []string{systemPath, "HOME=" + home, "USER=" + user, "LOGNAME=" + user}
	cmd.SysProcAttr = detached(false)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Run runs a script in root's /bin/sh on the host, without SSH, and returns its standard output.
// The error of a script that fails holds its standard error.
func (h *Host) Run(script string) (string, error) {
	var stderr bytes.Buffer
	cmd := h.Command(context.Background(), "root", "/bin/sh", "-c", script)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %s: %w: %s", h.Name, script, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), err
}

// ReadFile reads the file at a path as the host sees it.
func (h *Host) ReadFile(path string) (content []byte, err error) {
	if h.options.Flavor == VM {
		return h.readInVM(path)
	}
	err = h.inside(func() error {
		content, err = os.ReadFile(path)
		return err
	})
	return content, err
}

// WriteFile writes, as root, the file at a path as the host sees it.
func (h *Host) WriteFile(path string, content []byte, mode fs.FileMode) error {
	if h.options.Flavor == VM {
		return h.writeInVM(path, content, mode)
	}
	return h.inside(func() error { return os.WriteFile(path, content, mode) })
}

// Share makes a file or folder of the real machine appear on the host at the same absolute path,
// until Rebuild. Changes to it are real. Missing parents are made, open to all.
func (h *Host) Share(path string) error {
	if h.options.Flavor == Rootless {
		return nil
	}
	return h.ShareAs(path, path)
}

// ShareAs is Share with another path on the host, which must not be Rootless. A VM gets a copy, and only of a file.
func (h *Host) ShareAs(source, path string) error {
	switch h.options.Flavor {
	case Rootless:
		return errors.New("lab: a Rootless host has no mounts of its own")
	case VM:
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		return h.writeInVM(path, content, 0o755)
	}
	return h.bind(source, path)
}

// inside calls f with the host's view of the file system.
func (h *Host) inside(f func() error) error {
	switch {
	case h.options.Flavor == Rootless:
		return f()
	case h.init() == 0:
		return errClosed
	}
	return inMountNamespace(h.init(), f)
}

type account struct{ uid, gid, home string }

func (h *Host) account(user string) (account, error) {
	passwd, err := h.ReadFile("/etc/passwd")
	if err != nil {
		return account{}, err
	}
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[0] == user {
			return account{uid: fields[2], gid: fields[3], home: fields[5]}, nil
		}
	}
	return account{}, fmt.Errorf("lab: %s has no user %q", h.Name, user)
}
