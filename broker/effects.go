package broker

import (
	"encoding/json"
	"errors"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// maxEffects is some two thousand packages.
const maxEffects = 256 << 10

// effects says what the job is about to settle, given what it has found.
func (d *Delivery) effects(found any) []schemas.Effect {
	if d.Job.Action == schemas.Observe || d.Job.Restates {
		return nil
	}
	digest := d.queue.pool.digest
	effects := catalog.Effects(d.opened.spec, found, digest)
	if renaming, is := d.opened.spec.(schemas.Renaming); is && d.Job.Action == schemas.Adopt {
		effects = renaming.UnderFormerName(effects)
	}
	if encoded, _ := json.Marshal(effects); len(encoded) > maxEffects { // They always encode.
		// The spec then counts as one thing, which replay takes whole.
		return []schemas.Effect{{Verb: schemas.Sets, Thing: d.Job.Kind + ":" + digest([]byte(d.Job.Key))}}
	}
	return effects
}

func amend(spec []byte, amendment schemas.Fields) ([]byte, error) {
	if len(amendment) == 0 {
		return spec, nil
	}
	var fields schemas.Fields
	if json.Unmarshal(spec, &fields) != nil {
		return nil, errors.New("it is not a JSON object") // The decoder's words could quote it.
	}
	return json.Marshal(fields.Amended(amendment))
}
