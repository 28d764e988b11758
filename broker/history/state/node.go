package state

import (
	"encoding/json"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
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
	var left struct {
		Type  schemas.FileType `json:"type"`
		Owned *schemas.Owned   `json:"ownership"`
	}
	if t.Verb != schemas.Sets || json.Unmarshal(t.Job.left, &left) != nil || left.Owned == nil {
		return nil
	}
	return &Node{Path: schemas.Whole(t.Name), IsDir: left.Type == schemas.Directory, Owned: *left.Owned, SeenBy: t.Job}
}

// keptModes is the field in which the state of a tree has the entries that are less open than its source, and a spec asks for that.
const keptModes = "kept_modes"

// cameFilled reports whether the thing's first job left a file that was not empty.
func (t *Thing) cameFilled() bool {
	var left kinds.FileState
	return t.Kind == kinds.File{}.Kind() && json.Unmarshal(t.place.job.left, &left) == nil && left.Size > 0
}

// nodes gives the newest sight of each file or directory to the thing that it is, or if it is none, to its parts.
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
