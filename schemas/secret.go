package schemas

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A top-level field of a spec or a state is kept out of clear text by its
// `secret` tag. With "always" it is sealed in the log and shown there as a
// keyed digest. These are the other values.
const (
	// tagSensitive fields are treated so only in a job that is Sensitive.
	tagSensitive = "sensitive"
	// tagWriteOnly fields never reach the log, sealed or digested.
	tagWriteOnly = "write-only"
	// tagReply fields are bulk that only the submitter needs; the log omits them.
	tagReply = "reply"
)

// Redact encodes a spec or a state for anyone to read. Secret fields become
// what digest makes of them, or are left out if digest is nil.
func Redact(value any, sensitive bool, digest func([]byte) string) (json.RawMessage, error) {
	return rewrite(value, func(tag string, encoded json.RawMessage) json.RawMessage {
		switch {
		case tag == tagSensitive && !sensitive:
			return encoded
		case digest == nil || tag == tagWriteOnly || tag == tagReply:
			return nil
		}
		return json.RawMessage(`"` + digest(encoded) + `"`)
	})
}

// Lasting encodes a spec for sealing into the log. Write-only fields become
// null, so that a reader can tell which are missing.
func Lasting(spec Spec) (json.RawMessage, error) {
	return rewrite(spec, func(tag string, encoded json.RawMessage) json.RawMessage {
		if tag == tagWriteOnly {
			return json.RawMessage("null")
		}
		return encoded
	})
}

// HoldsWriteOnly reports whether any write-only field of a spec is set.
func HoldsWriteOnly(spec Spec) bool { return len(WriteOnlyFields(spec)) > 0 }

// WriteOnlyFields names the write-only fields of a spec that are set.
func WriteOnlyFields(spec Spec) (names []string) {
	value := reflect.Indirect(reflect.ValueOf(spec))
	for _, field := range jsonFields(value.Type()) {
		if field.Tag.Get("secret") == tagWriteOnly && !value.FieldByIndex(field.Index).IsZero() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

// DigestPrefix starts every keyed digest.
const DigestPrefix = "hmac:"

func rewrite(value any, replace func(tag string, encoded json.RawMessage) json.RawMessage) (json.RawMessage, error) {
	encoded, err := json.Marshal(value)
	if err != nil || value == nil {
		return encoded, err
	}
	secrets := secretFields(reflect.TypeOf(value))
	if len(secrets) == 0 {
		return encoded, nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return nil, err
	}
	for name, tag := range secrets {
		if old, ok := fields[name]; ok {
			if fields[name] = replace(tag, old); fields[name] == nil {
				delete(fields, name)
			}
		}
	}
	return json.Marshal(fields)
}

var secretFieldCache sync.Map

// secretFields maps the JSON names of a struct's secret fields to their tags.
func secretFields(structType reflect.Type) map[string]string {
	if structType.Kind() == reflect.Pointer {
		structType = structType.Elem()
	}
	cached, _ := secretFieldCache.Load(structType)
	if secrets, ok := cached.(map[string]string); ok {
		return secrets
	}
	secrets := map[string]string{}
	for _, field := range jsonFields(structType) {
		if tag := field.Tag.Get("secret"); tag != "" {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			secrets[name] = tag
		}
	}
	secretFieldCache.Store(structType, secrets)
	return secrets
}

// jsonFields lists a struct's fields and those of the structs that it embeds.
// reflect.VisibleFields would miss one that Go hides and JSON does not, as Query hides Command.Command.
func jsonFields(structType reflect.Type) (fields []reflect.StructField) {
	for field := range structType.Fields() {
		fields = append(fields, field)
		if field.Anonymous && field.Type.Kind() == reflect.Struct {
			for _, inner := range jsonFields(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				fields = append(fields, inner)
			}
		}
	}
	return fields
}
