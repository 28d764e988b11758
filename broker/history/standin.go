package history

import (
	"encoding/json"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/recheck"
)

// hasStandIn reports whether anything is left of an event of this type once it is erased.
func hasStandIn(eventType schemas.EventType) bool {
	return eventType == schemas.Claimed || eventType == schemas.Finished
}

// standIn returns the facts of a claim or an outcome. It names what it keeps of those two, so a new field is erased unless it is added here.
// rename replaces the keyed digests in the name of a thing.
func standIn(event schemas.Event, erasure schemas.Erasure, rename func(string) string) schemas.Event {
	if event.Erased == nil {
		event.Erased = &erasure
	}
	event.Key, event.SealedTitle, event.Title = keyOfErased(event.Kind, event.Key), nil, ""
	event.Wait, event.Output = nil, nil
	if event.Claim != nil {
		event.Claim = factsOfClaim(event.Kind, event.Claim, rename)
	}
	if event.Outcome != nil {
		event.Outcome = factsOfOutcome(event.Outcome)
	}
	return event
}

// keyOfErased drops the name of a command's program.
func keyOfErased(kind, key string) string {
	switch kind {
	case kinds.Command{}.Kind(), kinds.Query{}.Kind(), recheck.CommandCheck{}.Kind():
		return kinds.Untitled
	}
	return key
}

// factsOfClaim keeps the effects, so that the job still supersedes older ones. It lists all the fields of the spec as not kept,
// so that no later job which left one of them as it was is replayed without it.
func factsOfClaim(kind string, claim *schemas.Claim, rename func(string) string) *schemas.Claim {
	facts := &schemas.Claim{
		Nonce: claim.Nonce, Address: claim.Address, Pool: claim.Pool, Sudo: claim.Sudo, Sensitive: claim.Sensitive, Machine: claim.Machine,
		Resource: claim.Resource, WriteOnly: lists.Sorted(append(lists.Keys(specOf(claim)), claim.WriteOnly...)),
	}
	if kind == (schemas.Record{}).Kind() {
		facts.Spec = namesOfRecord(claim.Spec)
	}
	for _, effect := range claim.Effects {
		facts.Effects = append(facts.Effects, schemas.Effect{
			Verb: effect.Verb, Thing: rename(effect.Thing), Key: effect.Key, Clears: effect.Clears, Slot: rename(effect.Slot),
			Leaves: effect.Leaves, Prods: effect.Prods, Unkept: effect.Unkept, Spares: effect.Spares,
		})
	}
	return facts
}

// namesOfRecord keeps which resource has left the host, without which that would count as managed again.
func namesOfRecord(spec json.RawMessage) json.RawMessage {
	var record schemas.Record
	_ = json.Unmarshal(spec, &record) // A digest does not fit its field, and leaves that unset.
	names, _ := json.Marshal(schemas.Record{Op: record.Op, ID: record.ID, ByLineage: record.ByLineage})
	return names
}

// specOf is nil for a spec that the claim does not show.
func specOf(claim *schemas.Claim) (spec schemas.Fields) {
	_ = json.Unmarshal(claim.Spec, &spec)
	return spec
}

// plainDrift quotes nothing. Any other becomes otherDrift, so that a read still counts as one that found a difference.
var plainDrift = []schemas.Drift{
	schemas.DriftMissing, schemas.DriftPresent, schemas.DriftContent, schemas.DriftPassword, schemas.DriftReboot, schemas.DriftLabel,
}

const otherDrift schemas.Drift = "other"

func factsOfOutcome(outcome *schemas.Outcome) *schemas.Outcome {
	facts := &schemas.Outcome{Status: outcome.Status, Duration: outcome.Duration, Machine: outcome.Machine, Verb: outcome.Verb}
	for _, drift := range outcome.Drift {
		if !slices.Contains(plainDrift, drift) {
			drift = otherDrift
		}
		if !slices.Contains(facts.Drift, drift) {
			facts.Drift = append(facts.Drift, drift)
		}
	}
	if outcome.Failure != nil {
		facts.Failure = schemas.Failf(outcome.Failure.Code, "erased")
	}
	return facts
}
