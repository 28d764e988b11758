package drift

import (
	"encoding/json"
	"strings"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/recheck"
)

// thing is what one job of the history has set on a host.
type thing struct {
	job             *state.Job
	name, kind, key string
	// inDoubt says that a later job has failed, or has not ended.
	inDoubt bool
	// spec is nil if nothing of the thing can be checked.
	spec *spec
	// unchecked says what cannot be checked, and why.
	unchecked string
}

// spec is what is asked of a host, and is shared by the things that are alike.
type spec struct {
	specID
	// number tells it from the others, and step is that of any of its things.
	number int
	step   state.Step
	// kept is nil until it has been read from the history.
	kept *broker.Kept
}

// specID goes by the spec in clear, whose keyed digests stand for its secrets.
type specID struct {
	kind, fields string
	// resourceID is set if the hosts' records have the resource.
	resourceID string
	purpose    schemas.Purpose
	sudo       bool
}

func (f *fleet) newThing(step state.Step) *thing {
	t := &thing{job: step.Job, name: step.Name, kind: step.Kind, key: step.Key, inDoubt: step.Doubt != nil}
	if step.Sealed.Claim.SealedSpec == nil {
		t.unchecked = "the history does not keep what its job set"
		return t
	}
	asked, unchecked := question(step)
	if t.unchecked = unchecked; asked.Thing == nil {
		return t
	}
	fields, _ := json.Marshal(asked.Spec) // They were JSON a moment ago.
	id := specID{kind: asked.Kind, fields: string(fields), purpose: step.Job.Purpose, sudo: step.Sudo()}
	if step.Sealed.Claim.Spec == nil { // It was too large to show.
		id.fields += step.Sealed.ID
	}
	if resource := step.Job.Claim.Resource; resource != nil {
		id.resourceID = resource.ID
	}
	if f.specs[id] == nil {
		f.specs[id] = &spec{specID: id, number: len(f.specs), step: asked}
	}
	t.spec = f.specs[id]
	return t
}

func (t *thing) label() summary.Thing {
	purpose := t.job.Purpose
	return summary.Thing{Kind: t.kind, Key: t.key, ResourceID: purpose.ResourceID, Description: purpose.Description}
}

// notCompared are fields that the history lacks, and that a check does without: it goes by a digest of the source.
var notCompared = []string{"source", "headers_wo", "env_wo", "validate", "command", "argv"}

// question turns a step that makes a thing into one that asks whether it is still so, and says what that leaves out.
// If nothing can be asked, the step is zero.
func question(step state.Step) (_ state.Step, unchecked string) {
	if missing := lists.Without(step.Missing, notCompared); len(missing) > 0 && step.Spec["only_if_missing"] == nil {
		unchecked = "the history does not keep its " + strings.Join(missing, ", ")
	}
	switch left := step.Job.Left; step.Kind {
	case kinds.Command{}.Kind():
		if step.Spec["check"] == nil {
			return state.Step{}, "a command without check"
		} else if unchecked != "" {
			return state.Step{}, unchecked
		}
		step = step.With(nil)
		step.Kind = recheck.CommandCheck{}.Kind()
	case kinds.File{}.Kind():
		if step.Spec["remote_source"] != nil { // A copy outlives its source.
			step = step.With(schemas.Fields{"copied": json.RawMessage("true")})
		}
	case kinds.Download{}.Kind():
		if step.Verb == schemas.Sets && step.Spec["sha256"] == nil && step.Spec["sha512"] == nil {
			unchecked = "its content, without sha256 or sha512"
		}
	case kinds.Pkg{}.Kind():
		if step.Spec["latest"] != nil { // To find out, the host would have to refresh its index.
			unchecked = "whether a newer version is out"
		}
		step = step.With(schemas.Fields{"latest": nil, "holds": left()["file"]})
	case kinds.Git{}.Kind():
		if commit := left()["commit"]; commit != nil { // A branch that moves on is no change to the host.
			step = step.With(schemas.Fields{"ref": commit})
		}
	}
	return step, unchecked
}
