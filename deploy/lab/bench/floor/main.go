// Command floor is a provider with the real one's schema and none of its work. It shows what
// Terraform and the plugin framework cost by themselves.
//
// So that its state is as large as the real one, each resource takes its computed attributes and
// its private state from sample.json in the root module: an instance out of a real state file.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"sync"

	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider"
)

func main() {
	provider.TuneProcess()
	system, _ := provider.New("floor", nil)
	plugin := func() framework.Provider { return idleProvider{system} }
	if err := providerserver.Serve(context.Background(), plugin, providerserver.ServeOpts{Address: provider.Address}); err != nil {
		log.Fatal(err)
	}
}

type idleProvider struct {
	framework.ProviderWithFunctions
}

func (idleProvider) Configure(context.Context, framework.ConfigureRequest, *framework.ConfigureResponse) {
}

func (p idleProvider) Resources(ctx context.Context) (idle []func() resource.Resource) {
	for _, working := range p.ProviderWithFunctions.Resources(ctx) {
		idle = append(idle, func() resource.Resource {
			kind := working()
			if identified, ok := kind.(identifier); ok {
				return identifiedResource{idleResource{kind}, identified}
			}
			return idleResource{kind}
		})
	}
	return idle
}

// idleResource keeps only the name and the schema of the resource in it.
type idleResource struct{ resource.Resource }

type identifier interface {
	IdentitySchema(context.Context, resource.IdentitySchemaRequest, *resource.IdentitySchemaResponse)
}

type identifiedResource struct {
	idleResource
	identifier
}

func (idleResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	sample, err := loadSample()
	if err == nil {
		resp.State.Raw, err = sample.complete(req.Plan.Raw)
	}
	if err == nil {
		err = identify(ctx, resp.Identity, resp.State)
	}
	if err != nil {
		resp.Diagnostics.AddError("Cannot use sample.json", err.Error())
	}
	for key, value := range sample.private {
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, key, value)...)
	}
}

func (idleResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if err := identify(ctx, resp.Identity, req.State); err != nil {
		resp.Diagnostics.AddError("Cannot read the state", err.Error())
	}
}

func (idleResource) Update(_ context.Context, _ resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.Diagnostics.AddError("The floor cannot update", "It is for a first apply, and for plans with no change.")
}

func (idleResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

// identify picks an identity out of the state, if the resource has one.
func identify(ctx context.Context, identity *tfsdk.ResourceIdentity, state tfsdk.State) error {
	if identity == nil {
		return nil
	}
	var attributes map[string]tftypes.Value
	if err := state.Raw.As(&attributes); err != nil {
		return err
	}
	picked := map[string]tftypes.Value{}
	for name := range identity.Schema.GetAttributes() {
		picked[name] = attributes[name]
	}
	identity.Raw = tftypes.NewValue(identity.Schema.Type().TerraformType(ctx), picked)
	return nil
}

type instance struct {
	Attributes json.RawMessage
	Private    []byte
	private    map[string][]byte
}

var loadSample = sync.OnceValues(func() (sample instance, err error) {
	text, err := os.ReadFile("sample.json")
	if err == nil {
		err = json.Unmarshal(text, &sample)
	}
	if err == nil {
		err = json.Unmarshal(sample.Private, &sample.private)
	}
	return sample, err
})

// complete puts the instance's own values in place of a plan's unknown attributes.
func (i instance) complete(plan tftypes.Value) (tftypes.Value, error) {
	var planned, known map[string]tftypes.Value
	state, err := tfprotov6.RawState{JSON: i.Attributes}.Unmarshal(plan.Type())
	if err != nil {
		return plan, err
	}
	err = errors.Join(plan.As(&planned), state.As(&known))
	for name, value := range planned {
		if value.IsKnown() {
			known[name] = value
		}
	}
	return tftypes.NewValue(plan.Type(), known), err
}
