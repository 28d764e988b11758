package shell

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// confirmedFor is how many whole seconds a confirmation holds. A silent worker keeps its hosts for six.
const confirmedFor = 4

// Guard ties a task to the locks of its job. The zero Guard is for a job with none.
type Guard struct {
	// Held is a script that fails if a lock was lost. The task then fails with ErrLockLost.
	Held string
	// Heartbeat is a script that keeps the locks alive. The task's own session
	// runs it, since the host may allow no other.
	Heartbeat string
	// Confirm, if set, stands in for a lock that the job lacks. It fails unless the host is still
	// this worker's, and the task then starts only if, by the host's clock, that was moments ago.
	Confirm func() error
}

// ErrLockLost is the failure of a change whose Guard did not hold.
var ErrLockLost error = schemas.Failf(schemas.CodeConflict,
	"another job took over the lock while this one was stalled, so it changed nothing more; apply again")

// confirm turns a guard's Confirm into part of its Held. It needs the task's own session, since the wait for one has no bound.
func (c *Conn) confirm(ctx context.Context, guard Guard) (Guard, error) {
	if guard.Confirm == nil {
		return guard, nil
	}
	replies, err := c.exchange(ctx, "date +%s")
	if err != nil {
		return guard, err
	}
	then, err := strconv.ParseInt(strings.TrimSpace(string(replies[0].Stdout)), 10, 64)
	if err != nil {
		return guard, schemas.Failf(schemas.CodeUnsupported, "cannot understand what the host's date prints").WithDetail(replies[0].Tail())
	}
	if guard.Held != "" {
		guard.Held += " && "
	}
	guard.Held += fmt.Sprintf(`tf_age=$(($(date +%%s) - %d)) && [ $tf_age -ge 0 ] && [ $tf_age -le %d ]`, then, confirmedFor)
	return guard, guard.Confirm()
}
