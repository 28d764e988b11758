package inverse

import (
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"
)

// shape is what a schema says of a part of a resource.
type shape struct {
	// fields are those that can be configured. If nil, any key can.
	fields map[string]*shape
	// element is for a list, a set or a map. If nil, nothing is known of the elements.
	element *shape

	// optionalFields lets a literal leave out those that are null.
	optionalFields bool
	unordered      bool
	labelled       bool
	isBlock        bool
	computed       bool
	secret         bool
	// zeroIsUnset is for providers on the older SDK, which store "", 0 and false for what is not set.
	zeroIsUnset bool
}

func (s *shape) child(name string) *shape {
	switch {
	case s.fields[name] != nil:
		return s.fields[name]
	case s.element != nil:
		return s.element
	}
	return &shape{}
}

// shaper reads the schema of one resource type.
type shaper struct{ olderSDK bool }

func shapeOf(schema *tfjson.SchemaBlock) *shape {
	id := schema.Attributes["id"] // The older SDK adds this one to every resource, as optional and computed.
	s := shaper{olderSDK: id != nil && id.Optional && id.Computed}
	whole := s.block(schema)
	if s.olderSDK {
		delete(whole.fields, "id")
	}
	return whole
}

func (s shaper) block(schema *tfjson.SchemaBlock) *shape {
	object := s.object(schema.Attributes)
	for name, nested := range schema.NestedBlocks {
		field := nest(s.block(nested.Block), nested.NestingMode)
		field.isBlock, field.labelled = true, nested.NestingMode == tfjson.SchemaNestingModeMap
		object.fields[name] = field
	}
	return object
}

func (s shaper) object(attributes map[string]*tfjson.SchemaAttribute) *shape {
	object := &shape{fields: map[string]*shape{}, optionalFields: true}
	for name, attribute := range attributes {
		if attribute.WriteOnly || !attribute.Required && !attribute.Optional {
			continue
		}
		var field *shape
		if nested := attribute.AttributeNestedType; nested != nil {
			field = nest(s.object(nested.Attributes), nested.NestingMode)
		} else {
			field = s.typed(attribute.AttributeType)
		}
		field.computed, field.secret, field.zeroIsUnset = attribute.Computed, attribute.Sensitive, s.olderSDK
		object.fields[name] = field
	}
	return object
}

func nest(object *shape, mode tfjson.SchemaNestingMode) *shape {
	if mode == tfjson.SchemaNestingModeSingle || mode == tfjson.SchemaNestingModeGroup {
		return object
	}
	return &shape{element: object, unordered: mode == tfjson.SchemaNestingModeSet}
}

func (s shaper) typed(kind cty.Type) *shape {
	switch {
	case kind.IsObjectType():
		object := &shape{fields: map[string]*shape{}, optionalFields: s.olderSDK}
		for name, field := range kind.AttributeTypes() {
			object.fields[name] = s.typed(field)
			object.fields[name].zeroIsUnset = s.olderSDK
		}
		return object
	case kind.IsCollectionType():
		// The older SDK lets a list of objects be written as blocks, and that is how its users do.
		isBlock := s.olderSDK && !kind.IsMapType() && kind.ElementType().IsObjectType()
		return &shape{element: s.typed(kind.ElementType()), unordered: kind.IsSetType(), isBlock: isBlock}
	}
	return &shape{}
}
