package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"math/big"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

type (
	thing      struct{}
	attributes = map[string]schema.Attribute
)

func (thing) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "things_thing"
}

func (thing) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	var (
		text     = schema.StringAttribute{Optional: true}
		secret   = schema.StringAttribute{Optional: true, Sensitive: true}
		computed = schema.StringAttribute{Computed: true}
		number   = schema.NumberAttribute{Optional: true}
		replaces = []planmodifier.String{stringplanmodifier.RequiresReplace()}
	)
	resp.Schema.Attributes = attributes{
		"file":     schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"region":   schema.StringAttribute{Optional: true, Computed: true, Default: stringdefault.StaticString("north"), PlanModifiers: replaces},
		"name":     text,
		"note":     text,
		"size":     number,
		"enabled":  schema.BoolAttribute{Optional: true},
		"tags":     schema.MapAttribute{Optional: true, ElementType: types.StringType},
		"ports":    schema.ListAttribute{Optional: true, ElementType: types.NumberType},
		"zones":    schema.SetAttribute{Optional: true, ElementType: types.StringType},
		"password": secret,
		"token":    schema.StringAttribute{Optional: true, WriteOnly: true},
		"serial":   computed,
		"settings": schema.SingleNestedAttribute{Optional: true, Attributes: attributes{"level": number, "note": text, "key": secret, "serial": computed}},
		"routes": schema.ListNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{
			Attributes: attributes{"to": text, "via": text, "serial": computed},
		}},
	}
	resp.Schema.Blocks = map[string]schema.Block{
		"rule":   schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: attributes{"port": number, "note": text, "serial": computed}}},
		"label":  schema.SetNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: attributes{"key": text, "value": text}}},
		"limits": schema.SingleNestedBlock{Attributes: attributes{"cpu": number, "memory": number}},
	}
}

func (thing) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	store(ctx, req.Plan, &resp.State, &resp.Diagnostics)
}

func (thing) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	store(ctx, req.Plan, &resp.State, &resp.Diagnostics)
}

func (thing) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	stored, err := os.ReadFile(fileOf(ctx, req.State, &resp.Diagnostics))
	if errors.Is(err, fs.ErrNotExist) {
		resp.State.RemoveResource(ctx)
		return
	}
	if err == nil {
		resp.State.Raw, err = tftypes.ValueFromJSONWithOpts(stored, req.State.Raw.Type(), tftypes.ValueFromJSONOpts{})
	}
	report(err, &resp.Diagnostics)
}

func (thing) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	report(os.Remove(fileOf(ctx, req.State, &resp.Diagnostics)), &resp.Diagnostics)
}

func (thing) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("file"), req, resp)
}

// store settles every serial, and writes the thing on one line with its keys in order.
func store(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, diagnostics *diag.Diagnostics) {
	var err error
	state.Raw, err = tftypes.Transform(plan.Raw, func(_ *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if !value.IsKnown() {
			return tftypes.NewValue(tftypes.String, "s1"), nil
		}
		return value, nil
	})
	var encoded []byte
	if err == nil {
		encoded, err = json.Marshal(plain(state.Raw))
	}
	if err == nil {
		err = os.WriteFile(fileOf(ctx, *state, diagnostics), encoded, 0o600)
	}
	report(err, diagnostics)
}

func plain(value tftypes.Value) any {
	var (
		text     string
		flag     bool
		number   big.Float
		elements []tftypes.Value
		fields   map[string]tftypes.Value
	)
	switch {
	case value.IsNull():
		return nil
	case value.As(&text) == nil:
		return text
	case value.As(&flag) == nil:
		return flag
	case value.As(&number) == nil:
		return json.Number(number.Text('f', -1))
	case value.As(&elements) == nil:
		list := []any{}
		for _, element := range elements {
			list = append(list, plain(element))
		}
		return list
	}
	_ = value.As(&fields) // Nothing else is left.
	object := map[string]any{}
	for name, field := range fields {
		object[name] = plain(field)
	}
	return object
}

func fileOf(ctx context.Context, state tfsdk.State, diagnostics *diag.Diagnostics) (file string) {
	diagnostics.Append(state.GetAttribute(ctx, path.Root("file"), &file)...)
	return file
}

func report(err error, diagnostics *diag.Diagnostics) {
	if err != nil {
		diagnostics.AddError("The thing's file is unusable", err.Error())
	}
}
