package kinds

import (
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// Check is a user's command that changes nothing, and tells by its exit code whether there is work to do. Its state is a CommandState without output.
type Check struct {
	schemas.NoLocks
	Command field.Script      `json:"command" secret:"command" attr:"required"`
	Env     field.Env         `json:"env,omitempty" secret:"always"`
	Dir     field.Path        `json:"dir,omitempty"`
	User    field.AccountName `json:"user,omitempty"`
	// OnlyIf makes success the drift, in place of failure.
	OnlyIf bool `json:"only_if,omitempty"`
	// Sensitive is as in Job.
	Sensitive *bool `json:"sensitive,omitempty"`
}

// The drifts of a Check.
const (
	DriftCheckFailed schemas.Drift = "check failed"
	DriftOnlyIf      schemas.Drift = "only_if holds"
)

var _ schemas.Discreet = Check{}

func (Check) Kind() string { return "check" }

func (Check) Key() string { return "check" }

func (c Check) Sensitivity() *bool { return c.Sensitive }

// Title is the program's name.
func (c Check) Title() string { return Command{Command: c.Command}.Title() }
