package takeover

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/fold/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/schemas"
)

// History is what the event log says of each host.
type History struct {
	log *broker.Log
	// Hosts are sorted.
	Hosts    []string
	held     map[string]state.Host
	rebooted map[string]bool
}

// ReadHistory folds the whole log, which must stay open.
func ReadHistory(ctx context.Context, log *broker.Log) (*History, error) {
	h, fold := &History{log: log, held: map[string]state.Host{}, rebooted: map[string]bool{}}, &state.Fold{}
	err := log.Read(ctx, broker.Filter{Types: state.Types}, func(event *schemas.Event) error {
		if event.Kind == (schemas.Reboot{}).Kind() && event.Outcome != nil && event.Outcome.Failure == nil {
			h.rebooted[event.Host] = true // It leaves no thing behind.
		}
		return fold.Add(event)
	})
	for _, host := range fold.Hosts() {
		if held := fold.At(host, time.Time{}); held.Latest != nil {
			h.Hosts, h.held[host] = append(h.Hosts, host), held
		}
	}
	return h, err
}

// Route is how the last job reached a host. Each part is empty unless an inventory gave it.
func (h *History) Route(host string) (address, pool string) {
	claim := h.held[host].Latest.Claim
	return claim.Address, claim.Pool
}

// shown returns the fields of a spec that the log has in clear.
func shown(spec schemas.Fields) map[string]cty.Value {
	fields := map[string]cty.Value{}
	for name, encoded := range spec {
		var decoded any
		if json.Unmarshal(encoded, &decoded) == nil && !strings.HasPrefix(string(encoded), `"`+schemas.DigestPrefix) {
			fields[name] = engine.Value(decoded)
		}
	}
	return fields
}

// lineOf asks the host for a line, of which the log shows only a digest.
func (h *History) lineOf(ctx context.Context, w *Writer, t Thing, step state.Step) (string, error) {
	if step.Sealed.Claim.SealedSpec == nil {
		return "", schemas.Failf(schemas.CodeNotFound, "the history does not hold the line")
	}
	box, err := h.log.Recall(ctx, step.Sealed.Claim.SealedSpec)
	if err != nil {
		return "", err
	}
	kept := &broker.Kept{Kind: step.Kind, Key: step.Key, Box: box, Amendment: step.Amendment(false)}
	kept.Amendment["report"] = json.RawMessage("true")
	if kept.Readable, err = json.Marshal(step.Spec.Amended(kept.Amendment)); err != nil {
		return "", err
	}
	var found schemas.LineState
	if err = w.Provider.Observe(ctx, w.recipient(t), broker.Request{Kept: kept}, &found); err == nil && found.Line == "" {
		err = schemas.Failf(schemas.CodeNotFound, "the file no longer has the line")
	}
	return found.Line, err
}
