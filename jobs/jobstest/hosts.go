package jobstest

import "terraform.local/tfsystem/deploy/lab"

// Feature is a set of things that only some hosts have. Join them with |.
type Feature uint

// The features.
const (
	// The first are a package manager, and the tools that build its packages.
	Apt Feature = 1 << iota
	DNF
	Zypper
	Pacman
	// ACL is setfacl and getfacl.
	ACL
	// Python is python3 with pip.
	Python
	// CronDir is a cron that reads /etc/cron.d.
	CronDir
	// Sysctl is the kernel settings that lab.Options.Sysctl lists, which are the host's own to change.
	Sysctl
	// Systemd and OpenRC are in charge of the host's services.
	Systemd
	OpenRC
	// Kernel is one of the host's own, with its modules, mounts, firewalls and SELinux. Only make test-hosts has such a host.
	Kernel
)

type host struct {
	options lab.Options
	has     Feature
	// variant marks a host that differs from another only in what it has. It skips the cases that need nothing.
	variant bool
	// seldom leaves a host to make test-hosts.
	seldom bool
}

// server is what all of the newer flavors have.
const server = ACL | Python | CronDir | Systemd

// hosts are where the tables run. To run them on another flavor, add it here.
var hosts = []host{
	{options: lab.Options{Sysctl: true}, has: ACL | Apt | DNF | Python | CronDir | Sysctl},
	{options: lab.Options{Flavor: lab.BusyBox, Sysctl: true}, has: Sysctl},
	{options: lab.Options{Flavor: lab.Systemd}, has: Systemd, variant: true},
	{options: lab.Options{Flavor: lab.OpenRC}, has: OpenRC, variant: true},
	{options: lab.Options{Flavor: lab.Current, Sysctl: true}, has: server | Sysctl | Apt | Zypper | Pacman},
	{options: lab.Options{Flavor: lab.RedHat, Sysctl: true}, has: server | Sysctl | DNF, seldom: true},
	{options: lab.Options{Flavor: lab.Hardened, Sysctl: true}, has: server | Sysctl | Apt | Zypper | Pacman, seldom: true},
	{options: lab.Options{Flavor: lab.Doas, Sysctl: true}, has: server | Sysctl | Apt, seldom: true},
	{options: lab.Options{Flavor: lab.VM}, has: server | Sysctl | Apt | Kernel, seldom: true},
}

func (h host) runs(c Case) bool {
	if c.Needs == 0 {
		return !h.variant
	}
	return h.has&c.Needs == c.Needs
}
