package jobstest

import "terraform.local/tfsystem/deploy/lab"

// Feature is a set of things that only some hosts have. Join them with |.
type Feature uint

// The features.
const (
	// Apt and DNF are the package manager, and the tools that build its packages.
	Apt Feature = 1 << iota
	DNF
	// Python is python3 with pip.
	Python
	// CronDir is a cron that reads /etc/cron.d.
	CronDir
	// Sysctl is the kernel settings that lab.Options.Sysctl lists, which are the host's own to change.
	Sysctl
	// Systemd and OpenRC are in charge of the host's services.
	Systemd
	OpenRC
)

type host struct {
	name    string
	options lab.Options
	has     Feature
	// variant marks a host that differs from another only in what it has. It skips the cases that need nothing.
	variant bool
}

// hosts are where the tables run. To run them on another flavor, add it here.
var hosts = []host{
	{name: "debian", options: lab.Options{Sysctl: true}, has: Apt | DNF | Python | CronDir | Sysctl},
	{name: "busybox", options: lab.Options{Flavor: lab.BusyBox, Sysctl: true}, has: Sysctl},
	{name: "systemd", options: lab.Options{Flavor: lab.Systemd}, has: Systemd, variant: true},
	{name: "openrc", options: lab.Options{Flavor: lab.OpenRC}, has: OpenRC, variant: true},
}

func (h host) runs(c Case) bool {
	if c.Needs == 0 {
		return !h.variant
	}
	return h.has&c.Needs == c.Needs
}
