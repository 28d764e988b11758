package query

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	listschema "github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/tfstruct"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// List is a list resource. Its inputs are the fields of the tagged struct Search.
type List[Search any, Spec schemas.Spec, State any] struct {
	Doc    string
	Inputs catalog.Docs
	// Filters are the inputs that are named as attributes of the resource. One that is set must equal what an import finds.
	Filters []string
	Ask     func(Search) Spec
	// Keys are the import keys of what a host has, in order. It can warn of what they lack.
	Keys func(search Search, found State, warn func(message string)) []string
}

// Listable is a resource that can import what a Search has found.
type Listable interface {
	resource.ResourceWithConfigure
	// ImportKeyed looks at the host only if read is set, and for no longer than the attribute timeout.
	ImportKeyed(ctx context.Context, host, key string, read bool, timeout tftypes.Value) Imported
}

// Imported has a state and an identity unless its diagnostics have an error. Failure is the job's, if that was the cause.
type Imported struct {
	State, Identity tftypes.Value
	Failure         *schemas.Failure
	Diagnostics     diag.Diagnostics
}

// Build makes the list resource of a resource, which must be Listable.
func (l List[Search, Spec, State]) Build(of func() resource.Resource) func() list.ListResource {
	common := dispatch.Attributes("", " Each result is on one host.")
	host := common["host"].(schema.StringAttribute)
	host.Computed = false
	whole := listschema.Schema{
		MarkdownDescription: l.Doc + "\n\nLike an import, it logs in with the provider's `sudo`. " +
			"See the [guide to importing](../guides/import.md).",
		Attributes: map[string]listschema.Attribute{"host": host, "hosts": common["hosts"], "timeout": common["timeout"]},
	}
	inputs := tfstruct.Described(reflect.TypeFor[Search](), l.Inputs)
	for name, attribute := range tfstruct.Attributes(inputs, l.Inputs) {
		whole.Attributes[name] = attribute
	}
	return func() list.ListResource {
		return &lister[Search, Spec, State]{definition: l, inputs: inputs, whole: whole, resource: of().(Listable)}
	}
}

type lister[Search any, Spec schemas.Spec, State any] struct {
	definition List[Search, Spec, State]
	inputs     field.Fields
	whole      listschema.Schema
	resource   Listable
	session    session
}

func (l *lister[_, _, _]) Metadata(ctx context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	l.resource.Metadata(ctx, req, resp)
}

func (l *lister[_, _, _]) Configure(ctx context.Context, req resource.ConfigureRequest, resp *resource.ConfigureResponse) {
	l.session, _ = req.ProviderData.(session) // There is none during validation.
	l.resource.Configure(ctx, req, resp)
}

func (l *lister[_, _, _]) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = l.whole
}

func (l *lister[Search, _, State]) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	config := tfvalue.Of(req.Config.Raw)
	if config == nil { // The block has no config.
		config = tfvalue.Nulls(l.whole.Type().TerraformType(ctx))
	}
	filters := maps.Clone(config)
	maps.DeleteFunc(filters, func(name string, value tftypes.Value) bool {
		return !slices.Contains(l.definition.Filters, name) || value.IsNull()
	})

	var candidates []candidate
	var search Search
	tfstruct.Load(reflect.ValueOf(&search).Elem(), l.inputs, config)
	o, diagnostics := prepare(l.session.Block(config), l.definition.Ask(search))
	if !diagnostics.HasError() {
		observe(ctx, o, dispatch.Decode[State], func(host string, found State, warn func(string)) error {
			for _, key := range l.definition.Keys(search, found, warn) {
				candidates = append(candidates, candidate{host, key})
			}
			return nil
		})
		diagnostics.Append(o.diagnostics("It is left out of the list.")...)
	}
	c := &collector{resource: l.resource, request: req, timeout: config["timeout"], filters: filters, diagnostics: diagnostics, skipped: map[string][]string{}}
	c.collect(ctx, candidates)
	c.warn(ctx)
	switch {
	case len(c.results) > 0 && !c.diagnostics.HasError():
		c.results[0].Diagnostics = c.diagnostics // Terraform stops at a result that is only a warning.
		stream.Results = slices.Values(c.results)
	case len(c.diagnostics) > 0:
		stream.Results = list.ListResultsStreamDiagnostics(c.diagnostics)
	}
}

// candidate is a thing that a host has named.
type candidate struct{ host, key string }

// collector makes the results of one list block.
type collector struct {
	resource Listable
	request  list.ListRequest
	timeout  tftypes.Value
	filters  tfvalue.Values

	results     []list.ListResult
	diagnostics diag.Diagnostics
	// skipped has, for each host, why some things could not be imported.
	skipped map[string][]string
}

// collect imports candidates until it has one more than the limit, which shows that there are more.
func (c *collector) collect(ctx context.Context, candidates []candidate) {
	const atOnce = 32
	read := c.request.IncludeResource || len(c.filters) > 0
	for len(candidates) > 0 && int64(len(c.results)) <= c.request.Limit && !c.diagnostics.HasError() {
		batch := candidates[:min(atOnce, len(candidates))]
		if len(c.filters) == 0 {
			batch = batch[:min(int64(len(batch))-1, c.request.Limit-int64(len(c.results)))+1]
		}
		candidates = candidates[len(batch):]
		imports := make([]Imported, len(batch))
		var importing sync.WaitGroup
		for n, thing := range batch {
			importing.Go(func() { imports[n] = c.resource.ImportKeyed(ctx, thing.host, thing.key, read, c.timeout) })
		}
		importing.Wait()
		for n, imported := range imports {
			c.add(ctx, batch[n].host, imported)
		}
	}
}

// thingCodes are the failures that are about one thing. A list goes on without that, but not without a host or the queue.
var thingCodes = []schemas.Code{
	schemas.CodeNotFound, schemas.CodePermission, schemas.CodeHost, schemas.CodeInvalid, schemas.CodeUnsupported, schemas.CodeTooLarge,
}

func (c *collector) add(ctx context.Context, host string, imported Imported) {
	if imported.Diagnostics.HasError() {
		if imported.Failure != nil && !slices.Contains(thingCodes, imported.Failure.Code) {
			c.diagnostics.Append(imported.Diagnostics...)
		} else {
			c.skipped[host] = append(c.skipped[host], imported.Diagnostics.Errors()[0].Summary())
		}
		return
	}
	values := tfvalue.Of(imported.State)
	for name, wanted := range c.filters {
		if !values[name].Equal(wanted) {
			return
		}
	}
	result := c.request.NewListResult(ctx)
	result.DisplayName, result.Resource.Raw, result.Identity.Raw = report.Printable(values.Text("id")), imported.State, imported.Identity
	c.results = append(c.results, result)
}

// warn tells of what was skipped, and cuts the results down to the limit.
func (c *collector) warn(ctx context.Context) {
	const shown = 10
	var of resource.MetadataResponse
	c.resource.Metadata(ctx, resource.MetadataRequest{ProviderTypeName: "system"}, &of)
	for _, host := range lists.Keys(c.skipped) {
		reasons := c.skipped[host]
		c.diagnostics.AddWarning(fmt.Sprintf("%s: the list of %s leaves out %d that cannot be imported", host, of.TypeName, len(reasons)),
			strings.Join(reasons[:min(shown, len(reasons))], "\n"))
	}
	if limit := c.request.Limit; int64(len(c.results)) > limit {
		c.diagnostics.AddWarning(fmt.Sprintf("The list of %s stops at its limit of %d", of.TypeName, limit),
			"There are more. Raise the limit of the list block, or narrow its config.")
		c.results = c.results[:limit]
	}
}
