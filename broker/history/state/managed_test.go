package state_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/recheck"
)

// TestManagedIsWhatResourcesStillWant has three resources that move among three paths, leave them in each way, and sometimes fail.
func TestManagedIsWhatResourcesStillWant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var events []*schemas.Event
		wants := map[string]string{}
		for n := range rapid.IntRange(1, 25).Draw(t, "jobs") {
			id, path := rapid.SampledFrom([]string{"A", "B", "C"}).Draw(t, "resource"), rapid.SampledFrom([]string{"/a", "/b", "/c"}).Draw(t, "path")
			event := schemas.Event{
				Job: fmt.Sprint(n), Host: host, Action: schemas.Converge, Run: schemas.Run{ID: fmt.Sprint(n), Project: "p"},
				Time: time.Unix(int64(2*n+1), 0), Purpose: schemas.Purpose{ResourceID: id},
			}
			claim, outcome := &schemas.Claim{Resource: &schemas.ResourceName{ID: id}}, &schemas.Outcome{}
			switch step := rapid.SampledFrom([]string{"set", "set", "set", "withdraw", "forget", "note", "rename"}).Draw(t, "step"); step {
			case "set":
				event.Kind, event.Key, claim.Effects = "file", path, []schemas.Effect{{Verb: schemas.Sets, Thing: path}}
			case "note", "rename":
				event.Kind, event.Key, claim, path = schemas.NoteKind, recheck.Unmanaged{Renamed: step == "rename"}.Key(), nil, ""
			default:
				event.Kind, event.Key, claim.Spec, path = "record", step, json.RawMessage(`{"id":"`+id+`"}`), ""
			}
			if rapid.IntRange(0, 5).Draw(t, "luck") == 0 {
				outcome.Failure = schemas.Failf(schemas.CodeHost, "no")
			} else {
				wants[id] = path
			}
			ended := event
			event.Claim, ended.Outcome, ended.Time = claim, outcome, event.Time.Add(time.Second)
			events = append(events, &event, &ended)
		}
		want := slices.Compact(slices.DeleteFunc(slices.Sorted(maps.Values(wants)), func(path string) bool { return path == "" }))

		whole, cut := fold(rapid.Permutation(events).Draw(t, "arrival")), rapid.SampledFrom(events).Draw(t, "cut").Time
		needed := whole.Needed(cut)
		pruned := fold(slices.DeleteFunc(slices.Clone(events), func(event *schemas.Event) bool {
			endedBefore := slices.ContainsFunc(events, func(e *schemas.Event) bool { return e.Job == event.Job && e.Outcome != nil && e.Time.Before(cut) })
			return endedBefore && !needed[event.Job]
		}))
		for name, f := range map[string]*state.Fold{"whole": whole, "pruned": pruned} {
			var got []string
			for _, part := range f.Managed(host, state.Everyone) {
				for _, thing := range part.Things {
					got = append(got, thing.Name)
				}
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("the %s history manages %v, want %v", name, got, want)
			}
		}
		held := func(f *state.Fold) []string {
			return lists.Map(f.At(host, time.Time{}).Things, func(thing *state.Thing) string { return thing.Name })
		}
		if all := held(whole); !slices.Equal(held(pruned), all) || len(lists.Without(want, all)) > 0 {
			t.Fatalf("the host holds %v, and %v once pruned, where %v are managed", all, held(pruned), want)
		}
	})
}
