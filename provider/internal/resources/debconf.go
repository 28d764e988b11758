package resources

import (
	"errors"
	"slices"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

type debconf struct {
	declare.Base[kinds.Debconf, kinds.DebconfState, secretMemo]
}

func (d *debconf) Plan(plan *lifecycle.Planning) {
	d.Base.Plan(plan)
	if d.IsNull("value", "value_wo") {
		plan.Refuse("value", errors.New(`is required, unless value_wo is set; "" is an empty answer`))
	}
}

func (d *debconf) ToSpec(on lifecycle.On[secretMemo]) (kinds.Debconf, lifecycle.Need) {
	spec, need := d.Base.ToSpec(on)
	switch {
	case on.Purpose != lifecycle.Apply:
		spec.Delivered = true
	case spec.Value == nil: // The state has no value_wo either, and must give the same spec.
		spec.Delivered = on.Memo.verifierOf(spec.ValueWOVersion) != "" && !slices.Contains(on.Drift, kinds.DriftAnswer)
		if spec.ValueWO != nil && !spec.Delivered {
			need = lifecycle.Now
		}
	}
	return spec, need
}

func (*debconf) Remember(on lifecycle.On[secretMemo], done lifecycle.Done[kinds.Debconf, kinds.DebconfState]) secretMemo {
	switch {
	case done.Failed:
	case done.Spec.ValueWO == nil:
		return secretMemo{}
	case !done.Spec.Delivered || !done.Before.Exists:
		return secretMemo{lifecycle.Verifier(on.Salt, done.Spec.Digest()), done.Spec.ValueWOVersion}
	}
	return on.Memo
}

func (d *debconf) Secret(memo secretMemo) lifecycle.Secret {
	if d.Spec.ValueWO == nil {
		return lifecycle.Secret{}
	}
	return lifecycle.Secret{
		Attribute: "value_wo", Drift: kinds.DriftAnswer, Digest: d.Spec.Digest(), Verifier: memo.verifierOf(d.Spec.ValueWOVersion),
	}
}

func (*debconf) Inspector(on lifecycle.On[secretMemo]) func(kinds.DebconfState) []schemas.Drift {
	if on.Memo.Verifier == "" {
		return nil
	}
	return func(found kinds.DebconfState) []schemas.Drift {
		if found.PasswordDigest == "" { // The package has wiped it.
			return nil
		}
		return on.Memo.drift(on.Salt, found.PasswordDigest, kinds.DriftAnswer)
	}
}

// FromState shows no password, and no answer that a configuration could not hold.
func (d *debconf) FromState(on lifecycle.On[secretMemo], found kinds.DebconfState) {
	importing := on.Purpose == lifecycle.Import
	if importing {
		d.Spec.Type = kinds.DebconfType(found.Type)
	}
	shown := d.Spec
	shown.Value = new(kinds.DebconfValue(found.Current()))
	if found.Exists && !found.Private && (importing || d.Spec.Differs(found)) && field.Validate(shown) == nil && declare.IsText(found.Current()) {
		d.Spec = shown
	}
}
