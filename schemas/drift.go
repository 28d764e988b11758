package schemas

import (
	"fmt"
	"strings"

	"terraform.local/tfsystem/schemas/lists"
)

// Drift is one way in which a thing differs from its spec. It is one of the constants, or the name of
// the field that differs, or else a text from Driftf. Only people read that last sort.
type Drift string

// The drifts that code acts on. States and events hold them, so their texts never change.
const (
	DriftMissing  Drift = "missing"
	DriftPresent  Drift = "present"
	DriftContent  Drift = "content"
	DriftPassword Drift = "password"
	DriftReboot   Drift = "not rebooted"
	DriftLabel    Drift = "SELinux label"
)

// Driftf describes a drift for people, such as "mode 0600". It is logged in clear, so it must not quote content.
func Driftf(format string, args ...any) Drift { return Drift(fmt.Sprintf(format, args...)) }

// Concerns reports whether the drift names an attribute, or one of its other forms, such as content_base64 for content.
func (d Drift) Concerns(attribute string) bool {
	return attribute == string(d) || strings.HasPrefix(attribute, string(d)+"_")
}

// JoinDrift is strings.Join for drift.
func JoinDrift(drift []Drift, separator string) string {
	texts := lists.Map(drift, func(one Drift) string { return string(one) })
	return strings.Join(texts, separator)
}
