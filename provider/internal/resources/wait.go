package resources

import (
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
)

var waitDocs = catalog.Docs{
	"triggers": "A list, a map or any other value. It waits again when this changes; " +
		"for the `revision` of another resource, on just the hosts where that changed.",
}

type waitFor struct {
	declare.Base[kinds.Wait, kinds.WaitState, waitMemo]
	TriggerValues tftypes.Value `json:"triggers" attr:"optional"`
}

var _ lifecycle.Awaiter = (*waitFor)(nil)

type waitMemo struct {
	// Met is the occasion of the last wait that succeeded.
	Met string `json:"met,omitempty"`
}

func (w *waitFor) Key() (string, bool) { return w.Spec.Key(), w.IsKnown("port", "address", "path") }

func (w *waitFor) Identity() []string { return []string{w.Spec.Fingerprint()} }

func (w *waitFor) Triggers() [][]string { return [][]string{revision.Flatten(w.TriggerValues)} }

func (w *waitFor) Awaited() (schemas.Spec, time.Duration) {
	return kinds.WaitProbe{Wait: w.Spec}, kinds.DefaultWaitTimeout
}

func (w *waitFor) ToSpec(on lifecycle.On[waitMemo]) (kinds.Wait, lifecycle.Need) {
	if on.Purpose != lifecycle.Apply || on.Memo.Met == w.Occasion(on) {
		return w.Spec, lifecycle.Nothing
	}
	return w.Spec, lifecycle.Now
}

func (w *waitFor) Occasion(on lifecycle.On[waitMemo]) string {
	return schemas.FingerprintOf(w.Spec.Fingerprint() + strings.Join(on.Stamps, ""))
}

func (w *waitFor) Remember(on lifecycle.On[waitMemo], done lifecycle.Done[kinds.Wait, kinds.WaitState]) waitMemo {
	if done.Failed {
		return waitMemo{}
	}
	return waitMemo{Met: w.Occasion(on)}
}
