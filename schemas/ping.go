package schemas

// Ping asks nothing of a host but that it answers. The outcome says which machine did.
type Ping struct{ unlocked }

// Kind implements Spec.
func (Ping) Kind() string { return "ping" }

// Key implements Spec.
func (Ping) Key() string { return "" }

// Validate implements Spec.
func (Ping) Validate() error { return nil }

// unlocked is embedded by specs that need no lock.
type unlocked struct{}

// Locks implements Spec.
func (unlocked) Locks() []string { return nil }
