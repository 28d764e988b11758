package inverse

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// secret is the mark of a value that is never shown.
type secret struct{}

// private is that of the digest of private content, which is no value to write.
type private struct{}

var unset = cty.NullVal(cty.DynamicPseudoType)

// configurable returns as much of a value as a configuration can say, with its secrets marked.
func configurable(d engine.Data, as *shape) cty.Value {
	if d.Unknown == true {
		return cty.DynamicVal
	}
	var value cty.Value
	switch decoded := d.Value.(type) {
	case nil:
		return unset
	case map[string]any:
		value = configurableFields(d, as)
	case []any:
		elements := make([]cty.Value, len(decoded))
		for i, element := range d.Elements() {
			elements[i] = configurable(element, as.child(""))
		}
		value = cty.TupleVal(elements)
	default:
		value = engine.Value(decoded)
	}
	switch text, _ := d.Value.(string); {
	case as.secret || d.Sensitive == true || hcltext.HasLogin(text):
		return value.Mark(secret{})
	case schemas.IsPrivateDigest(text):
		return value.Mark(private{})
	}
	return value
}

func configurableFields(d engine.Data, as *shape) cty.Value {
	unknown, _ := d.Unknown.(map[string]any)
	fields := map[string]cty.Value{}
	for _, name := range slices.AppendSeq(d.Keys(), maps.Keys(unknown)) {
		if _, done := fields[name]; done || as.fields != nil && as.fields[name] == nil {
			continue
		}
		if field := configurable(d.Field(name), as.child(name)); !field.IsNull() || !as.optionalFields {
			fields[name] = field
		}
	}
	return cty.ObjectVal(fields)
}

// pair is a part of an instance, as the configuration would make it and as it is.
type pair struct {
	path           string
	shape          *shape
	planned, found cty.Value
}

func has(object cty.Value, name string) bool {
	return object.Type().IsObjectType() && object.Type().HasAttribute(name)
}

func fieldOf(object cty.Value, name string) cty.Value {
	if !has(object, name) {
		return unset
	}
	return object.GetAttr(name)
}

func elementsOf(sequence cty.Value) []cty.Value {
	if !sequence.Type().IsTupleType() {
		return nil
	}
	sequence, _ = sequence.Unmark()
	return sequence.AsValueSlice()
}

func (p pair) field(name string) pair {
	path := strings.TrimPrefix(p.path+"."+name, ".")
	if hcltext.Key(name) != name {
		path = p.path + "[" + hcltext.Quote(name) + "]"
	}
	return pair{path, p.shape.child(name), fieldOf(p.planned, name), fieldOf(p.found, name)}
}

func (p pair) element(index int, planned, found cty.Value) pair {
	return pair{fmt.Sprintf("%s[%d]", p.path, index), p.shape.child(""), planned, found}
}

// names are those of the fields on either side.
func (p pair) names() (names []string) {
	for _, object := range []cty.Value{p.planned, p.found} {
		if object.Type().IsObjectType() {
			names = slices.AppendSeq(names, maps.Keys(object.Type().AttributeTypes()))
		}
	}
	return lists.Sorted(names)
}

func (p pair) areObjects() bool {
	return p.planned.Type().IsObjectType() && p.found.Type().IsObjectType()
}
func (p pair) areTuples() bool { return p.planned.Type().IsTupleType() && p.found.Type().IsTupleType() }
func (p pair) isSecret() bool  { return p.planned.IsMarked() || p.found.IsMarked() }
func (p pair) holdsSecret() bool {
	return p.planned.ContainsMarked() || p.found.ContainsMarked()
}

func (p pair) isPrivate() bool {
	_, marks := p.found.UnmarkDeep()
	_, is := marks[private{}]
	return is
}

// differs is false for what only an apply can tell, and for what the provider fills in.
func (p pair) differs() bool {
	p.planned, _ = p.planned.Unmark()
	p.found, _ = p.found.Unmark()
	switch {
	case !p.planned.IsKnown():
		return false
	case p.planned.IsNull():
		return !p.found.IsNull() && !p.shape.computed && (!p.shape.zeroIsUnset || !isZero(p.found))
	case p.found.IsNull():
		return !p.shape.zeroIsUnset || !isZero(p.planned)
	case p.areObjects():
		return slices.ContainsFunc(p.names(), p.differsIn)
	case p.areTuples():
		planned, found := elementsOf(p.planned), elementsOf(p.found)
		return len(planned) != len(found) || slices.Contains(p.equals(planned, found), none)
	}
	return !p.planned.RawEquals(p.found)
}

func (p pair) differsIn(name string) bool { return p.field(name).differs() }

func isZero(value cty.Value) bool {
	if !value.Type().IsPrimitiveType() {
		return value.LengthInt() == 0
	}
	return slices.Contains([]string{`""`, "0", "false"}, hcltext.Inline(value))
}

// briefWidth is the most characters of a value that a difference shows.
const briefWidth = 60

func brief(value cty.Value) string {
	switch {
	case !value.IsWhollyKnown():
		return "(known after apply)"
	case value.IsNull():
		return "(not set)"
	}
	source := hcltext.Inline(value)
	switch {
	case len([]rune(source)) <= briefWidth:
		return source
	case value.Type() == cty.String:
		return fmt.Sprintf("(%d bytes)", len(value.AsString()))
	}
	return fmt.Sprintf("(%d values)", value.LengthInt())
}
