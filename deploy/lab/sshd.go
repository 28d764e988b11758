package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// rootlessScript runs the sshd at $1. Started by root, sshd insists on /run/sshd; root's hosts
// have a mount namespace in which to make it, and a /var/lib of their own for the provider's record.
const rootlessScript = `
if [ "$(id -u)" = 0 ]; then
	mkdir -p lib/empty
	mount --bind lib /var/lib || exit
	[ -d /run/sshd ] || { mount -t tmpfs tmpfs /run; mkdir -m 755 /run/sshd; }
fi
"$1" -D -f "$PWD/sshd_config" -E "$PWD/sshd.log" &
echo ready
read -r _ || kill $!
`

// sshdFile locates one of sshd's files, which a Rootless host keeps in one folder.
func (h *Host) sshdFile(path string) string {
	if h.options.Flavor == Rootless {
		return filepath.Join(h.machineDir(), filepath.Base(path))
	}
	return path
}

func (h *Host) pidFile() string { return h.sshdFile("/run/sshd.pid") }

func (h *Host) listenAddress() string {
	if h.options.Flavor == VM {
		return guestEndpoint
	}
	return h.Endpoint()
}

func (h *Host) sshdConfig() string {
	// The first value of a setting wins, and a Match block runs to the end of the file.
	extra := h.options.SSHDConfig
	match := slices.IndexFunc(extra, func(line string) bool { return strings.HasPrefix(line, "Match ") })
	if match < 0 {
		match = len(extra)
	}
	lines := []string{
		"ListenAddress " + h.listenAddress(),
		"HostKey " + strconv.Quote(h.sshdFile("/etc/ssh/host_key")),
		"PidFile " + strconv.Quote(h.pidFile()),
		"KbdInteractiveAuthentication no",
		"PrintMotd no",
	}
	lines = append(lines, h.system().sshdConfig...)
	if h.options.MaxSessions != 0 {
		lines = append(lines, fmt.Sprint("MaxSessions ", h.options.MaxSessions))
	}
	if h.options.Flavor == Rootless {
		lines = append(lines,
			"AuthorizedKeysFile "+strconv.Quote(h.sshdFile("authorized_keys")),
			"SetEnv "+strconv.Quote("HOME="+h.sshdFile("home")),
			"AllowUsers "+h.User, "PasswordAuthentication no", "PermitUserRC no", "StrictModes no")
	} else {
		lines = append(lines, "UsePAM yes")
	}
	switch {
	case h.options.SFTP == SFTPNone:
	case h.options.SFTP == SFTPInternal, h.options.Flavor == Rootless:
		lines = append(lines, "Subsystem sftp internal-sftp")
	default:
		lines = append(lines, "Subsystem sftp /usr/lib/openssh/sftp-server")
	}
	return strings.Join(slices.Concat(extra[:match], lines, extra[match:]), "\n") + "\n"
}

// StartSSHD starts the SSH server, unless it runs, and waits until it listens.
func (h *Host) StartSSHD() error {
	if h.listenerPID() != 0 {
		return nil
	}
	err := h.launchSSHD()
	if err == nil && !h.system().systemd {
		// The pid file is written once the server listens. A probe would show in its log.
		err = await(context.Background(), func() bool { return h.listenerPID() != 0 })
	}
	if err != nil {
		return fmt.Errorf("starting sshd on %s: %w\n%s", h.Endpoint(), err, h.SSHDLog())
	}
	return nil
}

func (h *Host) launchSSHD() (err error) {
	switch h.options.Flavor {
	case Debian, OpenRC:
		_, err = h.Run("/usr/sbin/sshd -E /var/log/sshd.log")
	case BusyBox:
		_, err = h.Run("dropbear -E -r /etc/ssh/host_key -P /run/sshd.pid -p " + h.Endpoint() + " >>/var/log/sshd.log 2>&1")
	case Rootless:
		err = h.launchRootless()
	default:
		_, err = h.Run(fmt.Sprintf("systemctl reset-failed; systemctl enable --no-reload %[1]s && systemctl start %[1]s", h.sshdUnit()))
	}
	return err
}

func (h *Host) sshdUnit() string {
	if h.options.Flavor == Current {
		return "ssh.socket"
	}
	return "ssh.service"
}

func (h *Host) launchRootless() error {
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		if sshd, err = exec.LookPath("/usr/sbin/sshd"); err != nil {
			return errors.New("sshd is not installed; install the OpenSSH server")
		}
	}
	h.life, err = startTether(h.machineDir(), os.Geteuid() == 0, rootlessScript, sshd)
	return err
}

// StopSSHD stops the SSH server and breaks its connections. The host then refuses new ones.
func (h *Host) StopSSHD() error {
	servers := h.sshdProcesses()
	switch {
	case h.options.Flavor == VM:
		return errNoProcesses
	case h.system().systemd:
		if _, err := h.Run("systemctl stop ssh.service " + h.sshdUnit()); err != nil {
			return err
		}
	case h.options.Flavor == Rootless:
		h.endLife()
	}
	if err := killAll(servers); err != nil {
		return err
	}
	if err := h.inside(func() error { return os.Remove(h.pidFile()) }); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// DropConnections breaks every SSH connection. The server keeps listening, and the commands that
// the connections started keep running.
func (h *Host) DropConnections() error {
	if h.options.Flavor == VM {
		return errNoProcesses
	}
	listener := h.listenerPID()
	return killAll(slices.DeleteFunc(h.sshdProcesses(), func(p Process) bool { return p.innerPID == listener }))
}

// SSHDLog returns all that the SSH server has logged on this machine.
func (h *Host) SSHDLog() string {
	if h.options.Flavor == VM { // The policy lets it write no file of its choice.
		log, _ := h.Run("journalctl --unit=ssh --output=cat")
		return log
	}
	log, _ := h.ReadFile(h.sshdFile("/var/log/sshd.log")) // absent until the first start
	return string(log)
}

// listenerPID returns the server's id inside the host, or 0 if it is stopped.
func (h *Host) listenerPID() int {
	text, _ := h.ReadFile(h.pidFile())
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

func (h *Host) sshdProcesses() []Process {
	if h.life == nil {
		return nil
	}
	return slices.DeleteFunc(Descendants(h.life.pid()), func(p Process) bool {
		return !strings.HasPrefix(p.Name, "sshd") && p.Name != "dropbear"
	})
}

func killAll(processes []Process) error {
	for _, p := range processes {
		p.kill()
	}
	return await(context.Background(), func() bool { return !slices.ContainsFunc(processes, Process.alive) })
}
