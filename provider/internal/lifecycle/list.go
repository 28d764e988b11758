package lifecycle

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/list"
	listschema "github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/schemas"
)

// ListDefinition is the part of a list resource that is not code.
type ListDefinition struct {
	// Of is the resource whose things are listed. It must be importable.
	Of          func() resource.Resource
	Description string
	// Inputs match the fields of the Search.
	Inputs map[string]schema.Attribute
	// Filters are named as attributes of the resource. One that is set must equal what an import finds.
	Filters map[string]schema.Attribute
}

// Search is a pointer to the struct of a list resource's inputs.
type Search[Self any, Spec schemas.Spec, State any] interface {
	*Self
	Ask() Spec
	// Keys are the import keys of what a host has, in order. It can warn of what they lack.
	Keys(found State, warn func(message string)) []string
}

// List makes the list resource whose Search is *Self.
func List[Self any, Spec schemas.Spec, State any, S Search[Self, Spec, State]](definition ListDefinition) func() list.ListResource {
	whole := listschema.Schema{
		MarkdownDescription: definition.Description + "\n\nLike an import, it logs in with the provider's `sudo`. " +
			"See the [guide to importing](../guides/import.md).",
		Attributes: map[string]listschema.Attribute{
			"host": schema.StringAttribute{Optional: true, Validators: hostValidators, MarkdownDescription: hostText},
			"hosts": schema.ListAttribute{
				Optional: true, ElementType: types.StringType, Validators: hostsValidators,
				MarkdownDescription: "Targets and `@groups`, in place of `host`. Each result is on one host.",
			},
			"timeout": commonAttributes["timeout"],
		},
	}
	for _, attributes := range []map[string]schema.Attribute{definition.Inputs, definition.Filters} {
		for name, attribute := range attributes {
			whole.Attributes[name] = attribute
		}
	}
	return func() list.ListResource {
		return &lister[Self, Spec, State, S]{definition, whole, definition.Of().(importable)}
	}
}

type lister[Self any, Spec schemas.Spec, State any, S Search[Self, Spec, State]] struct {
	ListDefinition
	whole    listschema.Schema
	resource importable
}

func (l *lister[_, _, _, _]) Metadata(ctx context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	l.resource.Metadata(ctx, req, resp)
}

func (l *lister[_, _, _, _]) Configure(ctx context.Context, req resource.ConfigureRequest, resp *resource.ConfigureResponse) {
	l.resource.Configure(ctx, req, resp)
}

func (l *lister[_, _, _, _]) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = l.whole
}

func (l *lister[_, _, _, _]) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	config := valuesOf(req.Config.Raw)
	if config == nil { // The block has no config.
		config = nulls(l.whole.Type().TerraformType(ctx))
	}
	query := &query{resource: l.resource, request: req, config: config, filters: values{}, skipped: map[string][]string{}}
	for name := range l.Filters {
		if !config[name].IsNull() {
			query.filters[name] = config[name]
		}
	}
	results := query.collect(ctx, l.search(ctx, query))
	switch {
	case len(results) > 0 && !query.diagnostics.HasError():
		results[0].Diagnostics = query.diagnostics // Terraform stops at a result that is only a warning.
		stream.Results = slices.Values(results)
	case len(query.diagnostics) > 0:
		stream.Results = list.ListResultsStreamDiagnostics(query.diagnostics)
	}
}

// search asks every host what it has.
func (l *lister[Self, _, State, S]) search(ctx context.Context, q *query) (all []candidate) {
	r, search, inputs := reach{l.resource.session, q.config}, S(new(Self)), schema.Schema{Attributes: l.Inputs}
	q.diagnostics.Append(tfsdk.Config{Schema: inputs, Raw: r.values.object(inputs.Type().TerraformType(ctx))}.Get(ctx, search)...)
	spec := search.Ask()
	members, diagnostics := r.membersToAsk()
	if q.diagnostics.Append(append(diagnostics, validate(spec)...)...); q.diagnostics.HasError() {
		return nil
	}
	answers, remarks := r.session.do(ctx, r.request(schemas.Observe, spec, members, r.toAsk)), failures{}
	problems := answers.failures()
	for _, host := range problems.spare(members) {
		found, err := fromJSON[State](answers[host].Before)
		if err != nil {
			problems[host] = schemas.AsFailure(err)
			continue
		}
		for _, key := range search.Keys(found, func(message string) { remarks.remark(host, message) }) {
			all = append(all, candidate{host, key})
		}
	}
	q.diagnostics.Append(r.session.outages.errors(problems, spec.Key())...)
	if r.skipsSilent() {
		q.diagnostics.Append(r.session.unreported(problems.extract(isUnreachable)).warnings(spec.Key(), "It is left out of the list.")...)
	}
	q.diagnostics.Append(append(remarks.warnings(spec.Key(), ""), problems.errors(spec.Key(), "")...)...)
	return all
}
