package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var serviceDataSource = lifecycle.DataSource[serviceQuestion, kinds.Service, kinds.ServiceState, serviceAnswer](lifecycle.DataDefinition{
	Name:        "service",
	Description: "How a service or another unit stands. A missing one is no error; a host with neither systemd nor OpenRC is.",
	Inputs:      attributes{"name": serviceNameAttribute},
	Outputs: attributes{
		"exists":          computedFlag("Whether the host has such a unit, or a mask for one."),
		"unit":            computedText("Its own full name, also when `name` is an alias."),
		"state":           computedText("`running`, or else `stopped`."),
		"enabled":         computedFlag("Whether it starts at boot."),
		"masked":          computedFlag("Whether it is masked, for good or until reboot."),
		"pid":             computedNumber("Its main process, if it has one."),
		"active_state":    computedText("systemd's `ActiveState`, such as `active`, `activating` or `failed`; or OpenRC's status, such as `started` or `crashed`."),
		"sub_state":       computedText("systemd's `SubState`, such as `running`, `exited` or `listening`."),
		"unit_file_state": computedText("What `systemctl is-enabled` says, such as `static`. Null if it has no file."),
	},
})

type serviceQuestion struct {
	Name string `tfsdk:"name"`
}

type serviceAnswer struct {
	Exists        bool         `tfsdk:"exists"`
	Unit          string       `tfsdk:"unit"`
	State         string       `tfsdk:"state"`
	Enabled       bool         `tfsdk:"enabled"`
	Masked        bool         `tfsdk:"masked"`
	PID           *int64       `tfsdk:"pid"`
	ActiveState   string       `tfsdk:"active_state"`
	SubState      string       `tfsdk:"sub_state"`
	UnitFileState types.String `tfsdk:"unit_file_state"`
}

func (q *serviceQuestion) Ask() kinds.Service { return kinds.Service{Name: q.Name} }

func (*serviceQuestion) Answer(found kinds.ServiceState, _ func(string)) (serviceAnswer, error) {
	answer := serviceAnswer{
		Exists: found.Exists, Unit: found.Unit, State: string(kinds.ServiceStopped), Masked: found.Masked.IsOn(),
		Enabled:     found.Enabled == kinds.SwitchOn && found.Exists && !found.Masked.IsOn(),
		ActiveState: found.ActiveState, SubState: found.SubState, UnitFileState: textOrNull(found.UnitFileState),
	}
	if found.State == kinds.ServiceRunning {
		answer.State = string(found.State)
	}
	if found.PID != 0 {
		answer.PID = &found.PID
	}
	return answer, nil
}
