package pyyaml

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Line finds the line of the key at the end of a path of keys, or else of the last one that it can follow.
// It parses the text again, so it is for errors.
func Line(text string, path ...string) int {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
		return 1
	}
	node := document.Content[0]
	line := node.Line
	for _, key := range path {
		parent := node
		if parent.Kind != yaml.MappingNode {
			break
		}
		for pair := range slices.Chunk(parent.Content, 2) {
			if pair[0].Value == key {
				line, node = pair[0].Line, pair[1]
			}
		}
		if node == parent {
			break
		}
	}
	return line
}
