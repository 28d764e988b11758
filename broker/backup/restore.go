package backup

import (
	"context"
	"io"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
)

// Report tells what a restore has done, also if it failed.
type Report struct {
	// Events and HostKeys count what the queue lacked.
	Events, HostKeys int
	Conflicts        []Conflict
	// Lost counts the jobs that were running at the time of the backup, and have now ended as unknown.
	Lost int
}

// Restore adds to a queue what it lacks of the backup, so it is safe to repeat. It takes the broker's key.
// A queue that has no streams takes no job until all is back.
func (f *File) Restore(ctx context.Context, into broker.Remote) (report Report, err error) {
	var log *history.Log
	err = server.Refill(ctx, into, func(conn *natsconn.Conn) (err error) {
		if conn.Pools, err = conn.Stream(ctx, wire.PoolsStream); err != nil {
			return err
		}
		if err := restoreRoster(ctx, conn, f.roster); err != nil {
			return err
		}
		if err := report.restoreHostKeys(ctx, conn, f.hostKeys); err != nil {
			return err
		}
		if log, err = history.Connect(ctx, into); err != nil {
			return err
		}
		return f.read(historyFile, func(export io.Reader) (err error) {
			report.Events, err = log.Import(ctx, export)
			return err
		})
	})
	if log != nil {
		defer log.Close()
	}
	if err == nil {
		report.Lost, err = log.EndLostJobs(ctx, f.Taken)
	}
	return report, err
}

// restoreRoster undoes no revocation, and admits nobody to a queue that has another set of keys by now.
func restoreRoster(ctx context.Context, conn *natsconn.Conn, saved keys.Roster) error {
	present, _, err := conn.ReadRoster(ctx)
	if err != nil || len(present) > 0 && !present.IsRelatedTo(saved) {
		return err
	}
	_, err = conn.MergeRoster(ctx, saved)
	return err
}
