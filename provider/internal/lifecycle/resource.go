package lifecycle

import (
	"context"
	"maps"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/provider/internal/rollout"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/provider/internal/undo"
	"terraform.local/tfsystem/provider/internal/when"
	"terraform.local/tfsystem/schemas"
)

// Session is what the resources of one provider block share.
type Session struct {
	*dispatch.Session
	undos     undo.Shared
	renames   renameGuard
	rewrites  rewrites
	templates *render.Session
	// unrefreshed has the hosts of which a refresh has warned that they do not answer.
	unrefreshed sync.Map
	// outputs has the values of each command that was destroyed, by signature, for the resource that continues it.
	outputs sync.Map
	// deferrals has the deferred resources that were applied, by lineage.
	deferrals sync.Map
}

// NewSession returns a session that calls connect at most once. It is for the module in the current folder.
func NewSession(s *settings.Settings, connect func() (*broker.Client, error)) *Session {
	jobs := dispatch.NewSession(s, connect)
	return &Session{
		Session: jobs, templates: render.NewSession(jobs.Plans),
		renames: renameGuard{byThing: map[string][]renameHalf{}}, rewrites: rewrites{hosts: map[string][][]string{}},
	}
}

// kind is a Definition with what follows from it.
type kind struct {
	Definition
	newModel func() adapter
	// whole has the common attributes too. ownType has only the kind's.
	whole              schema.Schema
	ownType, wholeType tftypes.Type
	identity           identitySchema
}

// sameOwn reports whether two states agree in all of the kind's own attributes.
func (k *kind) sameOwn(a, b tfvalue.Values) bool {
	return a.Object(k.ownType).Equal(b.Object(k.ownType))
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

// Resource makes the resource of a kind.
func Resource[Spec schemas.Spec, State, Memo any](definition Definition, newModel func() Model[Spec, State, Memo]) func() resource.Resource {
	k := &kind{
		Definition: definition,
		newModel:   func() adapter { return typed[Spec, State, Memo]{newModel()} },
		whole:      schema.Schema{MarkdownDescription: definition.Description, Attributes: commonAttributes()},
	}
	maps.Copy(k.whole.Attributes, definition.Attributes)
	k.ownType = schema.Schema{Attributes: definition.Attributes}.Type().TerraformType(context.Background())
	k.wholeType = k.whole.Type().TerraformType(context.Background())
	if definition.ImportKey != "" {
		k.identity = identityOf(definition)
		return func() resource.Resource { return importable{&managed{kind: k}} }
	}
	return func() resource.Resource { return &managed{kind: k} }
}

func commonAttributes() map[string]schema.Attribute {
	all := dispatch.Attributes(" A change is an update: the new host gets the thing, and the old one is undone unless it is the same machine.",
		" A change touches only the hosts added or dropped.")
	all["rollout"], all["fleet"] = rollout.Attribute, fleet.Attribute
	all["when"] = when.Attribute
	all["deferred"] = schema.BoolAttribute{
		Optional: true, MarkdownDescription: "The change waits for the [`system_rollout`](../guides/second-day.md#release-in-batches) that lists this resource's `revision`.",
	}
	all["limit"] = schema.StringAttribute{Computed: true, MarkdownDescription: "The provider's `limit` during the latest change, if it had one."}
	all["on_destroy"] = schema.StringAttribute{
		Optional: true, Validators: []validator.String{stringvalidator.OneOf(fleet.Remove, fleet.Keep)},
		MarkdownDescription: "`remove` or `keep`. Unset, destroy [undoes](../guides/lifecycle.md#undo) what was created, once no resource declares it, and leaves what was found or imported.",
	}
	all["revision"] = schema.StringAttribute{
		Computed: true,
		MarkdownDescription: "An opaque token that changes whenever an apply changes the thing. " +
			"In `triggers`, `restart_on` or `reload_on` it fires on just the hosts that changed.",
	}
	return all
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
