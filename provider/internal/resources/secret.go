package resources

import (
	"reflect"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

// secretMemo recognises the write-only value that a host was given.
type secretMemo struct {
	// Verifier is the lifecycle.Verifier of the value that was written as Version.
	Verifier string `json:"witness,omitempty"`
	Version  *int64 `json:"version,omitempty"`
}

// verifierOf is empty unless the value was written as that version.
func (m secretMemo) verifierOf(version *int64) string {
	if !reflect.DeepEqual(m.Version, version) {
		return ""
	}
	return m.Verifier
}

// drift compares the digest of what a host holds now.
func (m secretMemo) drift(salt, digest string, name schemas.Drift) []schemas.Drift {
	if lifecycle.Verifier(salt, digest) != m.Verifier {
		return []schemas.Drift{name}
	}
	return nil
}
