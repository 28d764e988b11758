package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// DataDefinition is the part of a data source that is not code.
type DataDefinition struct {
	// Name follows "system_".
	Name        string
	Description string
	// Inputs match the fields of the Question, and Outputs those of its Answer.
	// A name in both is an optional input that the host fills in.
	Inputs, Outputs map[string]schema.Attribute
}

// Question is a pointer to the struct of a data source's inputs.
type Question[Self any, Spec schemas.Spec, State, Answer any] interface {
	*Self
	Ask() Spec
	// Answer turns one host's state into the outputs. It can warn of what they lack.
	Answer(found State, warn func(message string)) (Answer, error)
}

// Fitter is a Question that can cut the answers of many hosts down to what a state can hold.
type Fitter[Answer any] interface {
	Fit(answers map[string]Answer, warn func(host, message string))
}

// DataSource makes the data source whose Question is *Self.
func DataSource[Self any, Spec schemas.Spec, State, Answer any, Q Question[Self, Spec, State, Answer]](definition DataDefinition) func() datasource.DataSource {
	attributes := map[string]schema.Attribute{
		"id":   commonAttributes["id"],
		"host": schema.StringAttribute{Optional: true, Computed: true, Validators: hostValidators, MarkdownDescription: hostText},
		"hosts": schema.ListAttribute{
			Optional: true, ElementType: types.StringType, Validators: hostsValidators,
			MarkdownDescription: "Targets and `@groups`, in place of `host`. The answers are then in `by_host`.",
		},
		"sudo":    commonAttributes["sudo"],
		"timeout": commonAttributes["timeout"],
	}
	maps.Copy(attributes, ByHost(definition.Outputs, "With `hosts`: the answer of each."))
	maps.Copy(attributes, definition.Outputs)
	maps.Copy(attributes, definition.Inputs)
	// The framework's two Attribute types are one interface, which lets a kind describe an attribute once.
	whole := dataschema.Schema{MarkdownDescription: definition.Description, Attributes: map[string]dataschema.Attribute{}}
	for name, attribute := range attributes {
		whole.Attributes[name] = attribute
	}
	return func() datasource.DataSource {
		return &inquiry[Self, Spec, State, Answer, Q]{DataDefinition: definition, whole: whole}
	}
}

type inquiry[Self any, Spec schemas.Spec, State, Answer any, Q Question[Self, Spec, State, Answer]] struct {
	DataDefinition
	whole   dataschema.Schema
	session *Session
}

func (d *inquiry[_, _, _, _, _]) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + d.Name
}

func (d *inquiry[_, _, _, _, _]) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = d.whole
}

func (d *inquiry[_, _, _, _, _]) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.session, _ = req.ProviderData.(*Session) // There is none during validation.
}

func (d *inquiry[Self, _, _, Answer, Q]) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	r, question := reach{d.session, valuesOf(req.Config.Raw)}, Q(new(Self))
	inputs := schema.Schema{Attributes: d.Inputs}
	resp.Diagnostics.Append(tfsdk.Config{Schema: inputs, Raw: r.values.object(inputs.Type().TerraformType(ctx))}.Get(ctx, question)...)
	if resp.Diagnostics.HasError() {
		return
	}
	spec := question.Ask()
	members, diagnostics := r.membersToAsk()
	if resp.Diagnostics.Append(append(diagnostics, validate(spec)...)...); resp.Diagnostics.HasError() {
		return
	}
	answers, problems, remarks := map[string]Answer{}, failures{}, failures{}
	for name, result := range d.session.do(ctx, r.request(schemas.Observe, spec, members, r.toAsk)) {
		warn := func(message string) { remarks.remark(name, message) }
		if answer, err := d.answer(question, result, warn); err != nil {
			problems[name] = schemas.AsFailure(err)
		} else {
			answers[name] = answer
		}
	}
	if fitter, is := any(question).(Fitter[Answer]); is {
		fitter.Fit(answers, remarks.remark)
	}
	resp.Diagnostics.Append(d.session.outages.errors(problems, spec.Key())...)
	if r.skipsSilent() {
		resp.Diagnostics.Append(d.session.unreported(problems.extract(isUnreachable)).warnings(spec.Key(), "It is left out of by_host.")...)
	}
	if resp.Diagnostics.Append(append(remarks.warnings(spec.Key(), ""), problems.errors(spec.Key(), "")...)...); resp.Diagnostics.HasError() {
		return
	}
	objects, diagnostics := d.encode(ctx, answers)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	r.showAnswers(spec.Key(), objects)
	resp.State.Raw = r.values.object(req.Config.Raw.Type())
}

func (*inquiry[_, _, State, Answer, Q]) answer(question Q, result broker.Result, warn func(string)) (none Answer, _ error) {
	if result.Failure != nil {
		return none, result.Failure
	}
	found, err := fromJSON[State](result.Before)
	if err != nil {
		return none, err
	}
	return question.Answer(found, warn)
}

func (d *inquiry[_, _, _, Answer, _]) encode(ctx context.Context, answers map[string]Answer) (map[string]tftypes.Value, diag.Diagnostics) {
	outputTypes := schema.Schema{Attributes: d.Outputs}.Type().(types.ObjectType).AttrTypes
	objects := make(map[string]tftypes.Value, len(answers))
	for host, answer := range answers {
		object, diagnostics := types.ObjectValueFrom(ctx, outputTypes, answer)
		if diagnostics.HasError() {
			return nil, diagnostics
		}
		var err error
		if objects[host], err = object.ToTerraformValue(ctx); err != nil {
			return nil, failed(err)
		}
	}
	return objects, nil
}

// membersToAsk refuses what is not known yet, since a data source cannot put off its own read.
func (r reach) membersToAsk() ([]string, diag.Diagnostics) {
	if err := r.useDefaultHost(); err != nil {
		return nil, diag.Diagnostics{check.Invalid(path.Root("host"), err)}
	}
	members, err := r.members()
	unsure := func(name string) bool { return r.session.settings.Host(name).Certainty != settings.Known }
	switch {
	case errors.Is(err, settings.ErrUnknown) || slices.ContainsFunc(members, unsure):
		return nil, failed(errors.New("the provider's settings for this data source's hosts are known only after apply; " +
			"give it depends_on for the resources that they come from"))
	case err != nil:
		return nil, diag.Diagnostics{check.Invalid(path.Root("hosts"), err)}
	case len(members) == 0 && !r.isFleet():
		return nil, failed(fmt.Errorf("%s: the inventory says that this host is gone; remove the data source", r.values.text("host")))
	}
	return members, nil
}

// toAsk waits for a booting host only if the user has said how long: a read is most often part of a plan.
func (r reach) toAsk(name string) broker.Recipient {
	recipient := r.recipient(name)
	recipient.Target.AwaitBoot = recipient.Access.SSH.ConnectTimeout > 0 && !r.skipsSilent()
	return recipient
}

func (r reach) showAnswers(key string, answers map[string]tftypes.Value) {
	if r.isFleet() {
		r.values.setText("id", key)
		r.values.setByHost(answers)
		return
	}
	host := r.values.text("host")
	r.values.setText("id", host+":"+key)
	for name, value := range valuesOf(answers[host]) {
		if r.values[name].IsNull() {
			r.values[name] = value
		}
	}
}
