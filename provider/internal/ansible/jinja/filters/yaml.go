package filters

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
)

// yamlNode is a value as PyYAML represents it.
type yamlNode struct {
	text string
	// mustQuote marks a string that would be read as another type.
	mustQuote bool

	isList, isDict, flow bool
	children             []*yamlNode // a dictionary's keys and values take turns
	anchor               string
	written              bool
}

func (n *yamlNode) isCollection() bool { return n.isList || n.isDict }

type yamlRepresenter struct {
	*call
	sortKeys bool
	// flowStyle is nil for [a, b] only where nothing is nested.
	flowStyle value
	seen      map[value]*yamlNode
	anchors   int
}

func toYAML(nice bool) filter {
	return func(c *call, input value) value {
		r := yamlRepresenter{call: c, sortKeys: c.Truth(c.Keyword("sort_keys", true)), seen: map[value]*yamlNode{}}
		var indent value
		if nice {
			indent, r.flowStyle = c.Optional("indent", int64(4)), c.Keyword("default_flow_style", false)
		} else {
			indent, r.flowStyle = c.Keyword("indent", nil), c.Keyword("default_flow_style", nil)
		}
		c.Rest() // Ansible ignores them
		w := yamlWriter{out: c.NewBuilder(), step: 2, width: 80, margin: -1, afterSpace: true, inMargin: true}
		if indent != nil && c.Int(indent) > 1 && c.Int(indent) < 10 {
			w.step = c.Int(indent)
		}
		if width := c.Keyword("width", nil); width != nil && c.Int(width) < 0 {
			w.width = math.MaxInt
		} else if width != nil && c.Int(width) > 2*w.step {
			w.width = c.Int(width)
		}
		w.document(r.node(input), c.Truth(c.Keyword("explicit_start", false)), c.Truth(c.Keyword("explicit_end", false)))
		return w.out.String()
	}
}

var yamlWords = map[string]string{"None": "null", "True": "true", "False": "false", "nan": ".nan", "inf": ".inf", "-inf": "-.inf"}

func (r *yamlRepresenter) node(each value) *yamlNode {
	r.AllocateItems(6)
	switch each := each.(type) {
	case string:
		r.CheckUTF8(each)
		r.Step(len(each) / 4)
		if strings.ContainsAny(each, "\u0085\u2028\u2029") {
			r.Fail("%s is not supported for text with Unicode's own line breaks", r.Name)
		}
		return &yamlNode{text: each, mustQuote: pyyaml.Tag(each) != "!!str"}
	case nil, bool, int64, float64:
		text := r.Str(each)
		if word, is := yamlWords[text]; is {
			text = word
		} else if !strings.Contains(text, ".") {
			text = strings.Replace(text, "e", ".0e", 1)
		}
		return &yamlNode{text: text}
	case *python.List, *python.Dict:
		if node := r.seen[each]; node != nil {
			if node.anchor == "" {
				r.anchors++
				node.anchor = fmt.Sprintf("id%03d", r.anchors)
			}
			return node
		}
		r.seen[each] = &yamlNode{}
		return r.collection(r.seen[each], each)
	case python.Tuple, python.Group:
		return r.collection(&yamlNode{}, each)
	}
	r.Expected("a value that YAML can hold", each)
	return nil
}

func (r *yamlRepresenter) collection(node *yamlNode, each value) *yamlNode {
	r.Enter()
	defer r.Leave()
	dict, isDict := each.(*python.Dict)
	node.isDict, node.isList = isDict, !isDict
	items := r.Items(each)
	if isDict && r.sortKeys && (allAre(items, isString) || allAre(items, isNumber)) {
		r.Sort(items, python.Use, false)
	}
	for _, child := range items {
		node.children = append(node.children, r.node(child))
		if isDict {
			if node.children[len(node.children)-1].isCollection() {
				r.Expected("a string or number as a key", child)
			}
			node.children = append(node.children, r.node(member(r.call, dict, child)))
		}
	}
	node.flow = len(items) == 0 || r.Truth(r.flowStyle) || r.flowStyle == nil && !slices.ContainsFunc(node.children, (*yamlNode).isCollection)
	return node
}

func allAre(items []value, holds func(value) bool) bool {
	return !slices.ContainsFunc(items, func(each value) bool { return !holds(each) })
}
