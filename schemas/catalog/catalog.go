// Package catalog knows every kind that package kinds declares, and gives each the behaviour that it does not
// define itself. Its functions take any spec, so that their callers need know no kind.
package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// Docs has the Markdown description of each attribute, by name. That of a nested one is named as in "os.family".
type Docs map[string]string

// With returns the descriptions of both. Those of more win.
func (d Docs) With(more Docs) Docs {
	all := Docs{}
	maps.Copy(all, d)
	maps.Copy(all, more)
	return all
}

// Resource is what the tags of a spec cannot say of its resource.
type Resource struct {
	Doc string
	// Attributes describes each field that has a role in its attr tag, but for ensure.
	Attributes Docs
	// ImportKey is the form of what follows the host in an import id, such as "PATH:NAME". The attributes that it spells in
	// capitals are the resource's identity. It is the kind's name if a host has only one, and empty if there is no import.
	ImportKey string
	// RunsOnce marks a kind whose work cannot be seen on a host, and must not be repeated.
	RunsOnce bool

	// Leading are the attributes that a block from tfsystem adopt starts with. By default they are the keys.
	Leading []string
	// RecoverAs is the kind that tfsystem recover writes in place of this one.
	RecoverAs string
}

// DataSource describes a data source.
type DataSource struct {
	Doc string
	// Inputs are attributes of the spec, and Outputs are fields of its state. A name in both is an input that the host fills in.
	Inputs, Outputs Docs
}

// Kind is a spec type, with what has been registered for it.
type Kind struct {
	Name        string
	Spec, State reflect.Type
	// Resource and DataSource are nil if the kind has none.
	Resource   *Resource
	DataSource *DataSource

	typed
}

// typed calls the methods whose signatures have the kind's own types.
type typed interface {
	declare(spec schemas.Spec, change Change[any]) []schemas.Declaration
	effects(spec schemas.Spec, found any, digest Digester) []schemas.Effect
	leaves(spec schemas.Spec, found any) string
	fromState(spec schemas.Spec, found any, importing bool) schemas.Spec
}

// kinds is written only while packages are initialised.
var kinds = map[string]*Kind{}

// Register gives a spec its resource, its undo and its place in the history. Call it to initialise a package variable.
func Register[Spec schemas.Spec, State any](resource Resource) *Kind {
	kind := enter[Spec, State]()
	kind.Resource = &resource
	return kind
}

// RegisterData gives a spec a data source, which answers with fields of its state.
func RegisterData[Spec schemas.Spec, State any](source DataSource) *Kind {
	kind := enter[Spec, State]()
	kind.DataSource = &source
	return kind
}

func enter[Spec schemas.Spec, State any]() *Kind {
	var spec Spec
	if kinds[spec.Kind()] == nil {
		kinds[spec.Kind()] = &Kind{Name: spec.Kind(), Spec: reflect.TypeFor[Spec](), State: reflect.TypeFor[State](), typed: methods[State]{}}
	}
	return kinds[spec.Kind()]
}

// All returns the registered kinds, by name.
func All() map[string]*Kind { return maps.Clone(kinds) }

// Lookup returns the kind of that name, or nil.
func Lookup(name string) *Kind { return kinds[name] }

// Zero returns the kind's empty spec, whose capabilities are those of any other.
func (k *Kind) Zero() schemas.Spec { return reflect.Zero(k.Spec).Interface().(schemas.Spec) }

// Decode reads a spec of the kind. It does not validate it.
func (k *Kind) Decode(encoded []byte) (schemas.Spec, error) {
	spec, err := decode(encoded, k.Spec)
	return spec.(schemas.Spec), err
}

// DecodeState reads a state of the kind. That of a job which found nothing is the zero value.
func (k *Kind) DecodeState(encoded []byte) (any, error) { return decode(encoded, k.State) }

func decode(encoded []byte, of reflect.Type) (_ any, err error) {
	value := reflect.New(of)
	if len(encoded) > 0 {
		if err = json.Unmarshal(encoded, value.Interface()); err != nil {
			err = fmt.Errorf("malformed %s: %w", of, err)
		}
	}
	return value.Elem().Interface(), err
}

// Pruning names the fields with which a spec of a kind also removes what it does not list.
func Pruning(kind string) []string {
	if kinds[kind] == nil {
		return nil
	}
	return field.Of(kinds[kind].Spec).With(field.Prunes).Names()
}

// resourceOf returns the kind of a spec, or nil if it is not that of a resource.
func resourceOf(spec schemas.Spec) *Kind {
	if spec == nil {
		return nil
	}
	if kind := kinds[spec.Kind()]; kind != nil && kind.Resource != nil {
		return kind
	}
	return nil
}

// DecodeUndo returns the spec of a step.
func DecodeUndo(step schemas.UndoStep) (schemas.Spec, error) {
	kind := kinds[step.Kind]
	if kind == nil || len(step.Spec) == 0 {
		return nil, fmt.Errorf("this release cannot undo a %q; upgrade it", step.Kind)
	}
	return kind.Decode(step.Spec)
}

// SpecIn returns the spec of a step. It is the zero value if the step is nil or of another kind.
func SpecIn[Spec schemas.Spec](step *schemas.UndoStep) (spec Spec) {
	if step != nil && step.Kind == spec.Kind() {
		_ = json.Unmarshal(step.Spec, &spec) // The record has checked its lines.
	}
	return spec
}
