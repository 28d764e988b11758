package resources

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
)

// maxFleetOutput bounds what one block keeps of all its hosts' output. Terraform takes no
// message over 256 MiB, and in one that holds a state JSON may spend six bytes on each of these.
const maxFleetOutput = 16 << 20

const truncatedOutput = "printed more than is kept, which is 4 MiB of a stream and 16 MiB from all hosts together; the rest was dropped"

var outputDocs = catalog.Docs{
	"stdout": "What it printed, up to 4 MiB, and 16 MiB for all hosts and streams together. " +
		"Bytes that are not UTF-8 become U+FFFD. Null if `sensitive` is true.",
	"stderr":           "What it printed as errors, likewise.",
	"exit_code":        "How it ended. Null if it was skipped.",
	"sensitive_stdout": "Takes the place of `stdout` if `sensitive` is true.",
	"sensitive_stderr": "Takes the place of `stderr` if `sensitive` is true.",
}

// output is how a command ended on one host. One pair of its streams is null.
type output struct {
	Stdout          *string `json:"stdout" attr:"output"`
	Stderr          *string `json:"stderr" attr:"output"`
	ExitCode        *int64  `json:"exit_code" attr:"output"`
	SensitiveStdout *string `json:"sensitive_stdout" attr:"output,sensitive"`
	SensitiveStderr *string `json:"sensitive_stderr" attr:"output,sensitive"`
}

func outputOf(state kinds.CommandState) output {
	text := func(printed []byte) *string { return new(strings.ToValidUTF8(string(printed), "\uFFFD")) }
	return output{Stdout: text(state.Stdout), Stderr: text(state.Stderr), ExitCode: state.ExitCode}
}

// streams are the pair that is in use. There are none on a host where the command has not run.
func (o output) streams() []*string {
	return slices.DeleteFunc([]*string{o.Stdout, o.Stderr, o.SensitiveStdout, o.SensitiveStderr}, func(stream *string) bool { return stream == nil })
}

func (o output) isEmpty() bool {
	return !slices.ContainsFunc(o.streams(), func(stream *string) bool { return *stream != "" })
}

// placed has the streams in the pair of attributes that sensitive calls for.
func (o output) placed(sensitive bool) output {
	stdout, stderr := cmp.Or(o.Stdout, o.SensitiveStdout), cmp.Or(o.Stderr, o.SensitiveStderr)
	if sensitive {
		return output{SensitiveStdout: stdout, SensitiveStderr: stderr, ExitCode: o.ExitCode}
	}
	return output{Stdout: stdout, Stderr: stderr, ExitCode: o.ExitCode}
}

// fitOutputs cuts the longest streams to one length, so that all fit in a budget. It calls cut with each host that loses some.
func fitOutputs(outputs map[string]output, budget int, cut func(host string)) {
	var sizes []int
	for _, o := range outputs {
		for _, stream := range o.streams() {
			sizes = append(sizes, len(*stream))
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
			if len(*stream) > share {
				*stream = strings.ToValidUTF8((*stream)[:share], "")
				cut(host)
			}
		}
	}
}

// fleetOutput is how a command ended on each of its hosts. In both maps the streams are named stdout and stderr.
type fleetOutput struct {
	ByHost          map[string]output `json:"by_host" attr:"output"`
	SensitiveByHost map[string]output `json:"sensitive_by_host" attr:"output"`
}

func fleetOutputOf(outputs map[string]output, sensitive bool) fleetOutput {
	codes, whole := map[string]output{}, map[string]output{}
	for host, o := range outputs {
		codes[host], whole[host] = output{ExitCode: o.ExitCode}, o.placed(false)
	}
	if sensitive {
		return fleetOutput{codes, whole}
	}
	return fleetOutput{ByHost: whole}
}

func (f fleetOutput) outputs() map[string]output {
	outputs := maps.Collect(maps.All(f.ByHost))
	for host, hidden := range f.SensitiveByHost {
		hidden.ExitCode = outputs[host].ExitCode
		outputs[host] = hidden
	}
	return outputs
}
