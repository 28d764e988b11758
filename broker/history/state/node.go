package state

import (
	"encoding/json"
	"slices"

	"terraform.local/tfsystem/schemas"
)

// Node is the mode and owner that a job last saw on a file or directory, whether or not it managed them.
type Node struct {
	Path  string
	IsDir bool
	schemas.Owned
	// SeenBy tells on which machine its ids have their meaning.
	SeenBy *Job
}

// node is nil unless the state that the thing's job left has an ownership.
func (t *Thing) node() *Node {
	var after struct {
		Type  schemas.FileType `json:"type"`
		Owned *schemas.Owned   `json:"ownership"`
	}
	if t.Verb != schemas.Sets || json.Unmarshal(t.Job.after, &after) != nil || after.Owned == nil {
		return nil
	}
	return &Node{Path: schemas.Whole(t.Name), IsDir: after.Type == schemas.Directory, Owned: *after.Owned, SeenBy: t.Job}
}

// keptModes is the field in which the state of a tree has the entries that are less open than its source, and a spec asks for that.
const keptModes = "kept_modes"

// foundWithContent reports whether the thing's first job found content, or may have, and left that alone.
func (t *Thing) foundWithContent() bool {
	var after struct {
		Size int64 `json:"size"`
	}
	first := t.position.job
	return slices.Contains(first.Claim.Effects[t.position.index].Leaves, "content") &&
		(first.Erased || json.Unmarshal(first.after, &after) == nil && after.Size > 0)
}

// nodes gives the newest observation of each file or directory to the thing that it is, or if it is none, to its parts.
func (h Host) nodes() map[*Thing]*Node {
	newest, isThing := map[string]*Node{}, map[string]bool{}
	for _, thing := range h.Things {
		isThing[thing.Name] = thing.Verb == schemas.Sets
		if seen := thing.node(); seen != nil && (newest[seen.Path] == nil || newest[seen.Path].SeenBy.compare(seen.SeenBy) < 0) {
			newest[seen.Path] = seen
		}
	}
	nodes := map[*Thing]*Node{}
	for _, thing := range h.Things {
		if whole := schemas.Whole(thing.Name); thing.Verb == schemas.Sets && (whole == thing.Name || !isThing[whole]) {
			nodes[thing] = newest[whole]
		}
	}
	return nodes
}
