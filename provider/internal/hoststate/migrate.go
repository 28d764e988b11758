package hoststate

import (
	"encoding/json"

	"terraform.local/tfsystem/schemas"
)

// Version1 is a Host as release 0.1.0 stored it.
type Version1 struct {
	Machine    schemas.Machine  `json:"machine"`
	Address    string           `json:"address"`
	InstanceID string           `json:"instance_id"`
	Memo       json.RawMessage  `json:"memo"`
	Stamp      int              `json:"stamp"`
	Drift      []string         `json:"drift"`
	Problem    *schemas.Failure `json:"problem"`
	Shown      bool             `json:"shown"`
	Owed       string           `json:"owed"`
	Drained    bool             `json:"drained"`
	Dropped    bool             `json:"dropped"`
}

// Upgrade keeps all that the old form said.
func (old Version1) Upgrade() *Host {
	h := &Host{
		Route: Route{Machine: old.Machine, Address: old.Address, InstanceID: old.InstanceID},
		Memo:  old.Memo, Inherited: old.Memo, Stamp: old.Stamp, Phase: Phase(old.Owed), Drained: old.Drained,
		Sight: Sight{Drift: old.Drift, Problem: old.Problem, Shown: old.Shown},
	}
	switch {
	case old.Owed == "undone":
		h.Phase = Due
	case old.Memo != nil:
		h.Trace = Unlisted
	}
	if old.Dropped {
		h.Phase = Dropped
	}
	return h
}
