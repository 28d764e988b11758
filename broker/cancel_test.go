package broker

import (
	"testing"

	"terraform.local/tfsystem/broker/internal/wire"
)

func TestCancellationThatOvertakesItsJobsHolds(t *testing.T) {
	t.Parallel()
	b := newBatches(t.Context())
	b.cancel(wire.BatchSignal{Batch: "early"})
	batch, release := b.hold("early")
	defer release()
	if batch.ctx.Err() == nil {
		t.Error("the job would start")
	}
}
