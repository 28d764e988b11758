package lifecycle

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/provider/internal/tfvalue"
)

// identitySchema is a kind's resource identity: the host, and the attributes that its ImportKey spells in capitals.
type identitySchema struct {
	schema identityschema.Schema
	object tftypes.Type
	// repeated is the attribute that can give way to a list, as name does to names.
	repeated string
}

var (
	keyWord      = regexp.MustCompile(`[A-Z][A-Z0-9_]*`)
	optionalPart = regexp.MustCompile(`\[[^\]]*\]`)
)

func identityOf(d Definition) identitySchema {
	attributes := map[string]identityschema.Attribute{
		"host": identityschema.StringAttribute{OptionalForImport: true, Description: dispatch.HostText},
	}
	form := identitySchema{schema: identityschema.Schema{Attributes: attributes}}
	requiredPart := optionalPart.ReplaceAllString(d.ImportKey, "")
	for _, word := range keyWord.FindAllString(d.ImportKey, -1) {
		name := strings.ToLower(word)
		if d.Attributes[name] == nil {
			continue
		}
		required := strings.Contains(requiredPart, word)
		if strings.Contains(d.ImportKey, word+"...") {
			form.repeated, required = name, false
			attributes[name+"s"] = identityschema.ListAttribute{
				ElementType: types.StringType, OptionalForImport: true, Description: "Several, in place of `" + name + "`.",
			}
		}
		attributes[name] = identityschema.StringAttribute{
			RequiredForImport: required, OptionalForImport: !required, Description: "The resource's `" + name + "`.",
		}
	}
	form.object = form.schema.Type().TerraformType(context.Background())
	return form
}

// of picks the identity out of a state. That of a fleet has no host.
func (f identitySchema) of(state tftypes.Value) tftypes.Value {
	attributes := tfvalue.Of(state)
	identity := attributes.Object(f.object)
	if identity.IsFullyNull() { // The framework would refuse it.
		attributes.SetText("host", "")
		return attributes.Object(f.object)
	}
	return identity
}

// check finds what the schema of an identity cannot express.
func (f identitySchema) check(identity tfvalue.Values) error {
	if one, list := f.repeated, f.repeated+"s"; one != "" && identity[one].IsNull() == (len(tfvalue.As[[]tftypes.Value](identity[list])) == 0) {
		return fmt.Errorf("set one of %s and %s", one, list)
	}
	return nil
}

// importable is the resource of a kind that can be imported, and so has an identity.
// That follows from the state alone, so a state that lacks it gains it at the next refresh.
type importable struct{ *managed }

var (
	_ resource.ResourceWithIdentity = importable{}
	_ query.Listable                = importable{}
)

func (r importable) Metadata(ctx context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	r.managed.Metadata(ctx, req, resp)
	// An update can turn host into hosts, and change a line or a list of packages.
	resp.ResourceBehavior.MutableIdentity = true
}

func (r importable) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = r.identity.schema
}

func (r importable) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	r.managed.ImportState(ctx, req, resp)
	if !resp.State.Raw.IsNull() {
		resp.Identity.Raw = r.identity.of(resp.State.Raw)
	}
}

func (r importable) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.managed.Create(ctx, req, resp)
	if !resp.State.Raw.IsNull() {
		resp.Identity.Raw = r.identity.of(resp.State.Raw)
	}
}

func (r importable) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.managed.Update(ctx, req, resp)
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(setUnlogged(ctx, resp.Private, 0)...)
	}
	resp.Identity.Raw = r.identity.of(resp.State.Raw)
}

func (r importable) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	r.managed.Read(ctx, req, resp)
	if resp.State.Raw.IsNull() { // The framework wants an identity even of what is removed.
		resp.Identity.Raw = r.identity.of(req.State.Raw)
		return
	}
	resp.Diagnostics.Append(r.markUnlogged(ctx, tfvalue.Of(req.State.Raw), tfvalue.Of(resp.State.Raw), resp.Private)...)
	resp.Identity.Raw = r.identity.of(resp.State.Raw)
}
