package resources

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

// maxFleetOutput bounds what one block keeps of all its hosts' output. Terraform takes no
// message over 256 MiB, and in one that holds a state JSON may spend six bytes on each of these.
const maxFleetOutput = 16 << 20

const truncatedOutput = "printed more than is kept, which is 4 MiB of a stream and 16 MiB from all hosts together; the rest was dropped"

var outputAttributes = attributes{
	"stdout": computedText("What it printed, up to 4 MiB, and 16 MiB for all hosts and streams together. " +
		"Bytes that are not UTF-8 become U+FFFD. Null if `sensitive` is true."),
	"stderr":    computedText("What it printed as errors, likewise."),
	"exit_code": computedNumber("How it ended. Null if it was skipped."),
	"sensitive_stdout": schema.StringAttribute{
		Computed: true, Sensitive: true, MarkdownDescription: "Takes the place of `stdout` if `sensitive` is true.",
	},
	"sensitive_stderr": schema.StringAttribute{
		Computed: true, Sensitive: true, MarkdownDescription: "Takes the place of `stderr` if `sensitive` is true.",
	},
}

// output is how a command ended on one host. One pair of its streams is null.
type output struct {
	Stdout          types.String `tfsdk:"stdout"`
	Stderr          types.String `tfsdk:"stderr"`
	ExitCode        types.Int64  `tfsdk:"exit_code"`
	SensitiveStdout types.String `tfsdk:"sensitive_stdout"`
	SensitiveStderr types.String `tfsdk:"sensitive_stderr"`
}

func outputOf(state kinds.CommandState) output {
	text := func(printed []byte) types.String {
		return types.StringValue(strings.ToValidUTF8(string(printed), "\uFFFD"))
	}
	return output{Stdout: text(state.Stdout), Stderr: text(state.Stderr), ExitCode: types.Int64PointerValue(state.ExitCode)}
}

// streams points to the pair that is in use.
func (o *output) streams() [2]*types.String {
	if o.Stdout.IsNull() {
		return [2]*types.String{&o.SensitiveStdout, &o.SensitiveStderr}
	}
	return [2]*types.String{&o.Stdout, &o.Stderr}
}

func (o output) isEmpty() bool {
	streams := o.streams()
	return streams[0].ValueString() == "" && streams[1].ValueString() == ""
}

// placed has the streams in the pair of attributes that sensitive calls for.
func (o output) placed(sensitive bool) output {
	streams := o.streams()
	if sensitive {
		return output{SensitiveStdout: *streams[0], SensitiveStderr: *streams[1], ExitCode: o.ExitCode}
	}
	return output{Stdout: *streams[0], Stderr: *streams[1], ExitCode: o.ExitCode}
}

// fitOutputs cuts the longest streams to one length, so that all fit in a budget. It calls cut with each host that loses some.
func fitOutputs(outputs map[string]output, budget int, cut func(host string)) {
	var sizes []int
	for _, o := range outputs {
		for _, stream := range o.streams() {
			sizes = append(sizes, len(stream.ValueString()))
		}
	}
	slices.Sort(sizes)
	for len(sizes) > 0 && sizes[0] <= budget/len(sizes) {
		budget -= sizes[0]
		sizes = sizes[1:]
	}
	if len(sizes) == 0 {
		return
	}
	share := budget / len(sizes)
	for host, o := range outputs {
		for _, stream := range o.streams() {
			if text := stream.ValueString(); len(text) > share {
				*stream = types.StringValue(strings.ToValidUTF8(text[:share], ""))
				cut(host)
			}
		}
		outputs[host] = o
	}
}

var byHostAttributes = lifecycle.ByHost(outputAttributes, "With `hosts`: the latest outcome on each.")

// fleetOutput is how a command ended on each of its hosts.
type fleetOutput struct {
	ByHost          types.Map `tfsdk:"by_host"`
	SensitiveByHost types.Map `tfsdk:"sensitive_by_host"`
}

func (f fleetOutput) outputs() map[string]output {
	outputs := map[string]output{}
	for host, element := range f.ByHost.Elements() {
		plain := element.(types.Object).Attributes()
		outputs[host] = output{Stdout: plain["stdout"].(types.String), Stderr: plain["stderr"].(types.String), ExitCode: plain["exit_code"].(types.Int64)}
	}
	for host, element := range f.SensitiveByHost.Elements() {
		hidden := element.(types.Object).Attributes()
		outputs[host] = output{SensitiveStdout: hidden["stdout"].(types.String), SensitiveStderr: hidden["stderr"].(types.String), ExitCode: outputs[host].ExitCode}
	}
	return outputs
}

// show sets both maps. Without outputs, they are null.
func (f *fleetOutput) show(outputs map[string]output, sensitive bool) {
	plainType := f.ByHost.ElementType(context.Background()).(types.ObjectType)
	hiddenType := f.SensitiveByHost.ElementType(context.Background()).(types.ObjectType)
	f.ByHost, f.SensitiveByHost = types.MapNull(plainType), types.MapNull(hiddenType)
	if outputs == nil {
		return
	}
	plain, hidden := map[string]attr.Value{}, map[string]attr.Value{}
	for host, o := range outputs {
		o = o.placed(sensitive)
		plain[host] = types.ObjectValueMust(plainType.AttrTypes, map[string]attr.Value{"stdout": o.Stdout, "stderr": o.Stderr, "exit_code": o.ExitCode})
		hidden[host] = types.ObjectValueMust(hiddenType.AttrTypes, map[string]attr.Value{"stdout": o.SensitiveStdout, "stderr": o.SensitiveStderr})
	}
	f.ByHost = types.MapValueMust(plainType, plain)
	if sensitive {
		f.SensitiveByHost = types.MapValueMust(hiddenType, hidden)
	}
}

// outputNames are the attributes of the resource that only a host can supply.
var outputNames = slices.Sorted(maps.Keys(merged(outputAttributes, byHostAttributes)))
