package kinds

import (
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// Rollout only tells a host's record, and the history, that the host has all changes of a system_rollout. Those are jobs of their own.
type Rollout struct{ schemas.NoLocks }

// RolloutState is empty.
type RolloutState struct{}

var _ = catalog.Register[Rollout, RolloutState](catalog.Resource{
	Doc: "Takes the changes of several resources with `deferred = true` [through the hosts together](../guides/second-day.md#release-in-batches), a batch at a time: " +
		"`before`, each of `changes`, `activate`, `check` and `after`. A host that it has not reached has none of them, and one with nothing to change is not drained.\n\n" +
		"`sudo` and `timeout` are for its own commands, and each change has those of its resource. Destroy does nothing. It cannot be imported.",
	RunsOnce: true,
})

var _ interface {
	catalog.Declarer[RolloutState]
	catalog.Effector[RolloutState]
} = Rollout{}

func (Rollout) Kind() string { return "rollout" }

func (Rollout) Key() string { return "rollout" }

func (Rollout) Declare(catalog.Change[RolloutState]) []schemas.Declaration {
	return []schemas.Declaration{{Thing: "rollout"}}
}

// Effects is empty, since there is nothing to replay.
func (Rollout) Effects(RolloutState, catalog.Digester) []schemas.Effect { return nil }
