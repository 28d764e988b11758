package schemas

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A top-level field of a spec or a state is kept out of clear text by its
// `secret` tag, and a spec's is masked in the job's failure. With "always" it is
// sealed in the log and shown there as a keyed digest. These are the other values.
const (
	// tagCommand fields are commands that a user wrote. The job's Secrecy says what the log keeps of them.
	tagCommand = "command"
	// tagURL fields are treated as "always" if they hold a URL, any part of which may be a token.
	tagURL = "url"
	// tagWriteOnly fields never reach the log, sealed or digested.
	tagWriteOnly = "write-only"
	// tagReply fields are bulk that only the submitter needs; the log omits them.
	tagReply = "reply"
)

// Secrecy is what the log keeps of a job's commands and output.
type Secrecy int

// The secrecies, for a `sensitive` that is unset, false and true.
const (
	KeepSealed Secrecy = iota
	KeepClear
	KeepNothing
)

// SecrecyOf reads a `sensitive`.
func SecrecyOf(sensitive *bool) Secrecy {
	switch {
	case sensitive == nil:
		return KeepSealed
	case *sensitive:
		return KeepNothing
	}
	return KeepClear
}

// Discreet is a Spec that is a user's command, and has a say in its job's Secrecy.
type Discreet interface {
	// Sensitivity is the spec's own `sensitive`.
	Sensitivity() *bool
	// Title names the command better than its Key may. It is as secret as the command, and may be empty.
	Title() string
}

// SensitivityOf joins a job's `sensitive` with that of its spec. True in either wins.
func SensitivityOf(job *bool, spec Spec) *bool {
	discreet, has := spec.(Discreet)
	if !has || SecrecyOf(job) == KeepNothing {
		return job
	}
	return cmp.Or(discreet.Sensitivity(), job)
}

// Redact encodes a spec or a state for anyone to read. Secret fields, and with hideCommands
// the commands, become what digest makes of them, or are left out if digest is nil.
func Redact(value any, hideCommands bool, digest func([]byte) string) (json.RawMessage, error) {
	return rewrite(value, func(tag string, encoded json.RawMessage) json.RawMessage {
		switch {
		case tag == tagCommand && !hideCommands, tag == tagURL && !bytes.Contains(encoded, []byte("://")):
			return encoded
		case digest == nil || tag == tagWriteOnly || tag == tagReply:
			return nil
		}
		return json.RawMessage(`"` + digest(encoded) + `"`)
	})
}

func (s Secrecy) drops(tag string) bool {
	return tag == tagWriteOnly || tag == tagCommand && s == KeepNothing
}

// Lasting encodes a spec for sealing into the log. What that does not keep becomes
// null, so that a reader can tell which fields are missing.
func Lasting(spec Spec, secrecy Secrecy) (json.RawMessage, error) {
	return rewrite(spec, func(tag string, encoded json.RawMessage) json.RawMessage {
		if secrecy.drops(tag) {
			return json.RawMessage("null")
		}
		return encoded
	})
}

// UnkeptFields names the fields of a spec that are set, and that Lasting drops.
func UnkeptFields(spec Spec, secrecy Secrecy) (names []string) {
	for _, field := range secretsSet(spec) {
		if secrecy.drops(field.tag) {
			names = append(names, field.name)
		}
	}
	return names
}

// HoldsWriteOnly reports whether any write-only field of a spec is set.
func HoldsWriteOnly(spec Spec) bool { return len(UnkeptFields(spec, KeepSealed)) > 0 }

// Commands encodes just the commands of a spec, as an object. It is nil if there are none.
func Commands(spec Spec) (json.RawMessage, error) {
	commands := map[string]any{}
	for _, field := range secretsSet(spec) {
		if field.tag == tagCommand {
			commands[field.name] = field.value.Interface()
		}
	}
	if len(commands) == 0 {
		return nil, nil
	}
	return json.Marshal(commands)
}

// Secret is a text of a spec that no failure may quote.
type Secret struct {
	Text string
	// WriteOnly says that the user has called it a secret. Of the others, nobody knows.
	WriteOnly bool
}

// SecretsOf lists the texts in the secret fields of a spec.
func SecretsOf(spec Spec, secrecy Secrecy) (secrets []Secret) {
	for _, field := range secretsSet(spec) {
		if field.tag == tagCommand && secrecy == KeepClear {
			continue
		}
		for _, text := range textsIn(field.value) {
			if field.tag != tagURL || strings.Contains(text, "://") {
				secrets = append(secrets, Secret{Text: text, WriteOnly: field.tag == tagWriteOnly})
			}
		}
	}
	return secrets
}

// textsIn leaves out the keys of maps, and binary data.
func textsIn(value reflect.Value) (texts []string) {
	if value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8 {
		if bytes.IndexByte(value.Bytes(), 0) >= 0 {
			return nil
		}
		return []string{string(value.Bytes())}
	}
	switch value.Kind() {
	case reflect.String:
		return []string{value.String()}
	case reflect.Pointer:
		if !value.IsNil() {
			return textsIn(value.Elem())
		}
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				texts = append(texts, textsIn(inner)...)
			}
		}
	case reflect.Slice, reflect.Map:
		for _, element := range value.Seq2() {
			texts = append(texts, textsIn(element)...)
		}
	}
	return texts
}

type secretField struct {
	name, tag string
	index     []int
	// value is set by secretsSet.
	value reflect.Value
}

// secretsSet lists the secret fields of a spec that are set.
func secretsSet(spec Spec) (set []secretField) {
	whole := reflect.Indirect(reflect.ValueOf(spec))
	for _, field := range secretFields(whole.Type()) {
		if field.value = whole.FieldByIndex(field.index); !field.value.IsZero() {
			set = append(set, field)
		}
	}
	return set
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
	for _, secret := range secrets {
		if old, ok := fields[secret.name]; ok {
			fields[secret.name] = replace(secret.tag, old)
		}
	}
	maps.DeleteFunc(fields, func(_ string, replaced json.RawMessage) bool { return replaced == nil })
	return json.Marshal(fields)
}

var secretFieldCache sync.Map

// secretFields lists those of a struct and of the structs that it embeds.
// reflect.VisibleFields would miss one that Go hides and JSON does not, as Query hides Command.Command.
func secretFields(structType reflect.Type) (secrets []secretField) {
	if structType.Kind() == reflect.Pointer {
		structType = structType.Elem()
	}
	if cached, has := secretFieldCache.Load(structType); has {
		return cached.([]secretField)
	}
	for field := range structType.Fields() {
		if tag := field.Tag.Get("secret"); tag != "" {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			secrets = append(secrets, secretField{name: name, tag: tag, index: field.Index})
		}
		if field.Anonymous && field.Type.Kind() == reflect.Struct {
			for _, inner := range secretFields(field.Type) {
				inner.index = slices.Concat(field.Index, inner.index)
				secrets = append(secrets, inner)
			}
		}
	}
	secretFieldCache.Store(structType, secrets)
	return secrets
}
