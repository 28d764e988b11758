package catalog

import (
	"reflect"

	"terraform.local/tfsystem/schemas"
)

// A spec implements any of the following to replace a default. Assert each one beside the spec, since a method with
// another signature would be passed over.
type (
	// Drifter compares itself with what a host holds. The default is Compare.
	Drifter[State any] interface {
		// Drift is empty when nothing differs. It is logged in clear, so it must not quote content.
		Drift(found State) []schemas.Drift
	}

	// Declarer tells the host's record what it leaves on the host, and how to undo that.
	// By default it has one thing, whose undo removes it if it was missing, and otherwise restores the values that were found.
	Declarer[State any] interface {
		// Declare lists the things, the chief one first. For the zero Change it says what a plan can know.
		Declare(change Change[State]) []schemas.Declaration
	}

	// Effector tells the history what holds once its converge has succeeded, so that a reader needs no key and no
	// knowledge of kinds. By default, the first thing that it declares is set or removed.
	Effector[State any] interface {
		// Effects are logged in clear, so a secret that names a thing must go through digest.
		Effects(found State, digest Digester) []schemas.Effect
	}

	// Custom replaces all three.
	Custom[State any] interface {
		Drifter[State]
		Declarer[State]
		Effector[State]
	}

	// Leaver is an undo that may leave its thing. It says why, given the state that its job ended with.
	Leaver[State any] interface {
		Leaves(found State) (reason string)
	}

	// StateReader returns itself with what a host holds, for a refresh or an import to show.
	// By default, each attribute takes the field of the state that reports it.
	StateReader[State any] interface {
		FromState(found State) schemas.Spec
	}

	// Detailer asks for more when FromState will be called, which it is not for a resource with hosts.
	Detailer interface{ WithDetails() schemas.Spec }

	// Confidential names the file that holds its private attributes. Without one, they always count as private.
	Confidential interface{ ContentFile() string }

	// Remover is an undo that has more to do than the step which removes its thing whoever made it.
	Remover interface {
		WithRemoval(removal *schemas.UndoStep) schemas.Spec
	}

	// Placer has resources whose key is not that of their things in the history. Places is called on the zero spec, with
	// keys of both sorts, and returns a name for each thing that is the same for both.
	Placer interface{ Places(key string) []string }

	// Recoverer has jobs whose key is no import key. ImportKeys is called on a spec from the history, which lacks its secrets.
	Recoverer interface{ ImportKeys(key string) []string }
)

// Digester makes a keyed digest, which the log may show in place of a secret.
type Digester = func(secret []byte) string

// Change is a converge, as far as it has come.
type Change[State any] struct {
	// Before is what the job has found, if it has Looked. After is what it has left, if it is Done.
	Before, After State
	Looked, Done  bool
	// Undos returns the recorded undo of a thing. It may be nil.
	Undos func(thing string) *schemas.UndoStep
	// Held are the things that the resource has declared until now.
	Held []string
}

// Earlier returns the recorded undo of a thing, or nil.
func (c Change[State]) Earlier(thing string) *schemas.UndoStep {
	if c.Undos == nil {
		return nil
	}
	return c.Undos(thing)
}

// Drift names what differs between a spec and what a host holds.
func Drift[State any](spec schemas.Spec, found State) []schemas.Drift {
	if drifter, has := spec.(Drifter[State]); has {
		return drifter.Drift(found)
	}
	// The default would find nothing, and every job would succeed without a change.
	if reflect.ValueOf(spec).MethodByName("Drift").IsValid() {
		panic("the method Drift of the kind " + spec.Kind() + " has the wrong signature")
	}
	return Compare(spec, found)
}

// Declare lists the things of a spec. The states of the change are of its kind or nil, which settles Looked and Done.
func Declare(spec schemas.Spec, change Change[any]) []schemas.Declaration {
	if kind := resourceOf(spec); kind != nil {
		return kind.declare(spec, change)
	}
	return nil
}

// Declarations is what a plan can know of a spec's things.
func Declarations(spec schemas.Spec) []schemas.Declaration { return Declare(spec, Change[any]{}) }

// Effects says what holds once a converge has succeeded, given the state that it found.
func Effects(spec schemas.Spec, found any, digest Digester) []schemas.Effect {
	if kind := resourceOf(spec); kind != nil {
		return kind.effects(spec, found, digest)
	}
	return nil
}

// Leaves says why an undo has left its thing, or nothing if it has not.
func Leaves(undo schemas.Spec, found any) (reason string) {
	if kind := resourceOf(undo); kind != nil && found != nil {
		return kind.leaves(undo, found)
	}
	return ""
}

// FromState returns a resource's spec with what a host holds.
func FromState(spec schemas.Spec, found any, importing bool) schemas.Spec {
	return resourceOf(spec).fromState(spec, found, importing)
}

// ForcedRemoval is the step that removes a thing whoever made it, and still does what its undo would. That may be nil.
func ForcedRemoval(undo, removal *schemas.UndoStep) *schemas.UndoStep {
	if undo == nil || undo.Kind != removal.Kind {
		return removal
	}
	spec, _ := DecodeUndo(*undo) // One that cannot be read adds nothing.
	if remover, has := spec.(Remover); has {
		return schemas.StepOf(remover.WithRemoval(removal))
	}
	return removal
}

// methods gives the states that jobs pass around as any their type again.
type methods[State any] struct{}

func (methods[State]) declare(spec schemas.Spec, erased Change[any]) []schemas.Declaration {
	change := Change[State]{Undos: erased.Undos, Held: erased.Held}
	change.Before, change.Looked = erased.Before.(State)
	change.After, change.Done = erased.After.(State)
	if declarer, has := spec.(Declarer[State]); has {
		return declarer.Declare(change)
	}
	return []schemas.Declaration{defaultDeclaration(spec, change)}
}

func (m methods[State]) effects(spec schemas.Spec, found any, digest Digester) []schemas.Effect {
	before, _ := found.(State)
	if effector, has := spec.(Effector[State]); has {
		return effector.Effects(before, digest)
	}
	return []schemas.Effect{defaultEffect(spec, before, m.declare(spec, Change[any]{Before: found})[0].Thing)}
}

func (methods[State]) leaves(undo schemas.Spec, found any) string {
	if leaver, has := undo.(Leaver[State]); has {
		return leaver.Leaves(found.(State))
	}
	return ""
}

func (methods[State]) fromState(spec schemas.Spec, found any, importing bool) schemas.Spec {
	if reader, has := spec.(StateReader[State]); has {
		return reader.FromState(found.(State))
	}
	return defaultFromState(spec, found, importing)
}
