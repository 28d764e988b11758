// Package tfstruct maps tagged structs to Terraform: their fields to the attributes of a schema, and their values to and
// from those of a block. Package field explains the tags. A field of type tftypes.Value is a dynamic attribute.
package tfstruct

import (
	"encoding"
	"encoding/base64"
	"errors"
	"math/big"
	"reflect"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

var dynamicType = reflect.TypeFor[tftypes.Value]()

// Load sets fields of a struct. One whose value is null, unknown or malformed becomes zero.
func Load(whole reflect.Value, fields field.Fields, values tfvalue.Values) {
	for _, f := range fields {
		if decodeField(f, values[f.Name], f.In(whole)) != nil {
			f.In(whole).SetZero()
		}
	}
}

// Store sets the values whose fields have changed since Load. The others keep their spelling, or stay unknown. Zero becomes null.
func Store(whole reflect.Value, fields field.Fields, values tfvalue.Values) {
	loaded := reflect.New(whole.Type()).Elem()
	Load(loaded, fields, values)
	for _, f := range fields {
		if value := f.In(whole); f.Type != dynamicType && !reflect.DeepEqual(value.Interface(), f.In(loaded).Interface()) {
			values[f.Name] = encode(value, values[f.Name].Type(), false)
		}
	}
}

// StoreOutputs sets values from what a host has said. Zero becomes null, but for false and in a field that is never_null.
func StoreOutputs(whole reflect.Value, fields field.Fields, values tfvalue.Values) {
	for _, f := range fields {
		if old, has := values[f.Name]; has {
			values[f.Name] = encode(f.In(whole), old.Type(), f.Has(field.NeverNull) || f.Type.Kind() == reflect.Bool || f.Type.Kind() == reflect.Struct)
		}
	}
}

func isBytes(of reflect.Type) bool {
	return of.Kind() == reflect.Slice && of.Elem().Kind() == reflect.Uint8
}

func decodeField(f field.Field, value tftypes.Value, target reflect.Value) error {
	if isBytes(f.Type) && f.Has(field.Private) {
		if text := tfvalue.As[string](value); schemas.IsPrivateDigest(text) {
			target.SetBytes([]byte(text)) // No host has that, so a refresh fetches what it has.
			return nil
		}
	}
	return decode(value, target)
}

func decode(value tftypes.Value, target reflect.Value) error {
	switch {
	case target.Type() == dynamicType:
		target.Set(reflect.ValueOf(value))
		return nil
	case !value.IsKnown() || value.IsNull():
		target.SetZero()
		return nil
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return decode(value, target.Elem())
	}
	if text, is := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr()); is {
		return text.UnmarshalText([]byte(tfvalue.As[string](value)))
	}
	switch kind := target.Kind(); {
	case kind == reflect.String:
		target.SetString(tfvalue.As[string](value))
	case kind == reflect.Bool:
		target.SetBool(tfvalue.As[bool](value))
	case target.CanInt():
		number, _ := tfvalue.As[*big.Float](value).Int64() // The schema takes no other number.
		target.SetInt(number)
	case isBytes(target.Type()):
		content, err := base64.StdEncoding.DecodeString(tfvalue.As[string](value))
		if err != nil {
			return errors.New("is not base64; make it with filebase64() or base64encode()")
		}
		target.SetBytes(content)
	case kind == reflect.Struct:
		Load(target, field.Of(target.Type()), tfvalue.As[map[string]tftypes.Value](value))
	case kind == reflect.Slice:
		return decodeList(tfvalue.As[[]tftypes.Value](value), target)
	default:
		return decodeMap(tfvalue.As[map[string]tftypes.Value](value), target)
	}
	return nil
}

func decodeList(elements []tftypes.Value, target reflect.Value) error {
	target.Set(reflect.MakeSlice(target.Type(), len(elements), len(elements)))
	for i, element := range elements {
		if err := decode(element, target.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// decodeMap takes null for unset, as Terraform does, unless the elements are pointers.
func decodeMap(elements map[string]tftypes.Value, target reflect.Value) error {
	target.Set(reflect.MakeMapWithSize(target.Type(), len(elements)))
	for key, element := range elements {
		decoded := reflect.New(target.Type().Elem()).Elem()
		if err := decode(element, decoded); err != nil {
			return err
		}
		if !element.IsNull() || decoded.Kind() == reflect.Pointer {
			target.SetMapIndex(reflect.ValueOf(key).Convert(target.Type().Key()), decoded)
		}
	}
	return nil
}

func encode(value reflect.Value, of tftypes.Type, keepZero bool) tftypes.Value {
	if value.IsZero() && (!keepZero || value.Kind() == reflect.Pointer) {
		return tftypes.NewValue(of, nil)
	}
	return tftypes.NewValue(of, contentOf(reflect.Indirect(value), of))
}

// contentOf returns what tftypes.NewValue takes.
func contentOf(value reflect.Value, of tftypes.Type) any {
	if marshaler, is := reflect.TypeAssert[encoding.TextMarshaler](value); is {
		text, _ := marshaler.MarshalText() // Specs and states always encode.
		return string(text)
	}
	switch kind := value.Kind(); {
	case kind == reflect.String:
		return value.String()
	case kind == reflect.Bool:
		return value.Bool()
	case value.CanInt():
		return value.Int()
	case isBytes(value.Type()):
		return base64.StdEncoding.EncodeToString(value.Bytes())
	case kind == reflect.Struct:
		attributes := tfvalue.Nulls(of)
		StoreOutputs(value, field.Of(value.Type()), attributes)
		return map[string]tftypes.Value(attributes)
	case kind == reflect.Slice:
		elements := make([]tftypes.Value, value.Len())
		for i := range elements {
			elements[i] = encode(value.Index(i), of.(tftypes.List).ElementType, true)
		}
		return elements
	}
	elements := make(map[string]tftypes.Value, value.Len())
	for key, element := range value.Seq2() {
		elements[key.String()] = encode(element, of.(tftypes.Map).ElementType, true)
	}
	return elements
}
