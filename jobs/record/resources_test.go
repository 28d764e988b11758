package record

import (
	"testing"

	"terraform.local/tfsystem/schemas"
)

// Ids are random, so their order must not decide.
func TestARetryContinuesTheReplacementThatFailed(t *testing.T) {
	for _, ids := range [][2]string{{"A", "B"}, {"B", "A"}} {
		ousted, failed := ids[0], ids[1]
		d := newLog().draft()
		*d.editResource(ousted) = resource{ResourceName: schemas.ResourceName{ID: ousted}, Lineage: ousted, Drained: true, OustedBy: failed}
		*d.editResource(failed) = resource{ResourceName: schemas.ResourceName{ID: failed}, Lineage: failed, Drained: true}
		retry := Origin{Run: "run", Resource: &schemas.Resource{
			ResourceName: schemas.ResourceName{ID: "retry"}, Arriving: true,
			Peers: map[string]schemas.Intent{ousted: schemas.Leaves, failed: schemas.Leaves},
		}}
		if own, _ := retry.enter(d); own.Lineage != failed || !own.Drained || d.resource(failed).Drained {
			t.Errorf("with %s ousted by %s, the retry is %+v and leaves %+v", ousted, failed, own, d.resource(failed))
		}
	}
}
