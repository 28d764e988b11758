// Package archive exports, imports, prunes and erases a history.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

// Export writes the selected events to a new file or, if the path is "-", to standard output.
func Export(ctx context.Context, log *history.Log, filter history.Filter, path string, out *output.Console) error {
	if path == "-" {
		_, err := log.Export(ctx, filter, out)
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may be the only copy of events that have been pruned; name a new file", path)
	}
	if err != nil {
		return err
	}
	count, err := log.Export(ctx, filter, file)
	err = errors.Join(err, file.Sync(), file.Close())
	switch {
	case err == nil:
		out.Line("Wrote %s to %s.", output.Count(count, "event"), path)
		return nil
	case count == 0 || ctx.Err() != nil:
		return errors.Join(err, os.Remove(path))
	}
	return fmt.Errorf("%s is not the whole history: %w", path, err)
}

// Import adds the events of an export, which errors call by its name.
func Import(ctx context.Context, into queue.Queue, export io.Reader, name string, out *output.Console) error {
	log, err := into.CreateHistory(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	added, err := log.Import(ctx, export)
	if err != nil {
		return fmt.Errorf("importing %s, after adding %s: %w", name, output.Count(added, "event"), err)
	}
	out.Line("Added %s to %s.", output.Count(added, "event"), into)
	return nil
}
