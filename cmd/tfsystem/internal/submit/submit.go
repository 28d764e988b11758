// Package submit runs one job that a person has written as JSON.
package submit

import (
	"context"
	"encoding/json"
	"fmt"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/show"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Outcome is how a job ended, with the parts that only its submitter can decrypt.
type Outcome struct {
	summary.Detail
	FailureDetail string `json:"detail,omitempty"`
}

// Run waits for the job. A job that fails is no error.
func Run(ctx context.Context, to queue.Queue, request broker.Request) (*Outcome, error) {
	clients := &queue.Clients{Context: ctx}
	defer clients.Close()
	client, err := to.Client(clients)
	if err != nil {
		return nil, err
	}
	client.BeginRun("submit")
	var result broker.Result
	if err := client.Do(ctx, []broker.Request{request}, func(ended broker.Result) { result = ended }); err != nil {
		return nil, err
	}
	if result.Job == "" {
		return nil, fmt.Errorf("the job was not queued: %w", result.Failure)
	}
	o := &Outcome{Detail: summary.Detail{Machine: result.Machine, Job: summary.Job{
		ID: result.Job, Host: result.Target.Host, Action: request.Action, Kind: request.Spec.Kind(),
		Status: result.Status, Drift: result.Drift, Failure: result.Failure,
	}}}
	if schemas.SecrecyOf(schemas.SensitivityOf(request.Sensitive, request.Spec)) == schemas.KeepNothing {
		return o, nil
	}
	o.Key, o.Before, o.After = request.Spec.Key(), result.Before, result.After
	if result.Failure != nil {
		o.FailureDetail = result.Failure.Detail
	}
	return o, nil
}

// Print shows the outcome to people.
func (o *Outcome) Print(out *output.Console) {
	page := show.Page{Out: out}
	page.Heading(&o.Job)
	var ran kinds.CommandState
	for _, state := range []json.RawMessage{o.Before, o.After} {
		_ = json.Unmarshal(state, &ran) // Other kinds have none of its fields.
	}
	page.Output(schemas.Stdout, string(ran.Stdout))
	page.Output(schemas.Stderr, string(ran.Stderr))
	page.Field("Result", o.Result())
	if ran.ExitCode == nil {
		page.Output("detail", o.FailureDetail)
	}
	page.EndLine()
}
