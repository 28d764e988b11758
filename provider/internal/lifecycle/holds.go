package lifecycle

import (
	"sync"

	"terraform.local/tfsystem/schemas"
)

// holds are the hosts that a resource went on without in this apply. Those that
// follow must leave them alone, or they would build on what did not arrive.
type holds struct{ byHost sync.Map }

func (h *holds) add(host string, reason *schemas.Failure) { h.byHost.LoadOrStore(host, reason) }

// held gives the reason for each of hosts that this resource must leave alone.
func (r reach) held(hosts []string) failures {
	reasons := failures{}
	for _, name := range hosts {
		if stored, isHeld := r.session.holds.byHost.Load(name); isHeld {
			// A resource that cannot go on without a silent host may as well try it.
			if reason := stored.(*schemas.Failure); !isUnreachable(name, reason) || r.skipsSilent() {
				reasons[name] = reason
			}
		}
	}
	return reasons
}
