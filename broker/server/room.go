package server

import (
	"fmt"
	"os"
	"path/filepath"

	"terraform.local/tfsystem/broker/internal/durable"
)

const (
	// leastRoom is one block of a stream.
	leastRoom = 8 << 20
	roomFile  = "room"
)

// checkRoom keeps a node with a full disk out of its cluster. NATS would begin to open the store, and
// deletes the Raft log of a stream that it then cannot set up. A write tells of quotas too, as statfs does not.
func checkRoom(dir string) error {
	probe := filepath.Join(dir, roomFile)
	defer os.Remove(probe)
	err := os.WriteFile(probe, make([]byte, leastRoom), 0o600)
	if err == nil {
		err = durable.Sync(probe)
	}
	if err != nil {
		return fmt.Errorf("a node needs %d MiB free to start; check the space and permissions of %s: %w", leastRoom>>20, dir, err)
	}
	return nil
}
