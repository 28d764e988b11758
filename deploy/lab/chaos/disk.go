package main

import (
	"context"
	"errors"
	"time"

	"terraform.local/tfsystem/deploy/lab/cluster"
)

// restartDelay is the RestartSec of the broker's unit.
const restartDelay = 2 * time.Second

var (
	fillDisk        = &fault{"fill the last node's disk", runOutOfRoom, makeRoom}
	fillLeadersDisk = &fault{"make the last node the leader, and fill its disk", leadAndRunOutOfRoom, makeRoom}
)

// smallNode is the one whose disk can be filled.
func (s *site) smallNode() *cluster.Node { return s.Nodes[len(s.Nodes)-1] }

func leadAndRunOutOfRoom(ctx context.Context, v victims) error {
	if err := v.Lead(ctx, v.smallNode()); err != nil {
		return err
	}
	return runOutOfRoom(ctx, v)
}

// A fullSpell is what went wrong while a node had no room.
type fullSpell struct {
	// stayedUp says that it did not exit, and so would not come back by itself.
	stayedUp bool
	// saidReady is of the starts that followed. Until its first write fails, a node cannot know.
	saidReady bool
	// stalled says that the hosts saw too few changes without it.
	stalled bool
}

func (v *verdict) judgeFullDisk(node string, seen fullSpell) {
	v.expect(fullDiskSurvived, !seen.stayedUp, "%s did not exit on its full disk", node)
	v.expect(fullDiskSurvived, !seen.saidReady, "%s started on a full disk, and said that it was ready", node)
	v.expect(fullDiskSurvived, !seen.stalled, "the applies did not go on while %s had no room", node)
}

// runOutOfRoom starts the node again whenever it gives up, as systemd would, until the others have gone on without it.
func runOutOfRoom(ctx context.Context, v victims) error {
	const progress = 10
	node, changes := v.smallNode(), &v.trial.changes
	node.MayFail(true)
	first, err := keepFull(ctx, node)
	seen := fullSpell{stayedUp: first.stayedUp, stalled: true}
	goal, deadline := changes.Load()+progress, time.Now().Add(stallAfter)
	for err == nil && seen.stalled && time.Now().Before(deadline) {
		if err := errors.Join(sleep(ctx, restartDelay), node.Disk.Fill(), node.Start()); err != nil {
			return err
		}
		var next fullSpell
		next, err = keepFull(ctx, node)
		seen = fullSpell{seen.stayedUp || next.stayedUp, seen.saidReady || next.saidReady, changes.Load() < goal}
	}
	if err == nil {
		v.trial.verdict.judgeFullDisk(node.Name, seen)
	}
	return err
}

// keepFull takes whatever room the node makes, until it has exited.
func keepFull(ctx context.Context, node *cluster.Node) (seen fullSpell, err error) {
	seen.stayedUp = await(ctx, node.Name+" to exit", func() bool {
		err = node.Disk.Fill()
		seen.saidReady = seen.saidReady || node.IsReady(ctx)
		return err != nil || node.PID() == 0
	}) != nil
	return seen, errors.Join(err, ctx.Err())
}

func makeRoom(_ context.Context, v victims) error {
	node := v.smallNode()
	node.MayFail(false)
	return errors.Join(node.Disk.Free(), node.Start())
}
