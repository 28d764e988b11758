// Package lab starts throwaway SSH hosts on this machine, for tests, benchmarks and the demo.
//
// A host has a loopback address of its own and, unless it is Rootless, its own disk, processes
// and name. It ends with Close or with the process that started it. The lab runs on Linux only.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// Password is the SSH and sudo password of the account "careful".
const Password = "correct-horse-battery"

// port needs no privilege, and lies below the range that outgoing connections draw from.
const port = 20022

// SFTP is how a host's OpenSSH serves files.
type SFTP int

const (
	// SFTPExternal runs the sftp-server program.
	SFTPExternal SFTP = iota
	// SFTPInternal uses internal-sftp, though the program is installed.
	SFTPInternal
	// SFTPNone has neither the subsystem nor, unless the host is Rootless, the program.
	SFTPNone
)

// Options describe a host. The zero value is a running Debian host with OpenSSH's defaults.
type Options struct {
	Flavor Flavor
	// MaxSessions limits the sessions of one connection; 0 leaves sshd's default.
	MaxSessions int
	SFTP        SFTP
	// SSHDConfig holds sshd_config lines, which win over the lab's own. Match blocks come last.
	SSHDConfig []string
	// Stopped leaves the host refusing connections until StartSSHD.
	Stopped bool
	// Sysctl lets a rooted host change, until it reboots, the kernel settings that are its own:
	// kernel.domainname, kernel.msgmax, kernel.msgmnb, kernel.sem and kernel.shmmax.
	// Write them with Run or over SSH: WriteFile and Root would reach the real machine's.
	Sysctl bool
	// KeyFile names the client key to accept, such as another host's. By default one is made.
	KeyFile string
}

// Host is a throwaway machine. Rebuild and Close must not run alongside its other methods.
type Host struct {
	// Name is the host's own name for itself.
	Name    string
	Address string
	Port    int
	// User is the account to log in as: deploy, or the current user on a Rootless host.
	User string
	// KeyFile holds the client's private key.
	KeyFile string
	// HostKey is the server's public key, as "ssh-ed25519 AAAA...", or "ssh-rsa AAAA..." on BusyBox.
	HostKey string
	// Root is the host's / as seen from outside, or the folder of a Rootless host. A VM has none.
	// An absolute symlink under it leads to the real machine; ReadFile and WriteFile are safe.
	Root string

	options       Options
	dir           string
	authorizedKey string
	reservation   io.Closer
	// life is the host's init, the parent of a VM's qemu, or on a Rootless host the parent of sshd while that runs.
	life *tether
	// initPID is the process whose namespaces are the host's.
	initPID atomic.Int64
	// proxy is nil unless the host is Hardened.
	proxy io.Closer
}

// Start boots a host. ctx bounds the start, not the host's life.
// The first rooted host on a machine takes a few minutes, to build the image.
func Start(ctx context.Context, options Options) (*Host, error) {
	if options.Flavor != Rootless && os.Geteuid() != 0 {
		return nil, errors.New("lab: only Rootless hosts can start without root")
	}
	if options.Flavor == BusyBox && (options.MaxSessions != 0 || len(options.SSHDConfig) > 0 || options.SFTP == SFTPInternal) {
		return nil, errors.New("lab: a BusyBox host runs Dropbear, which takes no OpenSSH settings")
	}
	if options.Flavor == Rootless && options.Sysctl {
		return nil, errors.New("lab: a Rootless host has no kernel settings of its own")
	}
	h := &Host{Port: port, User: "deploy", options: options}
	if err := h.start(ctx); err != nil {
		return nil, fmt.Errorf("lab: %w", errors.Join(err, h.Close()))
	}
	return h, nil
}

func (h *Host) start(ctx context.Context) (err error) {
	if h.Address, h.reservation, err = ReserveAddress(); err != nil {
		return err
	}
	h.Name = "lab-" + strings.ReplaceAll(strings.TrimPrefix(h.Address, "127."), ".", "-")
	if h.options.Flavor == Rootless {
		current, err := user.Current()
		if err != nil {
			return err
		}
		h.User = current.Username
	}
	if h.dir, err = os.MkdirTemp("", "tfsystem-lab-"); err != nil {
		return err
	}
	if h.options.Flavor == Hardened {
		if h.proxy, err = startProxy(h.Address); err != nil {
			return err
		}
	}
	if h.KeyFile = h.options.KeyFile; h.KeyFile != "" {
		h.authorizedKey, err = readPublicKey(h.KeyFile)
	} else {
		h.KeyFile = filepath.Join(h.dir, "id_ed25519")
		h.authorizedKey, err = writeOpenSSHKey(h.KeyFile)
	}
	if err != nil {
		return err
	}
	if err := h.boot(ctx); err != nil || h.options.Stopped {
		return err
	}
	return h.StartSSHD()
}

// ReserveAddress picks a loopback address that no other process's host has. The claim is an
// abstract socket, which the kernel frees however the process ends.
func ReserveAddress() (string, io.Closer, error) {
	for {
		address := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
		claim, err := net.Listen("unix", "@tfsystem-lab/"+address)
		if !errors.Is(err, syscall.EADDRINUSE) {
			return address, claim, err
		}
	}
}

// Endpoint returns "address:port".
func (h *Host) Endpoint() string {
	return net.JoinHostPort(h.Address, strconv.Itoa(h.Port))
}

// ClientConfig returns the ssh_config block by which alias logs in to the host with keyFile.
func (h *Host) ClientConfig(alias, keyFile string) string {
	block := fmt.Sprintf("Host %s\n  HostName %s\n  Port %d\n  User %s\n  IdentityFile \"%s\"\n", alias, h.Address, h.Port, h.User, keyFile)
	switch h.options.Flavor {
	case Hardened: // Whatever this machine's own configuration allows.
		block += "  KexAlgorithms +diffie-hellman-group16-sha512\n"
	case VM:
		block += "  ConnectTimeout 120\n"
	}
	return block + "\n"
}

// Rebuild replaces the machine with a running one that has the same address and accepts the
// same KeyFile, but has a fresh disk and a new HostKey. Root may change.
func (h *Host) Rebuild(ctx context.Context) error {
	if err := h.halt(); err != nil {
		return err
	}
	if err := h.boot(ctx); err != nil {
		return err
	}
	return h.StartSSHD()
}

// Close ends the host's processes and discards its disk. A second call does nothing.
func (h *Host) Close() error {
	if h.reservation == nil {
		return nil
	}
	err := errors.Join(h.halt(), os.RemoveAll(h.dir), h.reservation.Close())
	if h.reservation = nil; h.proxy != nil {
		err = errors.Join(err, h.proxy.Close())
	}
	return err
}
