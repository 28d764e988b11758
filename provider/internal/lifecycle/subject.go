package lifecycle

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

// situation is an On whose memo is still encoded.
type situation = On[json.RawMessage]

// subject is a Model with its types erased.
type subject interface {
	// model is the pointer itself, for decoding and for the optional interfaces.
	model() any
	key() types.String
	checkMemo(memo json.RawMessage) error
	plan(planning *Planning, prior subject)
	want(on situation) (schemas.Spec, Need)
	undo(memo json.RawMessage) (schemas.Spec, bool)
	occasion(on situation) string
	secret(memo json.RawMessage) Secret
	remember(on situation, spec schemas.Spec, result broker.Result) (json.RawMessage, error)
	// observed takes in a refresh, and returns drift beyond what the worker found.
	observed(on situation, found json.RawMessage) ([]string, error)
	report(report Report[json.RawMessage], diagnostics *diag.Diagnostics) error
}

type typed[Self any, M Model[Self, Spec, State, Memo], Spec schemas.Spec, State, Memo any] struct{ self M }

func (t typed[_, _, _, _, _]) model() any        { return t.self }
func (t typed[_, _, _, _, _]) key() types.String { return t.self.Key() }

func (typed[_, _, _, _, Memo]) checkMemo(memo json.RawMessage) error {
	_, err := fromJSON[Memo](memo)
	return err
}

func (typed[_, _, _, _, Memo]) on(on situation) On[Memo] {
	memo, _ := fromJSON[Memo](on.Memo) // Every memo has passed checkMemo.
	return On[Memo]{
		Purpose: on.Purpose, Fleet: on.Fleet, Salt: on.Salt, Unset: on.Unset,
		Variant: on.Variant, Memo: memo, Stamps: on.Stamps, Drift: on.Drift,
	}
}

func (t typed[Self, M, _, _, _]) plan(planning *Planning, prior subject) {
	var before M
	if prior != nil {
		before = prior.model().(M)
	}
	t.self.Plan(planning, (*Self)(before))
}

func (t typed[_, _, _, _, _]) want(on situation) (schemas.Spec, Need) { return t.self.Want(t.on(on)) }

func (t typed[_, _, _, _, Memo]) undo(memo json.RawMessage) (schemas.Spec, bool) {
	if undoer, undoes := t.model().(Undoer[Memo]); undoes {
		return undoer.Undo(t.on(situation{Memo: memo}).Memo)
	}
	return nil, false
}

func (t typed[_, _, _, _, Memo]) occasion(on situation) string {
	if occasioned, is := t.model().(Occasioned[Memo]); is {
		return occasioned.Occasion(t.on(on))
	}
	return ""
}

func (t typed[_, _, _, _, Memo]) secret(memo json.RawMessage) Secret {
	if versioned, is := t.model().(Versioned[Memo]); is {
		return versioned.Secret(t.on(situation{Memo: memo}).Memo)
	}
	return Secret{}
}

func (t typed[_, _, Spec, State, _]) remember(on situation, spec schemas.Spec, result broker.Result) (json.RawMessage, error) {
	before, beforeErr := fromJSON[State](result.Before)
	after, afterErr := before, error(nil)
	if result.After != nil {
		after, afterErr = fromJSON[State](result.After)
	}
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	done := Done[Spec, State]{Spec: spec.(Spec), Before: before, After: after, Failed: result.Failure != nil}
	done.Made = result.Standing != nil && result.Standing.Made
	return json.Marshal(t.self.Remember(t.on(on), done))
}

func (t typed[_, _, _, State, Memo]) observed(on situation, encoded json.RawMessage) (drift []string, err error) {
	inspector, inspects := t.model().(Inspector[State, Memo])
	if on.Fleet && !inspects {
		return nil, nil
	}
	found, err := fromJSON[State](encoded)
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
	report := Report[State]{Fleet: encoded.Fleet, Members: encoded.Members, Former: encoded.Former, Renamed: encoded.Renamed, Warn: encoded.Warn}
	report.States = map[string]State{}
	for host, state := range encoded.States {
		if report.States[host], err = fromJSON[State](state); err != nil {
			return err
		}
	}
	reporter.Report(report, diagnostics)
	return nil
}

// fromJSON reads no text at all as the zero value.
func fromJSON[T any](encoded json.RawMessage) (value T, err error) {
	if len(encoded) > 0 {
		if err := json.Unmarshal(encoded, &value); err != nil {
			return value, fmt.Errorf("malformed %T: %w", value, err)
		}
	}
	return value, nil
}

// finalState is what a job left on its host.
func finalState(result broker.Result) json.RawMessage {
	if result.After != nil {
		return result.After
	}
	return result.Before
}
