package pyyaml

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// maxAliased bounds the values that a file's aliases stand for. They take no memory here, but whoever prints them visits each.
const maxAliased = 5_000_000

// builder turns one document's nodes into values.
type builder struct {
	source
	anchors map[*yaml.Node]anchored
	marks   map[position]bool
	built   int // values so far, with those that aliases stand for
	aliased int
}

type anchored struct {
	value vars.Value
	size  int
}

func (s source) loadYAML(text string) (vars.Value, error) {
	documents := yaml.NewDecoder(strings.NewReader(text))
	var first, second yaml.Node
	if err := documents.Decode(&first); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, s.syntaxError(err, text)
	}
	if err := documents.Decode(&second); err == nil {
		return nil, fmt.Errorf("%s: a second YAML document starts here, and Ansible allows one; remove the ---", s.at(second.Line))
	} else if !errors.Is(err, io.EOF) {
		return nil, s.syntaxError(err, text)
	}
	b := builder{source: s, anchors: map[*yaml.Node]anchored{}, marks: exclamationMarks(text)}
	return b.value(first.Content[0])
}

func (b *builder) value(node *yaml.Node) (vars.Value, error) {
	if node.Kind == yaml.AliasNode {
		return b.alias(node)
	}
	before := b.built
	b.built++
	value, err := b.tagged(node, b.tagOf(node))
	if node.Anchor != "" {
		b.anchors[node] = anchored{value, b.built - before}
	}
	return value, err
}

func (b *builder) alias(node *yaml.Node) (vars.Value, error) {
	anchor, done := b.anchors[node.Alias]
	if !done {
		return nil, fmt.Errorf("%s: the alias is inside its own anchor", b.at(node.Line))
	}
	b.built += anchor.size
	b.aliased += anchor.size
	if b.aliased > maxAliased {
		return nil, fmt.Errorf("%s: the aliases of this file stand for more than %d values; put what hosts share in a group's variables", b.at(node.Line), maxAliased)
	}
	return anchor.value, nil
}

type position struct{ line, column int }

// exclamationMarks is needed as the library forgets a tag that is only a !, as in "password: !".
func exclamationMarks(text string) map[position]bool {
	marks, at := map[position]bool{}, position{1, 1}
	for _, r := range text {
		if r == '!' {
			marks[at] = true
		}
		if at.column++; r == '\n' {
			at = position{at.line + 1, 1}
		}
	}
	return marks
}

func (b *builder) tagOf(node *yaml.Node) string {
	isMarked := node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle == 0 && b.marks[position{node.Line, node.Column}]
	switch {
	case isMarked && node.Style == 0 && node.Value == "":
		return "!!str"
	case isMarked, node.Style == 0:
		return implicitTag(node)
	}
	return node.Tag // written out, or that of quotes and brackets
}

func implicitTag(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "!!map"
	case yaml.SequenceNode:
		return "!!seq"
	default:
		return Tag(node.Value)
	}
}

func (b *builder) tagged(node *yaml.Node, tag string) (vars.Value, error) {
	switch {
	case tag == "!vault", tag == "!vault-encrypted":
		return vaulted(b.at(node.Line)), nil
	case tag == "!unsafe":
		defer func(templates bool) { b.templates = templates }(b.templates)
		b.templates = false
		return b.tagged(node, implicitTag(node)) // Ansible overlooks quotes here: !unsafe '1' is a number.
	case tag == "!!binary", tag == "!!set", tag == "!!omap", tag == "!!pairs":
		return vars.Refused{Err: fmt.Errorf("%s: the tag %s is not supported; use a string, a list or a mapping", b.at(node.Line), tag)}, nil
	case node.Kind == yaml.MappingNode && (tag == "!!map" || tag == "!!python/dict"):
		return b.mapping(node)
	case node.Kind == yaml.SequenceNode && tag == "!!seq":
		return b.sequence(node)
	case node.Kind == yaml.ScalarNode:
		if value, ok := b.scalar(tag, node.Value, node.Line); ok {
			return value, nil
		}
	}
	return nil, fmt.Errorf("%s: the value has a tag that is unknown or does not fit it; if it is text, put it in quotes", b.at(node.Line))
}

func (b *builder) sequence(node *yaml.Node) (vars.Value, error) {
	list := make([]vars.Value, len(node.Content))
	for i, item := range node.Content {
		var err error
		if list[i], err = b.value(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// mapping puts merged keys first, wherever << stands. Of a key that is there twice, the first place and the last value count.
func (b *builder) mapping(node *yaml.Node) (vars.Value, error) {
	dict := &vars.Dict{}
	own := make([][2]vars.Value, 0, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := b.key(pair[0])
		if err != nil {
			return nil, err
		}
		value, err := b.value(pair[1])
		if err != nil {
			return nil, err
		}
		if b.tagOf(pair[0]) != "!!merge" {
			own = append(own, [2]vars.Value{key, value})
		} else if !merge(dict, value) {
			return nil, fmt.Errorf("%s: << takes a mapping or a list of mappings", b.at(pair[0].Line))
		}
	}
	for _, pair := range own {
		dict.Set(pair[0], pair[1])
	}
	return dict, nil
}

func (b *builder) key(node *yaml.Node) (vars.Value, error) {
	if tag := b.tagOf(node); tag == "!!merge" || tag == "!!value" {
		return node.Value, nil
	}
	key, err := b.value(node)
	switch key := key.(type) {
	case vars.Template:
		return key.Text, nil // Ansible renders no keys.
	case vars.Refused:
		return nil, key.Err
	case *vars.Dict, []vars.Value:
		return nil, fmt.Errorf("%s: a list or mapping cannot be a key; a value that starts with {{ needs quotes around it", b.at(node.Line))
	}
	return key, err
}

// merge adds a mapping, or a list of them of which the first wins.
func merge(into *vars.Dict, value vars.Value) (ok bool) {
	list, isList := value.([]vars.Value)
	if !isList {
		list = []vars.Value{value}
	}
	for _, item := range slices.Backward(list) {
		dict, isDict := item.(*vars.Dict)
		if !isDict {
			return false
		}
		for key, value := range dict.All() {
			into.Set(key, value)
		}
	}
	return true
}
