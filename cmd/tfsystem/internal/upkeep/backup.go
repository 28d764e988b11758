// Package upkeep backs up and restores a shared queue, and reports on its nodes.
package upkeep

import (
	"context"
	"fmt"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/backup"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

const keysAdvice = "It holds no private key. Its sealed content, commands and output are lost without keys/worker/pool.xk, so keep the keys too, elsewhere."

// Backup writes one to a new file or, if the path is "-", to standard output.
func Backup(ctx context.Context, from broker.Remote, path string, out *output.Console) error {
	if path == "-" {
		_, err := backup.Write(ctx, from, out)
		return err
	}
	summary, err := backup.Save(ctx, from, path)
	if err != nil {
		return err
	}
	out.Line("Wrote %s to %s.", contents(summary), path)
	out.Line(keysAdvice)
	return nil
}

func contents(summary backup.Summary) string {
	return fmt.Sprintf("%s, %s and %s", output.Count(summary.Events, "event"), output.Count(summary.Logins, "login"), output.Count(summary.HostKeys, "host key"))
}

// Verify reads a whole backup.
func Verify(path string, out *output.Console) error {
	file, err := backup.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out.Line("%s is whole. It was taken at %s, and holds %s.", path, output.Time(file.Taken), contents(file.Summary))
	return nil
}

// Restore adds a backup to a queue, and reports whether it has had to replace a host's key.
func Restore(ctx context.Context, into broker.Remote, path string, out *output.Console) (replaced bool, err error) {
	file, err := backup.Open(path)
	if err != nil {
		return false, fmt.Errorf("nothing was restored: %w", err)
	}
	defer file.Close()
	report, err := file.Restore(ctx, into)
	for _, conflict := range report.Conflicts {
		out.Note(fmt.Sprintf("The pool %s had accepted another key for %s than the backup has. It now refuses that key.", conflict.Pool, conflict.Host))
	}
	if len(report.Conflicts) > 0 {
		out.Note("Someone may have intercepted those connections. Restart the workers, which keep them open, and check what was sent with tfsystem jobs --host.")
	}
	added := output.Count(report.Events, "event") + " and " + output.Count(report.HostKeys, "host key")
	if err != nil {
		return false, fmt.Errorf("restoring %s, which is safe to repeat, after adding %s: %w", path, added, err)
	}
	out.Line("Added %s to the queue at %s, from the backup of %s.", added, into, output.Time(file.Taken))
	if report.Lost > 0 {
		out.Line("Ended %s that ran at that time as unknown; tfsystem jobs --status failed lists them.", output.Count(report.Lost, "job"))
	}
	return len(report.Conflicts) > 0, nil
}
