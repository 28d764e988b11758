package lifecycle

import (
	"cmp"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/schemas"
)

// rawOn is an On whose memo is still encoded.
type rawOn = On[json.RawMessage]

// adapter is a Model with its types erased.
type adapter interface {
	// model is the pointer itself, for decoding and for the optional interfaces.
	model() any
	key() types.String
	checkMemo(memo json.RawMessage) error
	plan(planning *Planning, prior adapter)
	want(on rawOn) (schemas.Spec, Need)
	undo(memo json.RawMessage) (schemas.Spec, bool)
	occasion(on rawOn) string
	secret(memo json.RawMessage) Secret
	remember(on rawOn, spec schemas.Spec, result broker.Result) (json.RawMessage, error)
	// observed takes in a refresh, and returns drift beyond what the worker found.
	observed(on rawOn, found json.RawMessage) ([]schemas.Drift, error)
	report(encoded Report[json.RawMessage], diagnostics *diag.Diagnostics) error
}

type typed[Self any, M Model[Self, Spec, State, Memo], Spec schemas.Spec, State, Memo any] struct{ self M }

func (t typed[_, _, _, _, _]) model() any        { return t.self }
func (t typed[_, _, _, _, _]) key() types.String { return t.self.Key() }

func (typed[_, _, _, _, Memo]) checkMemo(memo json.RawMessage) error {
	_, err := dispatch.Decode[Memo](memo)
	return err
}

func (typed[_, _, _, _, Memo]) on(on rawOn) On[Memo] {
	memo, _ := dispatch.Decode[Memo](on.Memo) // Every memo has passed checkMemo.
	return On[Memo]{
		Purpose: on.Purpose, Fleet: on.Fleet, Salt: on.Salt, Unset: on.Unset,
		Variant: on.Variant, Memo: memo, Stamps: on.Stamps, Drift: on.Drift,
	}
}

func (t typed[Self, M, _, _, _]) plan(planning *Planning, prior adapter) {
	var before M
	if prior != nil {
		before = prior.model().(M)
	}
	t.self.Plan(planning, (*Self)(before))
}

func (t typed[_, _, _, _, _]) want(on rawOn) (schemas.Spec, Need) { return t.self.Want(t.on(on)) }

func (t typed[_, _, _, _, Memo]) undo(memo json.RawMessage) (schemas.Spec, bool) {
	if undoer, undoes := t.model().(Undoer[Memo]); undoes {
		return undoer.Undo(t.on(rawOn{Memo: memo}).Memo)
	}
	return nil, false
}

func (t typed[_, _, _, _, Memo]) occasion(on rawOn) string {
	if occasioned, is := t.model().(Occasioned[Memo]); is {
		return occasioned.Occasion(t.on(on))
	}
	return ""
}

func (t typed[_, _, _, _, Memo]) secret(memo json.RawMessage) Secret {
	if versioned, is := t.model().(Versioned[Memo]); is {
		return versioned.Secret(t.on(rawOn{Memo: memo}).Memo)
	}
	return Secret{}
}

func (t typed[_, _, Spec, State, _]) remember(on rawOn, spec schemas.Spec, result broker.Result) (json.RawMessage, error) {
	before, beforeErr := dispatch.Decode[State](result.Before)
	after, afterErr := before, error(nil)
	if result.After != nil {
		after, afterErr = dispatch.Decode[State](result.After)
	}
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	done := Done[Spec, State]{Spec: spec.(Spec), Before: before, After: after, Failed: result.Failure != nil}
	done.Made = result.Standing != nil && result.Standing.Made
	return json.Marshal(t.self.Remember(t.on(on), done))
}

func (t typed[_, _, _, State, Memo]) observed(on rawOn, encoded json.RawMessage) (drift []schemas.Drift, err error) {
	inspector, inspects := t.model().(Inspector[State, Memo])
	if on.Fleet && !inspects {
		return nil, nil
	}
	found, err := dispatch.Decode[State](encoded)
	if err != nil {
		return nil, err
	}
	if inspects {
		drift = inspector.Inspect(t.on(on), found)
	}
	if !on.Fleet {
		t.self.Show(t.on(on), found)
	}
	return drift, nil
}

func (t typed[_, _, _, State, _]) report(encoded Report[json.RawMessage], diagnostics *diag.Diagnostics) (err error) {
	reporter, reports := t.model().(Reporter[State])
	if !reports {
		return nil
	}
	decoded := Report[State]{Fleet: encoded.Fleet, Members: encoded.Members, Former: encoded.Former, Renamed: encoded.Renamed, Warn: encoded.Warn}
	decoded.States = map[string]State{}
	for host, state := range encoded.States {
		if decoded.States[host], err = dispatch.Decode[State](state); err != nil {
			return err
		}
	}
	reporter.Report(decoded, diagnostics)
	return nil
}
