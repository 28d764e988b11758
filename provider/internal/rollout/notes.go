package rollout

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/schemas"
)

// noteTimeout bounds a note, which must not hold up an apply that is interrupted.
const noteTimeout = 5 * time.Second

// notes tell the history how far one Run has come. They are for people, so a rollout goes on without them.
type notes struct {
	block dispatch.Block
	// to is one of the hosts, which says what pool takes the notes.
	to     broker.Recipient
	latest schemas.RolloutNote
}

// beginNotes announces the hosts, of which there is at least one.
func beginNotes(ctx context.Context, block dispatch.Block, route dispatch.Route, hosts []string, pause time.Duration) *notes {
	n := &notes{block: block, to: route(hosts[0])}
	n.latest = schemas.RolloutNote{ID: rand.Text()[:12], Phase: schemas.RolloutBegun, Hosts: len(hosts), Pause: schemas.Duration(pause)}
	var parts []schemas.RolloutNote
	for names := range slices.Chunk(hosts, schemas.MaxNoteHosts) {
		part := n.latest
		part.Waiting = names
		parts = append(parts, part)
	}
	n.send(ctx, parts)
	return n
}

// afterBatch says which hosts have come through, and what follows.
func (n *notes) afterBatch(ctx context.Context, batch []string, failed int, stopped bool, pause time.Duration) {
	note := &n.latest
	note.Through, note.Failed, note.Pause = note.Through+len(batch), note.Failed+failed, 0
	switch {
	case stopped:
		note.Phase = schemas.RolloutStopped
	case note.Through == note.Hosts:
		note.Phase = schemas.RolloutFinished
	default:
		note.Phase, note.Pause = schemas.RolloutGoesOn, schemas.Duration(pause)
	}
	var parts []schemas.RolloutNote
	for names := range slices.Chunk(batch, schemas.MaxNoteHosts) {
		part := *note
		part.Batch = names
		parts = append(parts, part)
	}
	n.send(ctx, parts)
}

// end tells of a stop that no batch has caused, such as an interrupt during a pause.
func (n *notes) end(ctx context.Context) {
	if n.latest.Phase == schemas.RolloutBegun || n.latest.Phase == schemas.RolloutGoesOn {
		n.latest.Phase, n.latest.Pause = schemas.RolloutStopped, 0
		n.send(ctx, []schemas.RolloutNote{n.latest})
	}
}

func (n *notes) send(ctx context.Context, parts []schemas.RolloutNote) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteTimeout)
	defer cancel()
	requests := make([]broker.Request, len(parts))
	for i := range parts {
		// As a converge, it is kept as long as the changes are.
		requests[i] = broker.Request{Action: schemas.Converge, Note: &parts[i], Purpose: n.block.Purpose(), Recipients: []broker.Recipient{n.to}}
	}
	n.block.Do(ctx, requests...)
}
