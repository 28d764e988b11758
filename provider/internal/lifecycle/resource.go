package lifecycle

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/schemas"
)

// kind is a Definition with what follows from it.
type kind struct {
	Definition
	newSubject func() subject
	// own has the kind's attributes, and whole the common ones too.
	own, whole         schema.Schema
	ownType, wholeType tftypes.Type
	identityForm       identityForm
}

// managed is the resource of one kind.
type managed struct {
	*kind
	session *Session
}

var _ interface {
	resource.ResourceWithConfigure
	resource.ResourceWithModifyPlan
	resource.ResourceWithImportState
} = (*managed)(nil)

// Resource makes the resource whose Model is *Self.
func Resource[Self any, Spec schemas.Spec, State, Memo any, M Model[Self, Spec, State, Memo]](definition Definition) func() resource.Resource {
	k := &kind{
		Definition: definition,
		newSubject: func() subject { return typed[Self, M, Spec, State, Memo]{new(Self)} },
		own:        schema.Schema{Attributes: definition.Attributes},
		whole:      schema.Schema{MarkdownDescription: definition.Description, Attributes: maps.Clone(commonAttributes)},
	}
	maps.Copy(k.whole.Attributes, definition.Attributes)
	k.ownType = k.own.Type().TerraformType(context.Background())
	k.wholeType = k.whole.Type().TerraformType(context.Background())
	if _, imports := k.newSubject().model().(Importer); imports {
		k.identityForm = identityFormOf(definition)
		return func() resource.Resource { return importable{&managed{kind: k}} }
	}
	return func() resource.Resource { return &managed{kind: k} }
}

const hostText = "The target, `[user@]name[:port]` or `local`. Default: the provider's `host`."

var (
	hostValidators  = check.String(check.Host)
	hostsValidators = check.Each(check.HostOrGroup,
		listvalidator.ConflictsWith(check.Siblings("host")...), listvalidator.SizeAtMost(schemas.MaxHosts))
)

var commonAttributes = map[string]schema.Attribute{
	"id": schema.StringAttribute{Computed: true, MarkdownDescription: "`HOST:KEY`, or with `hosts` the key alone."},
	"host": schema.StringAttribute{
		Optional: true, Computed: true, Validators: hostValidators,
		MarkdownDescription: hostText + " A change is an update: the new host gets the thing, and the old one is undone unless it is the same machine.",
	},
	"hosts": schema.ListAttribute{
		Optional: true, ElementType: types.StringType, Validators: hostsValidators,
		MarkdownDescription: "Targets and `@groups`, in place of `host`. A change touches only the hosts added or dropped.",
	},
	"sudo": schema.BoolAttribute{Optional: true, MarkdownDescription: "Overrides the provider's `sudo`."},
	"timeout": schema.StringAttribute{
		Optional: true, Validators: check.String(check.Duration),
		MarkdownDescription: "Bounds the job on each host, dialling included, such as `5m`. By default there is no bound.",
	},
	"on_destroy": schema.StringAttribute{
		Optional: true, Validators: []validator.String{stringvalidator.OneOf("remove", "keep")},
		MarkdownDescription: "`remove` or `keep`. Unset, destroy [undoes](../guides/lifecycle.md#undo) what was created, once no resource declares it, and leaves what was found or imported.",
	},
	"rollout": rolloutAttribute,
	"fleet":   fleetAttribute,
	"revision": schema.StringAttribute{
		Computed: true,
		MarkdownDescription: "An opaque token that changes whenever an apply changes the thing. " +
			"In `triggers`, `restart_on` or `reload_on` it fires on just the hosts that changed.",
	},
}

func (m *managed) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + m.Name
}

func (m *managed) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = m.whole
}

func (m *managed) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	m.session, _ = req.ProviderData.(*Session) // There is none during validation.
}
