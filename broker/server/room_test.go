package server_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/server"
)

// testFullDisk takes a node out of a working cluster, and brings it back. make chaos fills a real disk.
func testFullDisk(t *testing.T, c *bt.Cluster) {
	if runtime.GOOS != "linux" {
		return
	}
	node := c.Nodes[2]
	node.Node().NATS.Errorf("127.0.0.1:1 - cid:5 - JetStream stream 'a' critical write error: as a client may call itself")
	// NATS logs this when it cannot flush one stream, and then goes on without that for good.
	node.Node().NATS.Errorf("JetStream stream '%s > %s' critical write error: %v", "$G", "SYSTEM_EVENTS", syscall.ENOSPC)
	bt.Eventually(t, "the node gives up", func() bool { return node.Context().Err() != nil })
	bt.ExpectError(t, context.Cause(node.Context()), "no space left on device; check the space")
	c.Stop(2)

	probe := filepath.Join(c.Configs[2].Dir, "room")
	bt.Must(t, os.Symlink("/dev/full", probe))
	_, err := server.Start(c.Configs[2])
	bt.ExpectError(t, err, "needs 8 MiB free")
	c.Start(2)
	if _, err := os.Lstat(probe); err == nil {
		t.Errorf("%s is left", probe)
	}
}
