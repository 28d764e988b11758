// Package scrub clears a running broker's disk of the messages that its streams have deleted.
//
// NATS has no way to do that. It can overwrite a message as it deletes it, but not one that was acknowledged, has expired or was
// purged, and each node of a cluster has one more copy in its Raft log. So a node has its server drop that log, and itself writes
// zeros over the payloads in the blocks. It needs no restart, and never writes to a message that its stream still has.
package scrub

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// stepTimeout bounds each wait for the cluster.
	stepTimeout  = time.Minute
	pollInterval = 50 * time.Millisecond
)

// streams are those that hold anything of a job.
var streams = []string{wire.EventsStream, wire.JobsStream, wire.BucketStream(wire.ContentBucket), wire.BucketStream(wire.TransitBucket)}

// A replica is this node's copy of a stream.
type replica struct {
	server *natsd.Server
	conn   *natsconn.Conn
	folder folder
	stream string
}

// scrub covers all that was deleted when it began.
func (r replica) scrub(ctx context.Context) error {
	stream, err := r.askLeader(ctx)
	if err != nil || !slices.Contains(nodesOf(stream.CachedInfo()), r.server.Name()) {
		return err
	}
	kept, err := r.takeCensus(ctx, stream)
	if err != nil {
		return err
	}
	if err := r.catchUp(ctx, kept); err != nil {
		return err
	}
	// The log goes first, since a restart would store its messages again.
	if err := r.dropRaftLog(ctx); err != nil {
		return err
	}
	dir := path.Join(streamsDir, r.stream)
	blocks, err := r.folder.blocks(dir)
	for _, name := range blocks {
		if err == nil {
			err = errors.Join(ctx.Err(), r.folder.scrubBlock(block(name), kept.isDeleted))
		}
	}
	if err == nil && hasSecretSubjects(r.stream) {
		err = ignoreMissing(os.Remove(r.folder.file(path.Join(dir, indexFile))))
	}
	return err
}

// local describes the replica, or is nil if the node has none yet.
func (r replica) local() *natsd.StreamDetail {
	account, err := r.server.JszAccount(&natsd.JSzOptions{Account: natsd.DEFAULT_GLOBAL_ACCOUNT, Streams: true})
	if err != nil {
		return nil
	}
	if i := slices.IndexFunc(account.Streams, func(stream natsd.StreamDetail) bool { return stream.Name == r.stream }); i >= 0 {
		return &account.Streams[i]
	}
	return nil
}

func (r replica) isCurrent() bool {
	return r.server.JetStreamIsStreamCurrent(natsd.DEFAULT_GLOBAL_ACCOUNT, r.stream)
}

// catchUp waits until the replica has all that the census covers. In the history it must also have deleted as much:
// if the leader has lost events to damage, this may be the last copy of them.
func (r replica) catchUp(ctx context.Context, kept *census) error {
	lasting := r.stream == wire.EventsStream || r.stream == wire.BucketStream(wire.ContentBucket)
	return await(ctx, "its copy lags behind the leader's, or differs from it", func() (bool, error) {
		local := r.local()
		return local != nil && r.isCurrent() && local.State.LastSeq >= kept.last &&
			(!lasting || local.State.LastSeq-local.State.Msgs >= kept.deleted()), nil
	})
}

// dropRaftLog takes snapshots until no file has an entry that the log has now. A snapshot holds no message. It frees the
// log's blocks only if it covers them whole, which in a busy stream takes a few tries.
func (r replica) dropRaftLog(ctx context.Context) error {
	local := r.local()
	if local == nil {
		return errors.New("the stream has left the node")
	}
	if local.Cluster == nil || local.Cluster.RaftGroup == "" {
		return nil
	}
	dir := path.Join(raftDir, local.Cluster.RaftGroup)
	_, newest, err := r.folder.span(dir)
	if err != nil {
		return err
	}
	return await(ctx, "its Raft log cannot be compacted, as while another node catches up", func() (bool, error) {
		if r.isCurrent() {
			_ = r.server.JetStreamSnapshotStream(natsd.DEFAULT_GLOBAL_ACCOUNT, r.stream) // It fails if there is nothing new, too. The files tell.
		}
		oldest, _, err := r.folder.span(dir)
		return oldest > newest, err
	})
}

// span returns the least and the greatest sequence in the blocks of a folder. With no message, the least is the greater.
func (f folder) span(dir string) (least, greatest uint64, err error) {
	blocks, err := f.blocks(dir)
	least = math.MaxUint64
	for _, name := range blocks {
		records, err := f.read(block(name))
		if err != nil {
			return 0, 0, err
		}
		for _, r := range records {
			least, greatest = min(least, r.sequence), max(greatest, r.sequence)
		}
	}
	return least, greatest, err
}

// await polls until a condition holds. problem says what is wrong if it never does.
func await(ctx context.Context, problem string, holds func() (bool, error)) error {
	for deadline := time.Now().Add(stepTimeout); time.Now().Before(deadline); {
		if done, err := holds(); done || err != nil {
			return err
		}
		if !wait.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("after %v, %s", stepTimeout, problem)
}
