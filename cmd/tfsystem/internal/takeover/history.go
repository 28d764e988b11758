package takeover

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// History is what the event log says of the chosen projects' hosts.
type History struct {
	log history.Reader
	// others are the things that were not chosen.
	others []*state.Thing
	held   map[string]state.Host
	// unnamed has the things of jobs that name no project and were not chosen. They count for a block that names them.
	unnamed map[string][]*state.Thing
	// acts has, by host and kind, the runs that did something which leaves no thing behind, such as a reboot.
	acts map[place][]schemas.Run
}

// readHistory folds the whole log, which must stay open.
func readHistory(ctx context.Context, log history.Reader, chosen state.Choice) (*History, error) {
	h := &History{log: log, held: map[string]state.Host{}, unnamed: map[string][]*state.Thing{}, acts: map[place][]schemas.Run{}}
	fold, acting := &state.Fold{}, map[string]bool{}
	for name, kind := range provider.Kinds() {
		acting[name] = kind.Resource.RunsOnce && len(kind.Attributes.With(field.Invocation)) == 0
	}
	err := log.Read(ctx, history.Filter{Types: state.Types}, func(event *schemas.Event) error {
		if acting[event.Kind] && event.Outcome != nil && event.Outcome.Failure == nil && (chosen(event.Run) || isUnnamed(event.Run)) {
			at := place{host: event.Host, kind: event.Kind}
			h.acts[at] = append(h.acts[at], event.Run)
		}
		return fold.Add(event)
	})
	for _, host := range fold.Hosts() {
		held, others := fold.Of(host, time.Time{}, chosen)
		if held.Latest != nil {
			h.held[host] = held
		}
		h.others = append(h.others, others...)
		h.unnamed[host] = slices.DeleteFunc(others, func(thing *state.Thing) bool { return !thing.IsOf(isUnnamed) })
	}
	return h, err
}

func isUnnamed(run schemas.Run) bool { return run.Project == "" }

// byPlace has the things that some job has settled, and that a block may stand for.
func (h *History) byPlace() map[place][]*state.Thing {
	logged := map[place][]*state.Thing{}
	for host, unnamed := range h.unnamed {
		for _, thing := range slices.Concat(h.held[host].Things, unnamed) {
			if at := placesOf(host, thing.Kind, thing.Key)[0]; thing.Job != nil {
				logged[at] = append(logged[at], thing)
			}
		}
	}
	return logged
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

// askHost asks for a private part of a thing's key, of which the log shows only a digest. The spec must have the field report.
func (h *History) askHost(ctx context.Context, w *writer, t Thing, step state.Step, attribute string) (string, error) {
	if step.Sealed.Claim.SealedSpec == nil {
		return "", schemas.Failf(schemas.CodeNotFound, "the history does not hold the %s", attribute)
	}
	box, err := h.log.Recall(ctx, step.Sealed.Claim.SealedSpec)
	if err != nil {
		return "", err
	}
	kept := &broker.Kept{Kind: step.Kind, Key: step.Key, Box: box, Amendment: step.Amendment(false)}
	kept.Amendment["report"] = json.RawMessage("true")
	var found schemas.Fields
	err = w.provider.Observe(ctx, w.recipient(t), broker.Request{Kept: kept}, &found)
	var text string
	if err == nil && json.Unmarshal(found[attribute], &text) != nil {
		err = schemas.Failf(schemas.CodeNotFound, "the file no longer has the %s", attribute)
	}
	return text, err
}
