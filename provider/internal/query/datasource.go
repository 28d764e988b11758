package query

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/tfstruct"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Data is a data source. Its Inputs are fields of the tagged struct Question, and its Outputs are fields of Answer.
type Data[Question any, Spec schemas.Spec, State, Answer any] struct {
	// Name follows "system_".
	Name string
	catalog.DataSource
	Ask func(Question) Spec
	// Answer turns one host's state into the outputs. It can warn of what they lack. If it is nil, exists is false and all others are null.
	Answer func(question Question, found State, warn func(message string)) (Answer, error)
	// Fit, if set, cuts the answers of many hosts down to what a state can hold.
	Fit func(answers map[string]Answer, warn func(host, message string))
}

// Build makes the data source.
func (d Data[Question, _, State, Answer]) Build() func() datasource.DataSource {
	answer := reflect.TypeFor[Answer]()
	if answer.Kind() == reflect.Pointer {
		answer = answer.Elem()
	}
	return d.build(reflect.TypeFor[Question](), answer, dispatch.Decode[State])
}

// Plain makes the data source that a kind has registered, which asks with its spec and answers with its state.
func Plain(kind *catalog.Kind) func() datasource.DataSource {
	return Data[schemas.Spec, schemas.Spec, any, any]{
		Name: kind.Name, DataSource: *kind.DataSource, Ask: catalog.AsFound,
		Answer: func(_ schemas.Spec, found any, _ func(string)) (any, error) {
			if !catalog.Exists(found) {
				return nil, nil
			}
			return found, nil
		},
	}.build(kind.Spec, kind.State, func(encoded json.RawMessage) (any, error) { return kind.DecodeState(encoded) })
}

func (d Data[Question, Spec, State, Answer]) build(question, answer reflect.Type, decode func(json.RawMessage) (State, error)) func() datasource.DataSource {
	source := dataSource[Question, Spec, State, Answer]{
		Data: d, question: question, inputs: tfstruct.Described(question, d.Inputs), outputs: tfstruct.Described(answer, d.Outputs), decode: decode,
		whole: dataschema.Schema{MarkdownDescription: d.Doc, Attributes: map[string]dataschema.Attribute{}},
	}
	outputs := tfstruct.Outputs(source.outputs, d.Outputs)
	source.outputType = schema.Schema{Attributes: outputs}.Type().TerraformType(context.Background())
	// The framework's two Attribute types are one interface.
	for _, attributes := range []tfstruct.Schema{
		dispatch.Attributes("", " The answers are then in `by_host`."), ByHost(outputs, "With `hosts`: the answer of each."),
		outputs, tfstruct.Attributes(source.inputs, d.Inputs),
	} {
		for name, attribute := range attributes {
			source.whole.Attributes[name] = attribute
		}
	}
	return func() datasource.DataSource { return new(source) }
}

type dataSource[Question any, Spec schemas.Spec, State, Answer any] struct {
	Data[Question, Spec, State, Answer]
	question        reflect.Type
	inputs, outputs field.Fields
	outputType      tftypes.Type
	decode          func(json.RawMessage) (State, error)
	whole           dataschema.Schema
	session         session
}

func (d *dataSource[_, _, _, _]) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + d.Name
}

func (d *dataSource[_, _, _, _]) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = d.whole
}

func (d *dataSource[_, _, _, _]) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.session, _ = req.ProviderData.(session) // There is none during validation.
}

func (d *dataSource[Question, _, State, Answer]) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	config, loaded := tfvalue.Of(req.Config.Raw), reflect.New(d.question).Elem()
	tfstruct.Load(loaded, d.inputs, config)
	question, answers := loaded.Interface().(Question), map[string]Answer{}
	o, diagnostics := prepare(d.session.Block(config), d.Ask(question))
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	observe(ctx, o, d.decode, func(host string, found State, warn func(string)) error {
		answer, err := d.Answer(question, found, warn)
		if err == nil {
			answers[host] = answer
		}
		return err
	})
	if d.Fit != nil {
		d.Fit(answers, o.warnings.Note)
	}
	if resp.Diagnostics.Append(o.diagnostics("It is left out of by_host.")...); resp.Diagnostics.HasError() {
		return
	}
	outputs := make(map[string]tfvalue.Values, len(answers))
	for host, answer := range answers {
		outputs[host] = d.encode(answer)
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
	o.SetID(o.spec.Key(), true)
	resp.State.Raw = o.Values.Object(req.Config.Raw.Type())
}

func (d *dataSource[_, _, _, Answer]) encode(answer Answer) tfvalue.Values {
	outputs := tfvalue.Nulls(d.outputType)
	if whole := reflect.Indirect(reflect.ValueOf(answer)); whole.IsValid() {
		tfstruct.StoreOutputs(whole, d.outputs, outputs)
	} else if _, has := outputs["exists"]; has {
		outputs["exists"] = tftypes.NewValue(tftypes.Bool, false)
	}
	return outputs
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
