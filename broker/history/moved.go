// Package history reads, exports and prunes the events of an embedded or a shared queue.
package history

import (
	"context"

	"terraform.local/tfsystem/broker"
)

// TEMPORARY: these stand for the code that is to move here.
type (
	Log    = broker.Log
	Filter = broker.Filter
	Entry  = broker.Entry
)

var (
	ErrNoHistory = broker.ErrNoHistory
	Open         = broker.OpenLog
	Create       = broker.CreateLog
	Connect      = func(ctx context.Context, remote broker.Remote) (*Log, error) { return remote.OpenLog(ctx) }
)
