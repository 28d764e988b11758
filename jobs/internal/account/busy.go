package account

import (
	"context"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// busyScript prints "login" if the job came in as a uid, or else the id of a process that
// the uid runs. Those of a container, which has another root and other accounts, do not count.
const busyScript = `uid=%s
[ "$SUDO_UID" != "$uid" ] || { echo login; exit; }
for status in $(grep -ls "^Uid:[[:space:]]*$uid[[:space:]]" /proc/[0-9]*/status); do
	process=${status%%/status}
	if [ "$process/root" -ef / ]; then echo "${process#/proc/}"; exit; fi
done`

// The processes of a service or a session that has just been stopped get this long to end.
const (
	idleTries = 12
	idlePause = 250 * time.Millisecond
)

// awaitIdle fails if the user keeps running processes. It ends none of them.
func (c change) awaitIdle(ctx context.Context, u user, doing string) error {
	tries := 0
	return jobs.Poll(ctx, idlePause, func() (bool, error) {
		tries++
		printed, err := jobs.Must(ctx, c.host.Query, "look for its processes", jobs.Script(busyScript, decimal(u.uid)))
		switch process := strings.TrimSpace(printed); {
		case err != nil || process == "":
			return true, err
		case process == "login":
			return true, schemas.Failf(schemas.CodeHost, "cannot %s while logged in as that user; log in as another", doing)
		case tries == idleTries:
			return true, schemas.Failf(schemas.CodeHost, "cannot %s while it runs process %s; stop its services and sessions first", doing, process)
		}
		return false, nil
	})
}

func decimal(id int64) string { return strconv.FormatInt(id, 10) }
