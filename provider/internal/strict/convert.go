package strict

import (
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"

	"terraform.local/tfsystem/schemas/lists"
)

// retype converts a provider block of the loosened schema to the typed one.
func retype(config *tfprotov6.DynamicValue, typed *tfprotov6.Schema) (*tfprotov6.DynamicValue, error) {
	written, err := msgpack.Unmarshal(config.MsgPack, ctyType(loosen(typed).ValueType()))
	if err != nil {
		return nil, err
	}
	return encode(written, typed.ValueType())
}

func encode(written cty.Value, typed tftypes.Type) (*tfprotov6.DynamicValue, error) {
	wanted := ctyType(typed)
	block, err := conform(written, wanted, "")
	if err != nil {
		return nil, err
	}
	encoded, err := msgpack.Marshal(block, wanted)
	return &tfprotov6.DynamicValue{MsgPack: encoded}, err
}

// ctyType goes by the JSON form of a type, which both libraries share.
func ctyType(of tftypes.Type) (same cty.Type) {
	encoded, _ := of.MarshalJSON() //nolint:staticcheck // It is the only way from one library to the other.
	_ = same.UnmarshalJSON(encoded)
	return same
}

// conform converts as Terraform does, except that an object may have no other names than its type.
func conform(value cty.Value, wanted cty.Type, at string) (cty.Value, error) {
	given := value.Type()
	hasNames := given.IsObjectType() || given.IsMapType()
	switch {
	case !value.IsKnown():
		return cty.UnknownVal(wanted), nil
	case value.IsNull():
		return cty.NullVal(wanted), nil
	case wanted.IsObjectType() && hasNames:
		return conformObject(value.AsValueMap(), wanted, at)
	case wanted.IsMapType() && hasNames && value.LengthInt() > 0:
		elements := value.AsValueMap()
		for key, element := range elements {
			var err error
			if elements[key], err = conform(element, wanted.ElementType(), fmt.Sprintf("%s[%q]", at, key)); err != nil {
				return value, err
			}
		}
		return cty.MapVal(elements), nil
	case wanted.IsListType() && !hasNames && value.CanIterateElements() && value.LengthInt() > 0:
		elements := value.AsValueSlice()
		for i, element := range elements {
			var err error
			if elements[i], err = conform(element, wanted.ElementType(), fmt.Sprintf("%s[%d]", at, i)); err != nil {
				return value, err
			}
		}
		return cty.ListVal(elements), nil
	case wanted.IsMapType() && hasNames:
		return cty.MapValEmpty(wanted.ElementType()), nil
	case wanted.IsListType() && !hasNames && value.CanIterateElements():
		return cty.ListValEmpty(wanted.ElementType()), nil
	}
	converted, err := convert.Convert(value, wanted)
	if err != nil {
		return value, fmt.Errorf("%s: %w", at, err)
	}
	return converted, nil
}

func conformObject(written map[string]cty.Value, wanted cty.Type, at string) (cty.Value, error) {
	attributes := make(map[string]cty.Value, len(wanted.AttributeTypes()))
	for name, attributeType := range wanted.AttributeTypes() {
		attributes[name] = cty.NullVal(attributeType)
	}
	for _, name := range lists.Keys(written) {
		if !wanted.HasAttribute(name) {
			return cty.NilVal, fmt.Errorf("%s has no attribute %q; it takes %s", at, name, strings.Join(lists.Keys(attributes), ", "))
		}
		var err error
		if inner := strings.TrimPrefix(at+"."+name, "."); name == freeForm {
			attributes[name], err = asJSON(written[name], inner)
		} else {
			attributes[name], err = conform(written[name], wanted.AttributeType(name), inner)
		}
		if err != nil {
			return cty.NilVal, err
		}
	}
	return cty.ObjectVal(attributes), nil
}

// freeForm names the attribute that takes any object. The framework allows no such type within a map, so it gets the JSON.
const freeForm = "vars"

func asJSON(object cty.Value, at string) (cty.Value, error) {
	switch given := object.Type(); {
	case !object.IsWhollyKnown():
		return cty.UnknownVal(cty.String), nil
	case object.IsNull():
		return cty.NullVal(cty.String), nil
	case !given.IsObjectType() && !given.IsMapType():
		return cty.NilVal, fmt.Errorf("%s must be an object, such as { port = 80 }", at)
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: object}.MarshalJSON()
	return cty.StringVal(string(encoded)), err
}

// FromJSON reads a provider block as users write it.
func FromJSON(encoded []byte, typed tftypes.Type) (tftypes.Value, error) {
	var written ctyjson.SimpleJSONValue
	if err := written.UnmarshalJSON(encoded); err != nil {
		return tftypes.Value{}, err
	}
	config, err := encode(written.Value, typed)
	if err != nil {
		return tftypes.Value{}, err
	}
	return config.Unmarshal(typed)
}
