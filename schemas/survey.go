package schemas

import (
	"encoding/json"
	"slices"
)

// maxProbe keeps the record small. A larger spec is left to a job of its own.
const maxProbe = 1 << 10

// Probe is the spec with which a resource refreshes, as the host's record keeps it for a Survey.
type Probe struct {
	Kind string          `json:"kind"`
	Spec json.RawMessage `json:"spec"`
}

// ProbeOf is nil for a spec that the record may not keep. Of all secret fields it allows the digest of content, as it has that already.
func ProbeOf(spec Spec) *Probe {
	if slices.ContainsFunc(secretsSet(spec), func(field secretField) bool { return field.name != "sha256" }) {
		return nil
	}
	encoded, err := json.Marshal(spec)
	if err != nil || len(encoded) > maxProbe {
		return nil
	}
	return &Probe{Kind: spec.Kind(), Spec: encoded}
}

// Fingerprint is the same only for equal probes.
func (p *Probe) Fingerprint() string { return FingerprintOf(p.Kind + " " + string(p.Spec)) }

// Reading is what a resource's own refresh would have found. A Survey has one for each probe that found no drift.
type Reading struct {
	// ID is the resource's, and Probe the Fingerprint of the one that was run.
	ID       string          `json:"id"`
	Probe    string          `json:"probe"`
	State    json.RawMessage `json:"state"`
	Standing Standing        `json:"standing"`
}
