package kinds

import (
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// DefaultRebootTimeout bounds a Reboot whose job has no timeout.
const DefaultRebootTimeout = 10 * time.Minute

// Reboot restarts a host, and waits for it.
type Reboot struct {
	// Boot is the boot that has to end, by default the present one. A host that is past it is only waited for.
	Boot string `json:"boot,omitempty"`
	// OnlyIf must succeed, or the host stays up.
	OnlyIf field.Script `json:"only_if,omitempty" secret:"command" attr:"optional"`
}

// RebootState is where a host is in its life.
type RebootState struct {
	// Boot is different each time the host starts.
	Boot string `json:"boot"`
	// Starting says that its services are still coming up.
	Starting bool `json:"starting,omitempty"`
}

var _ = catalog.Register[Reboot, RebootState](catalog.Resource{
	Doc: "Reboots each host once: when the resource is created, when the host joins it, and whenever `triggers` change. Without `rollout`, all of `hosts` go down together.\n\n" +
		"It waits until the host has a new boot, lets the same account in, and has started its services. `timeout` bounds that, by default to 10 minutes. " +
		"If it passes in an update, the next apply does not reboot a host that has come back since. Other jobs for the host are [waited for, or wait](../guides/hosts.md#reboots).\n\n" +
		"It refuses the machine that runs Terraform. `tfsystem replay` never repeats it. Destroy does nothing. It cannot be imported.",
	RunsOnce: true,
	Attributes: catalog.Docs{
		"only_if": "A command for `/bin/sh`, such as `test -e /run/reboot-required`. When a reboot is due, a host on which it fails stays up. Exit codes 126 and 127 are errors.",
	},
})

var _ interface {
	catalog.Declarer[RebootState]
	catalog.Effector[RebootState]
	schemas.Conditional
	schemas.CrossChecker
} = Reboot{}

func (Reboot) Kind() string { return "reboot" }

func (Reboot) Key() string { return "reboot" }

// Locks keeps a package transaction from being cut short, whichever worker began it.
func (Reboot) Locks() []string { return []string{PkgLock} }

func (r Reboot) Condition() schemas.Spec {
	if r.OnlyIf == "" || r.Boot != "" { // With a Boot, an earlier job has decided.
		return nil
	}
	return Check{Command: r.OnlyIf, OnlyIf: true}
}

func (r Reboot) CrossCheck() error {
	if err := schemas.CheckText(r.Boot); err != nil {
		return schemas.Invalidf("boot", "%w", err)
	}
	return nil
}

func (Reboot) Declare(catalog.Change[RebootState]) []schemas.Declaration {
	return []schemas.Declaration{{Thing: "reboot"}}
}

// Effects is empty, so that no replay repeats a reboot.
func (Reboot) Effects(RebootState, catalog.Digester) []schemas.Effect { return nil }
