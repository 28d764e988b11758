package kinds

import "terraform.local/tfsystem/schemas"

// Ping asks nothing of a host but that it answers. The outcome says which machine did.
type Ping struct{ schemas.Unlocked }

// Kind implements Spec.
func (Ping) Kind() string { return "ping" }

// Key implements Spec.
func (Ping) Key() string { return "" }

// Validate implements Spec.
func (Ping) Validate() error { return nil }
