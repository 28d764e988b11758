package lease

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

func TestWorkersAgreeOnAnEvenSplit(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var ids []string
		for i := range rapid.OneOf(rapid.IntRange(1, 6), rapid.IntRange(60, 68)).Draw(t, "workers") {
			ids = append(ids, "worker"+strconv.Itoa(i))
		}
		var table owners
		for p := range table {
			table[p] = rapid.SampledFrom(append([]string{"", "dead"}, ids...)).Draw(t, "owner")
		}
		views, order := map[string]*members{}, rapid.Permutation(ids).Draw(t, "order")
		for _, id := range ids {
			views[id] = &members{others: map[string]*peer{}}
		}
		for round := range deadAfter + 3 {
			for _, self := range order {
				for _, id := range ids {
					if id != self {
						views[self].noteHeartbeat(heartbeatOf(id))
					}
				}
				views[self].endRound(table, self)
				next, excess := views[self].claim(table, self)
				for p, owner := range table {
					if next[p] != owner && owner != "" && (owner != "dead" || round < deadAfter) {
						t.Fatalf("%s took a partition from %s in round %d", self, owner, round)
					}
					if owner == self && excess > 0 {
						next[p], excess = "", excess-1
					}
				}
				table = next
			}
		}
		counts := map[string]int{}
		for _, owner := range table {
			counts[owner]++
		}
		for _, id := range ids {
			if extra := counts[id] - wire.Partitions/len(ids); extra < 0 || extra > 1 || counts[""]+counts["dead"] > 0 {
				t.Fatalf("the split is %v", counts)
			}
		}
	})
}

func TestANewcomerNeedNotWaitForADeathThatOthersHaveSeen(t *testing.T) {
	t.Parallel()
	var table owners
	for p := range table {
		table[p] = []string{"old", "dead"}[p%2]
	}
	old, newcomer := &members{others: map[string]*peer{}}, &members{others: map[string]*peer{}}
	for range deadAfter + 1 {
		old.endRound(table, "old")
	}
	old.noteHeartbeat(heartbeatOf("new"))
	table, _ = old.claim(table, "old")

	newcomer.noteHeartbeat(heartbeatOf("old"))
	newcomer.endRound(table, "new")
	table, _ = newcomer.claim(table, "new")
	if slices.Contains(table[:], "dead") || slices.Contains(table[:], "") {
		t.Errorf("some partitions have no worker that lives: %q", table)
	}
}

func heartbeatOf(id string) wire.Heartbeat { return wire.Heartbeat{Worker: schemas.Worker{ID: id}} }
