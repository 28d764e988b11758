package query

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/tfvalue"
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
	// The framework's two Attribute types are one interface, which lets a kind describe an attribute once.
	whole := dataschema.Schema{MarkdownDescription: definition.Description, Attributes: map[string]dataschema.Attribute{}}
	for _, attributes := range []map[string]schema.Attribute{
		dispatch.Attributes("", " The answers are then in `by_host`."), ByHost(definition.Outputs, "With `hosts`: the answer of each."),
		definition.Outputs, definition.Inputs,
	} {
		for name, attribute := range attributes {
			whole.Attributes[name] = attribute
		}
	}
	return func() datasource.DataSource {
		return &dataSource[Self, Spec, State, Answer, Q]{DataDefinition: definition, whole: whole}
	}
}

type dataSource[Self any, Spec schemas.Spec, State, Answer any, Q Question[Self, Spec, State, Answer]] struct {
	DataDefinition
	whole   dataschema.Schema
	session session
}

func (d *dataSource[_, _, _, _, _]) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + d.Name
}

func (d *dataSource[_, _, _, _, _]) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = d.whole
}

func (d *dataSource[_, _, _, _, _]) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.session, _ = req.ProviderData.(session) // There is none during validation.
}

func (d *dataSource[Self, Spec, State, Answer, Q]) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	question, answers := Q(new(Self)), map[string]Answer{}
	o, diagnostics := prepare[Spec](ctx, d.session.Block(tfvalue.Of(req.Config.Raw)), d.Inputs, question)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	observe(ctx, o, func(host string, found State, warn func(string)) error {
		answer, err := question.Answer(found, warn)
		if err == nil {
			answers[host] = answer
		}
		return err
	})
	if fitter, is := any(question).(Fitter[Answer]); is {
		fitter.Fit(answers, o.warnings.Note)
	}
	if resp.Diagnostics.Append(o.diagnostics("It is left out of by_host.")...); resp.Diagnostics.HasError() {
		return
	}
	outputs, diagnostics := d.encode(ctx, answers)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	if o.IsFleet() {
		setByHost(o.Values, outputs)
	} else {
		for name, value := range outputs[o.SingleHost()] {
			if o.Values[name].IsNull() {
				o.Values[name] = value
			}
		}
	}
	o.SetID(types.StringValue(o.spec.Key()))
	resp.State.Raw = o.Values.Object(req.Config.Raw.Type())
}

func (d *dataSource[_, _, _, Answer, _]) encode(ctx context.Context, answers map[string]Answer) (map[string]tfvalue.Values, diag.Diagnostics) {
	outputTypes := schema.Schema{Attributes: d.Outputs}.Type().(types.ObjectType).AttrTypes
	outputs := make(map[string]tfvalue.Values, len(answers))
	for host, answer := range answers {
		object, diagnostics := types.ObjectValueFrom(ctx, outputTypes, answer)
		if diagnostics.HasError() {
			return nil, diagnostics
		}
		raw, err := object.ToTerraformValue(ctx)
		if err != nil {
			return nil, report.Error(err)
		}
		outputs[host] = tfvalue.Of(raw)
	}
	return outputs, nil
}

// ByHost makes the attributes that hold a fleet's outputs. One named sensitive_NAME is NAME in sensitive_by_host:
// in by_host, even as null, it would keep the whole map out of Terraform's outputs.
func ByHost(outputs map[string]schema.Attribute, description string) map[string]schema.Attribute {
	plain, hidden := splitSensitive(outputs)
	attributes := map[string]schema.Attribute{
		"by_host": schema.MapNestedAttribute{Computed: true, NestedObject: schema.NestedAttributeObject{Attributes: plain}, MarkdownDescription: description},
	}
	if len(hidden) > 0 {
		attributes["sensitive_by_host"] = schema.MapNestedAttribute{
			Computed: true, Sensitive: true, NestedObject: schema.NestedAttributeObject{Attributes: hidden},
			MarkdownDescription: "With `hosts`, if `sensitive` is true: what `by_host` then leaves null.",
		}
	}
	return attributes
}

func splitSensitive[M ~map[string]T, T any](all M) (plain, hidden M) {
	plain, hidden = M{}, M{}
	for name, value := range all {
		if short, isSensitive := strings.CutPrefix(name, "sensitive_"); isSensitive {
			hidden[short] = value
		} else {
			plain[name] = value
		}
	}
	return plain, hidden
}

// setByHost fills the attributes of ByHost.
func setByHost(v tfvalue.Values, outputs map[string]tfvalue.Values) {
	plainByHost, hiddenByHost := map[string]tftypes.Value{}, map[string]tftypes.Value{}
	for host, all := range outputs {
		plain, hidden := splitSensitive(all)
		plainByHost[host] = plain.Object(v["by_host"].Type().(tftypes.Map).ElementType)
		if len(hidden.NullNames()) < len(hidden) {
			hiddenByHost[host] = hidden.Object(v["sensitive_by_host"].Type().(tftypes.Map).ElementType)
		}
	}
	v["by_host"] = tftypes.NewValue(v["by_host"].Type(), plainByHost)
	if len(hiddenByHost) > 0 {
		v["sensitive_by_host"] = tftypes.NewValue(v["sensitive_by_host"].Type(), hiddenByHost)
	}
}
