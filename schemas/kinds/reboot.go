package kinds

import (
	"time"

	"terraform.local/tfsystem/schemas"
)

// DefaultRebootTimeout bounds a Reboot whose job has no timeout.
const DefaultRebootTimeout = 10 * time.Minute

// Reboot restarts a host, and waits for it. It has no Effects, so no replay repeats it.
type Reboot struct {
	// Boot is the boot that has to end, by default the present one. A host that is past it is only waited for.
	Boot string `json:"boot,omitempty"`
}

// RebootState is where a host is in its life.
type RebootState struct {
	// Boot is different each time the host starts.
	Boot string `json:"boot"`
	// Starting says that its services are still coming up.
	Starting bool `json:"starting,omitempty"`
}

// Kind implements Spec.
func (Reboot) Kind() string { return "reboot" }

// Key implements Spec.
func (Reboot) Key() string { return "reboot" }

// Locks implements Spec. No package transaction is cut short, whichever worker began it.
func (Reboot) Locks() []string { return []string{PkgLock} }

// Validate implements Spec.
func (r Reboot) Validate() error { return schemas.Field("boot", schemas.CheckText(r.Boot)) }
