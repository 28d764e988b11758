package kinds

import (
	"encoding/json"
	"maps"
	"strconv"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

const privateNote = "What a refresh or an import finds in a file that not everyone on the host may read " +
	"is shown as a [digest](../guides/hosts.md#private-content)."

// drifts collects what differs.
type drifts []schemas.Drift

func (d *drifts) note(differs bool, what schemas.Drift) {
	if differs {
		*d = append(*d, what)
	}
}

// stepIf is nil unless the condition holds.
func stepIf(condition bool, spec schemas.Spec) *schemas.UndoStep {
	if !condition {
		return nil
	}
	return schemas.StepOf(spec)
}

// wants is a Declaration's Wants, without the attributes that are unset.
func wants(byAttribute map[string]string) map[string]string {
	maps.DeleteFunc(byAttribute, func(_, value string) bool { return value == "" })
	return byAttribute
}

// idText is empty for an id that is unset.
func idText(id *field.ID) string {
	if id == nil {
		return ""
	}
	return strconv.FormatInt(int64(*id), 10)
}

// oneOfNames is the effect on one package of several.
func oneOfNames(verb schemas.Verb, thing, key, written string) schemas.Effect {
	names, _ := json.Marshal([]string{written}) // Text always encodes.
	return schemas.Effect{Verb: verb, Thing: thing, Key: key, List: "names", Own: schemas.Fields{"names": names, "release": nil}}
}
