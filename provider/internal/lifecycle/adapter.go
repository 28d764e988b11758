package lifecycle

import (
	"cmp"
	"encoding/json"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/schemas"
)

// rawOn is an On whose memo is still encoded.
type rawOn = On[json.RawMessage]

// adapter is a Model with its types erased.
type adapter interface {
	Untyped
	// unerased is the Model, which may be a Previewer or an Inliner too.
	unerased() Untyped
	checkMemo(memo json.RawMessage) error
	toSpec(on rawOn) (schemas.Spec, Need)
	undo(memo json.RawMessage) (schemas.Spec, bool)
	occasion(on rawOn) string
	secret(memo json.RawMessage) Secret
	remember(on rawOn, spec schemas.Spec, result broker.Result) (json.RawMessage, error)
	// observed takes in a refresh, and returns drift beyond what the worker found.
	observed(on rawOn, found json.RawMessage) ([]schemas.Drift, error)
	report(encoded Report[json.RawMessage]) error
}

type typed[Spec schemas.Spec, State, Memo any] struct{ Model[Spec, State, Memo] }

func (typed[_, _, Memo]) checkMemo(memo json.RawMessage) error {
	_, err := dispatch.Decode[Memo](memo)
	return err
}

func (typed[_, _, Memo]) on(on rawOn) On[Memo] {
	memo, _ := dispatch.Decode[Memo](on.Memo) // Every memo has passed checkMemo.
	return On[Memo]{
		Purpose: on.Purpose, Fleet: on.Fleet, Salt: on.Salt, Unset: on.Unset,
		Variant: on.Variant, Memo: memo, Stamps: on.Stamps, Drift: on.Drift,
	}
}

func (t typed[_, _, _]) toSpec(on rawOn) (schemas.Spec, Need) {
	if check := t.Check(on.Variant); check != nil && on.Purpose == Refresh {
		return check, IfDifferent
	}
	return t.ToSpec(t.on(on))
}

func (t typed[_, _, _]) unerased() Untyped        { return t.Model }
func (t typed[_, _, _]) occasion(on rawOn) string { return t.Occasion(t.on(on)) }
func (t typed[_, _, _]) secret(memo json.RawMessage) Secret {
	return t.Secret(t.on(rawOn{Memo: memo}).Memo)
}

func (t typed[_, _, _]) undo(memo json.RawMessage) (schemas.Spec, bool) {
	return t.Undo(t.on(rawOn{Memo: memo}).Memo)
}

func (t typed[Spec, State, _]) remember(on rawOn, spec schemas.Spec, result broker.Result) (json.RawMessage, error) {
	before, beforeErr := t.DecodeState(result.Before)
	after, afterErr := before, error(nil)
	if result.After != nil {
		after, afterErr = t.DecodeState(result.After)
	}
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	done := Done[Spec, State]{Spec: spec.(Spec), Before: before, After: after, Failed: result.Failure != nil}
	done.Made = result.Standing != nil && result.Standing.Made
	done.Acted = result.Standing != nil && result.Standing.Acted
	return json.Marshal(t.Remember(t.on(on), done))
}

func (t typed[_, _, _]) observed(raw rawOn, encoded json.RawMessage) (drift []schemas.Drift, err error) {
	on := t.on(raw)
	inspect := t.Inspector(on)
	if on.Fleet && inspect == nil {
		return nil, nil
	}
	found, err := t.DecodeState(encoded)
	if err != nil {
		return nil, err
	}
	if inspect != nil {
		drift = inspect(found)
	}
	if !on.Fleet {
		t.FromState(on, found)
		t.Store()
	}
	return drift, nil
}

func (t typed[_, State, _]) report(encoded Report[json.RawMessage]) (err error) {
	decoded := Report[State]{Fleet: encoded.Fleet, Members: encoded.Members, Former: encoded.Former, Renamed: encoded.Renamed, Warn: encoded.Warn}
	decoded.States = map[string]State{}
	for host, state := range encoded.States {
		if decoded.States[host], err = t.DecodeState(state); err != nil {
			return err
		}
	}
	t.Report(decoded)
	return nil
}
