package privatestate

import (
	"encoding/json"

	"terraform.local/tfsystem/provider/internal/hoststate"
)

// hostV1 is a host as release 0.1.0 stored it.
type hostV1 struct {
	hoststate.Route
	hoststate.Observation
	Memo    json.RawMessage `json:"memo"`
	Stamp   int             `json:"stamp"`
	Phase   hoststate.Phase `json:"owed"`
	Drained bool            `json:"drained"`
	Dropped bool            `json:"dropped"`
}

func (s *State) unmarshalV1(encoded []byte) error {
	old := struct {
		*header
		Hosts map[string]*hostV1 `json:"hosts"`
	}{&s.header, map[string]*hostV1{}}
	err := json.Unmarshal(encoded, &old)
	for name, host := range old.Hosts {
		s.Hosts[name] = host.upgrade()
	}
	if old.Hosts == nil {
		s.Hosts = nil
	}
	return err
}

func (old *hostV1) upgrade() *hoststate.Host {
	if old == nil {
		return nil
	}
	h := &hoststate.Host{
		Route: old.Route, Observed: old.Observation, Memo: old.Memo, LegacyMemo: old.Memo, Stamp: old.Stamp, Phase: old.Phase, Drained: old.Drained,
	}
	switch {
	case old.Phase == "undone":
		h.Phase = hoststate.Due
	case old.Memo != nil:
		h.Record = hoststate.Unlisted
	}
	if old.Dropped {
		h.Phase = hoststate.Dropped
	}
	return h
}
