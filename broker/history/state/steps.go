package state

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Step is one job of a replay.
type Step struct {
	// Thing may stand for several of one job, such as packages that were installed together.
	*Thing
	// Repeat marks a step that is only there for its Triggers, since an earlier one has made the thing.
	Repeat bool
	// Triggers are flags of the spec, such as restart, that were last set at this point.
	Triggers []string
	// Blockers are the fields that the log does not keep and the thing cannot be made without: its own, or those of its file.
	Blockers []string
	// Node is the file or directory that the thing is, or is a part of. It is nil if the log does not describe it, or another step does.
	Node *Node
	// UnmanagedContent marks a file that was found with content, of which no job has written any.
	UnmanagedContent bool
	// RemovesOwnPart marks a part of a file whose whole content an earlier step writes. To remove it takes nothing that is not the replay's own.
	RemovesOwnPart bool

	at position
}

// Steps lists what brings a host to this state, in order.
func (h Host) Steps() (steps []Step) {
	var all []Step
	lacking, nodes := map[string][]string{}, h.nodes()
	written, hasParts := map[string]bool{}, map[string]bool{}
	for _, thing := range h.Things {
		if whole := schemas.Whole(thing.Name); thing.Verb == schemas.Sets && whole == thing.Name {
			written[whole] = thing.Spec.HasContent()
		} else if thing.Verb == schemas.Sets {
			hasParts[whole] = true
		}
	}
	for _, thing := range h.Things {
		if thing.Job == nil {
			continue
		}
		lacking[thing.Name] = lists.Without(thing.Missing, thing.effect.Spares)
		all = append(all, Step{
			Thing: thing, Node: nodes[thing], at: thing.position,
			UnmanagedContent: thing.foundWithContent() && !written[thing.Name] && !hasParts[thing.Name],
			RemovesOwnPart:   thing.Verb != schemas.Sets && written[schemas.Whole(thing.Name)],
		})
		for _, field := range lists.Keys(thing.triggers) {
			all = append(all, Step{Thing: thing, Repeat: true, Triggers: []string{field}, at: thing.triggers[field]})
		}
	}
	slices.SortStableFunc(all, func(a, b Step) int { return a.at.compare(b.at) })
	for _, step := range all {
		// A line must not create the file whose content is missing.
		holder, _, _ := strings.Cut(step.Name, "//")
		step.Blockers = slices.Concat(lacking[step.Name], lists.Without(lacking[holder], lacking[step.Name]))
		if len(steps) == 0 || !steps[len(steps)-1].merge(step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// merge makes one job of two steps, if it can.
func (s *Step) merge(next Step) bool {
	if s.Thing == next.Thing {
		s.Triggers = slices.Concat(s.Triggers, next.Triggers)
		return true
	}
	list := s.effect.List
	var these, those []json.RawMessage
	if list == "" || s.Job != next.Job || s.Verb != next.Verb || !slices.Equal(s.Blockers, next.Blockers) ||
		json.Unmarshal(s.Spec[list], &these) != nil || json.Unmarshal(next.Spec[list], &those) != nil {
		return false
	}
	joined, _ := json.Marshal(append(these, those...)) // They were JSON a moment ago.
	*s = s.With(schemas.Fields{list: joined})
	s.Key += "," + next.Key
	return true
}

// With returns the step with its spec amended.
func (s Step) With(changes schemas.Fields) Step {
	s.Thing = new(*s.Thing)
	s.Spec = s.Spec.Amended(changes)
	return s
}

// Amendment turns the spec in the claim of Sealed into the step's, with its Triggers or without.
func (s Step) Amendment(trigger bool) schemas.Fields {
	kept, amendment := fieldsOf(s.Sealed.Claim.Spec), schemas.Fields{}
	for field := range kept {
		if s.Spec[field] == nil {
			amendment[field] = nil
		}
	}
	for field, value := range s.Spec {
		// An amendment travels in clear, so the sealed spec keeps its own validate.
		if !bytes.Equal(value, kept[field]) && field != "validate" {
			amendment[field] = value
		}
	}
	for _, field := range s.Triggers {
		if trigger {
			amendment[field] = json.RawMessage("true")
		}
	}
	return amendment
}
