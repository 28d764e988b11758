package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// exitStatus ends the program with that status, and without a word more.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

const (
	exitDiffers exitStatus = 2
	exitFailed  exitStatus = 3
)

type submitOptions struct {
	source source
	json   bool
}

func newSubmitCommand() *cobra.Command {
	options := submitOptions{source: source{role: keys.Provider}}
	command := &cobra.Command{
		Use:   "submit FILE",
		Short: "Run one job that is written as JSON",
		Long: "Checks a job, seals its spec and credentials, publishes it and waits. FILE may be - for standard input.\n" +
			"The job has target, kind, action and spec, and may have timeout, sensitive and access.\n" +
			"Without a server, this process is the worker, and the job goes into the embedded history.\n\n" +
			"The exit status is 0 if the job succeeded, 2 if it is a read that found a difference, 3 if it failed, and 1 for any other error.",
		Example: "  tfsystem submit motd.json\n" +
			`  echo '{"target": {"host": "web1"}, "kind": "query", "action": "observe", "spec": {"command": "uptime"}}' | tfsystem submit -`,
		Args: oneFile,
		RunE: func(command *cobra.Command, args []string) error { return options.run(command, args[0]) },
	}
	options.source.addFlags(command)
	command.Flags().BoolVar(&options.json, "json", false, "print the outcome as one JSON object, with the whole states unless the job is sensitive")
	return command
}

func oneFile(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one file, or - for standard input; see %s --help", command.CommandPath())
	}
	return nil
}

// openInput opens a file or, for "-", standard input. It also returns a name for messages.
func openInput(command *cobra.Command, path string) (input io.ReadCloser, name string, err error) {
	if path != "-" {
		input, err = os.Open(path)
		return input, path, err
	}
	// Through a pipe, so that Ctrl-C ends a read from the terminal.
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, command.InOrStdin())
		writer.CloseWithError(err)
	}()
	ctx := command.Context()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	return reader, "standard input", nil
}

func (o submitOptions) run(command *cobra.Command, path string) error {
	input, name, err := openInput(command, path)
	if err != nil {
		return err
	}
	defer input.Close()
	written, err := readSubmission(input)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	request, err := written.request()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if written.ID != "" {
		fmt.Fprintln(command.ErrOrStderr(), "The id in the file is not used: each submit is a new job.")
	}
	client, disconnect, err := o.source.connect(command.Context())
	if err != nil {
		return err
	}
	defer disconnect()
	var result broker.Result
	if err := client.Do(command.Context(), []broker.Request{request}, func(ended broker.Result) { result = ended }); err != nil {
		return err
	}
	if result.Job == "" {
		return fmt.Errorf("the job was not queued: %w", result.Failure)
	}
	outcome := newSubmitted(request, result)
	switch err := outcome.print(command.OutOrStdout(), o.json); {
	case err != nil:
		return err
	case outcome.Failure != nil:
		return exitFailed
	case outcome.Differs():
		return exitDiffers
	}
	return nil
}

// submitted is a job's outcome with the parts that only its submitter can open.
type submitted struct {
	summary.Job
	Machine schemas.Machine `json:"machine,omitzero"`
	Before  json.RawMessage `json:"before,omitempty"`
	After   json.RawMessage `json:"after,omitempty"`
	Detail  string          `json:"detail,omitempty"`
}

func newSubmitted(request broker.Request, result broker.Result) submitted {
	s := submitted{Machine: result.Machine, Job: summary.Job{
		ID: result.Job, Host: result.Target.Host, Action: request.Action, Kind: request.Spec.Kind(),
		Status: result.Status, Drift: result.Drift, Failure: result.Failure,
	}}
	if schemas.SecrecyOf(schemas.SensitivityOf(request.Sensitive, request.Spec)) == schemas.KeepNothing {
		return s
	}
	if s.Key, s.Before, s.After = request.Spec.Key(), result.Before, result.After; result.Failure != nil {
		s.Detail = result.Failure.Detail
	}
	return s
}

func (s submitted) print(to io.Writer, asJSON bool) error {
	if asJSON {
		out := newListing(to, true)
		return cmp.Or(out.add(s), out.flush())
	}
	page := newJobPage(to)
	page.heading(s.Job)
	var ran kinds.CommandState
	for _, state := range []json.RawMessage{s.Before, s.After} {
		_ = json.Unmarshal(state, &ran) // Other kinds have none of its fields.
	}
	page.output(schemas.Stdout, string(ran.Stdout))
	page.output(schemas.Stderr, string(ran.Stderr))
	page.field("Result", jobResult(s.Job))
	if ran.ExitCode == nil {
		page.output("detail", s.Detail)
	}
	page.endLine()
	return page.err
}
