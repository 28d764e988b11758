package lab

import (
	"context"
	_ "embed"
	"os"
	"slices"
)

// Flavor is the kind of system that a host runs.
//
// All but Rootless need root, and have the accounts root, deploy (sudo without a password),
// careful (sudo with Password) and plain (no sudo), all of which accept Host.KeyFile.
type Flavor int

const (
	// Debian is Debian 12, with OpenSSH and the GNU utilities.
	Debian Flavor = iota
	// BusyBox has Dropbear, sudo and BusyBox, and nothing else: no SFTP, no getent.
	BusyBox
	// Systemd is Debian with systemd as its init. It can reboot, after which Host.Root no longer leads to it.
	Systemd
	// Rootless is this machine's sshd, run as the current user with Host.Root as its home.
	// Nothing confines what is done through it: keep to paths under Host.Root.
	Rootless
	// OpenRC is Debian with OpenRC in charge of its services, of which it starts none. Its init is a shell.
	OpenRC

	// The rest boot with systemd. Their scripts in the folder flavors say what sets each apart.

	// Current stands for a recent Ubuntu. It has zypper and pacman too.
	Current
	// RedHat stands for a minimal Fedora or Red Hat.
	RedHat
	// Hardened has a strict umask, requiretty, a proxy, and few key exchanges.
	Hardened
	// Doas has doas in place of sudo.
	Doas
	// VM is a virtual machine with its own kernel, and SELinux enforcing. Its processor is emulated, and so is slow.
	VM
)

// system is what a flavor is made of.
type system struct {
	name string
	// image returns the folders of the disk, as an overlay's lowerdir lists them, or that of a VM's files.
	image func(context.Context) (string, error)
	// setup runs on the disk before each boot of a new machine, with the host's address as its argument.
	setup      string
	sshdConfig []string
	systemd    bool
	// costly marks a flavor that only make test-hosts builds.
	costly bool
}

var (
	//go:embed flavors/current.sh
	currentScript string
	//go:embed flavors/redhat.sh
	redHatScript string
	//go:embed flavors/hardened.sh
	hardenedScript string
	//go:embed flavors/doas.sh
	doasScript string
)

var systems = [...]system{
	Debian:   {name: "debian", image: debian12.disk},
	BusyBox:  {name: "busybox", image: busyBoxDisk},
	Systemd:  {name: "systemd", image: debian12.disk, systemd: true},
	Rootless: {name: "rootless"},
	OpenRC:   {name: "openrc", image: openRCLayers},
	Current:  {name: "current", image: debian13.disk, systemd: true, setup: currentScript},
	RedHat:   {name: "redhat", image: debianTesting.disk, systemd: true, setup: redHatScript, costly: true},
	Hardened: {
		name: "hardened", image: debian13.disk, systemd: true, setup: hardenedScript,
		sshdConfig: []string{"KexAlgorithms diffie-hellman-group-exchange-sha256,diffie-hellman-group16-sha512"},
	},
	Doas: {name: "doas", image: debian13.disk, systemd: true, setup: doasScript},
	VM:   {name: "vm", image: vmImage, systemd: true, costly: true},
}

// Flavor is the one that the host was started with.
func (h *Host) Flavor() Flavor { return h.options.Flavor }

func (h *Host) system() system { return systems[h.options.Flavor] }

func (f Flavor) String() string { return systems[f].name }

// FlavorNamed is the inverse of String.
func FlavorNamed(name string) (_ Flavor, ok bool) {
	i := slices.IndexFunc(systems[:], func(s system) bool { return s.name == name })
	return Flavor(i), i >= 0
}

// Everywhere reports whether this is a run of make test-hosts, which spares no time.
func Everywhere() bool { return os.Getenv("TFSYSTEM_TEST_HOSTS") == "all" }

// Flavors lists those that tests may start.
func Flavors() (flavors []Flavor) {
	for i, s := range systems {
		if !s.costly || Everywhere() {
			flavors = append(flavors, Flavor(i))
		}
	}
	return flavors
}
