package exec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// noExitCode is that of a command that did not run to its end.
const noExitCode = -1

// outcome is how the command ended on a host. Hosts with equal ones are shown together.
type outcome struct {
	ExitCode  int64  `json:"exit_code"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Truncated bool   `json:"truncated,omitempty"`
	Error     string `json:"error,omitempty"`
}

type hostOutcome struct {
	Host string `json:"host"`
	outcome
}

func (o outcome) failed() bool { return o.ExitCode != 0 || o.Error != "" }

func outcomeOf(result broker.Result) outcome {
	var state kinds.CommandState
	_ = json.Unmarshal(result.After, &state) // A job that ran nothing has none.
	o := outcome{ExitCode: *cmp.Or(state.ExitCode, new(int64(noExitCode))), Stdout: string(state.Stdout), Stderr: string(state.Stderr), Truncated: state.Truncated}
	if result.Failure != nil && result.Failure.Code != schemas.CodeExit {
		o.Error = result.Failure.Message
	}
	return o
}

type report struct {
	// place is each host's in the list.
	place  map[string]int
	groups map[outcome][]string
}

func newReport(hosts []string) *report {
	r := &report{place: map[string]int{}, groups: map[outcome][]string{}}
	for n, name := range hosts {
		r.place[name] = n
	}
	return r
}

func (r *report) add(host string, o outcome) { r.groups[o] = append(r.groups[o], host) }

// print has the failures last, where a terminal still shows them.
func (r *report) print(out *output.Console) {
	inOrder := func(a, b string) int { return cmp.Compare(r.place[a], r.place[b]) }
	var passed, failed []outcome
	var failedHosts []string
	for o, hosts := range r.groups {
		if slices.SortFunc(hosts, inOrder); o.failed() {
			failed, failedHosts = append(failed, o), append(failedHosts, hosts...)
		} else {
			passed = append(passed, o)
		}
	}
	for _, outcomes := range [][]outcome{passed, failed} {
		slices.SortFunc(outcomes, func(a, b outcome) int { return inOrder(r.groups[a][0], r.groups[b][0]) })
		for _, o := range outcomes {
			o.print(out, r.groups[o])
		}
	}
	if slices.SortFunc(failedHosts, inOrder); len(failedHosts) > 0 {
		out.Note(fmt.Sprintf("It failed on %d of %s: %s", len(failedHosts), output.Count(len(r.place), "host"), lists.Abbreviate(failedHosts, ", ", 20)))
	}
}

func (o outcome) print(out *output.Console, hosts []string) {
	heading := strings.Join(hosts, ", ")
	if o.Error != "" {
		heading += ": " + o.Error
	} else if o.ExitCode != 0 {
		heading += fmt.Sprint(": exit code ", o.ExitCode)
	}
	out.Line("== %s ==", heading)
	for _, text := range []string{o.Stdout, o.Stderr} {
		if text != "" {
			fmt.Fprintln(out, output.EscapeText(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n")))
		}
	}
	if o.Truncated {
		out.Line("(it printed more than is kept)")
	}
}
