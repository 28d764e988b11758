package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
)

// Save writes a backup to a new file that only its owner may read. The file is whole, or does not appear.
func Save(ctx context.Context, from broker.Remote, path string) (Summary, error) {
	// Otherwise the first scheduled backup after a loss would replace the last good one.
	taken := fmt.Errorf("%s exists, and may hold what the queue no longer does; name a new file", path)
	if durable.Exists(path) {
		return Summary{}, taken
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*"+durable.TempSuffix)
	if err != nil {
		return Summary{}, fmt.Errorf("%s cannot be written: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	summary, err := Write(ctx, from, draft)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return Summary{}, err
	}
	if durable.Exists(path) {
		return Summary{}, taken
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return Summary{}, err
	}
	return summary, durable.Sync(filepath.Dir(path))
}

// Write writes a backup of a queue that may be in use. It takes an auditor's key.
func Write(ctx context.Context, from broker.Remote, to io.Writer) (Summary, error) {
	log, err := history.Connect(ctx, from)
	if err != nil {
		return Summary{}, err
	}
	defer log.Close()
	summary, archive := Summary{Version: version}, zip.NewWriter(to)
	events, err := addFile(archive, historyFile)
	if err == nil {
		summary.Events, err = log.Export(ctx, history.Filter{}, events)
	}
	if err != nil {
		return Summary{}, err
	}

	// These come second, so that they have each host and each login of the history.
	conn, err := natsconn.Dialer(from).Dial(keys.Auditor)
	if err != nil {
		return Summary{}, err
	}
	defer conn.Close()
	if conn.Pools, err = conn.Stream(ctx, wire.PoolsStream); err != nil {
		return Summary{}, err
	}
	hostKeys, err := readHostKeys(ctx, conn)
	if err != nil {
		return Summary{}, err
	}
	roster, _, err := conn.ReadRoster(ctx)
	if err != nil {
		return Summary{}, err
	}
	summary.HostKeys, summary.Logins, summary.Taken = len(hostKeys), len(roster), time.Now().UTC()
	err = errors.Join(addJSON(archive, hostKeysFile, hostKeys), addJSON(archive, rosterFile, json.RawMessage(roster.Encode())), addJSON(archive, summaryFile, summary))
	if err != nil {
		return Summary{}, err
	}
	return summary, archive.Close()
}

func addFile(archive *zip.Writer, name string) (io.Writer, error) {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
	header.SetMode(0o600)
	return archive.CreateHeader(header)
}

func addJSON(archive *zip.Writer, name string, value any) error {
	file, err := addFile(archive, name)
	if err != nil {
		return err
	}
	return json.NewEncoder(file).Encode(value)
}
