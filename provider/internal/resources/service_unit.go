package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/unitfile"
)

func systemdUnitDataSource() datasource.DataSource { return systemdUnit{} }

// systemdUnit asks no host, and so has no use for package lifecycle.
type systemdUnit struct{}

func (systemdUnit) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_systemd_unit"
}

func (systemdUnit) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = dataschema.Schema{
		MarkdownDescription: "Formats a systemd unit file or drop-in, and asks no host. " +
			"The function `systemd_unit` does the same, and keeps a sensitive value's mark on the result.\n\n" + unitfile.Rules,
		Attributes: map[string]dataschema.Attribute{
			"sections": dataschema.DynamicAttribute{Required: true, MarkdownDescription: unitfile.Sections},
			"content":  dataschema.StringAttribute{Computed: true, MarkdownDescription: "The text of the file."},
		},
	}
}

func (systemdUnit) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var sections types.Dynamic
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("sections"), &sections)...); resp.Diagnostics.HasError() {
		return
	}
	content, err := unitfile.Format(sections)
	if err != nil {
		resp.Diagnostics.Append(check.Invalid(path.Root("sections"), err))
		return
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("content"), content)...)
}
