// Package system manages a host as a whole: its kernel settings, its name and its reboots.
package system

import "terraform.local/tfsystem/jobs"

// These run the specs of the same names.
var (
	Sysctl   = jobs.Convergent(observeSysctl, convergeSysctl)
	Hostname = jobs.Convergent(observeHostname, convergeHostname)
	Reboot   = jobs.Stepped(observeBoot, beginReboot)
)
