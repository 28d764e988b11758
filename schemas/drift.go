package schemas

// Drift is one way in which a thing differs from its spec.
type Drift = string

// The drifts that code acts on.
const (
	DriftMissing Drift = "missing"
	DriftPresent Drift = "present"
	DriftContent Drift = "content"
)
