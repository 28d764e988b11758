package kinds

import "terraform.local/tfsystem/schemas"

// Ping asks nothing of a host but that it answers. The outcome says which machine did.
type Ping struct{ schemas.NoLocks }

func (Ping) Kind() string { return "ping" }

func (Ping) Key() string { return "" }
