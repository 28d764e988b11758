package functions

import (
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/unitfile"
)

var systemdUnit = textFunction[types.Dynamic]{
	name:    "systemd_unit",
	summary: "Formats a systemd unit file or drop-in",
	parameter: function.DynamicParameter{
		Name:                "sections",
		MarkdownDescription: unitfile.Sections + " The data source [`system_systemd_unit`](../data-sources/systemd_unit.md) says how values are written.",
	},
	run: unitfile.Format,
}
