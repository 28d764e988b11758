package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

const (
	defaultDataDir = ".tfsystem"
	// lastRun stands for the id of the latest run.
	lastRun = "last"
)

// connection holds the flags of every command that talks to a shared queue.
type connection struct{ server, keys, credentials, caFile string }

func (c *connection) addFlags(command *cobra.Command, role keys.Role) {
	flags := command.Flags()
	flags.StringVar(&c.server, "server", "", "the comma-separated `URLs` of a shared queue's brokers (default $"+broker.URLVariable+")")
	flags.StringVar(&c.keys, "keys", "", "the `folder` of a role's keys, such as keys/"+string(role)+" (default $"+broker.KeysVariable+")")
	flags.StringVar(&c.credentials, "credentials", "", "a NATS .creds `file`, instead of the login in --keys")
	flags.StringVar(&c.caFile, "ca-file", "", "a `file` of CA certificates for the brokers, instead of the one in --keys")
}

// remote reads the variables late, so that the help cannot show a password from the URL.
func (c connection) remote() (broker.Remote, error) {
	remote := broker.Remote{
		URL: cmp.Or(c.server, os.Getenv(broker.URLVariable)), Keys: keys.Folder(cmp.Or(c.keys, os.Getenv(broker.KeysVariable))),
		CredentialsFile: c.credentials, CAFile: c.caFile,
	}
	switch {
	case remote.URL == "":
		return remote, errors.New("name the broker with --server or " + broker.URLVariable)
	case remote.Keys == "" && remote.CredentialsFile == "":
		return remote, errors.New("name a folder of keys with --keys or " + broker.KeysVariable)
	}
	return remote, nil
}

// source holds the flags that choose between the embedded queue and a shared one.
type source struct {
	dataDir    string
	connection connection
}

// addFlags suggests the keys of a role.
func (s *source) addFlags(command *cobra.Command, role keys.Role) {
	command.Flags().StringVar(&s.dataDir, "data-dir", "", "the provider's data_dir `folder` (default "+defaultDataDir+", unless a server is named)")
	s.connection.addFlags(command, role)
}

// queue makes the choice. --data-dir overrides the environment.
func (s *source) queue() (queue.Queue, error) {
	hasServerFlags := s.connection != connection{}
	switch {
	case hasServerFlags && s.dataDir != "":
		return nil, errors.New("--data-dir names an embedded history, so it cannot be used with --server, --keys, --credentials or --ca-file")
	case hasServerFlags || s.dataDir == "" && os.Getenv(broker.URLVariable) != "":
		remote, err := s.connection.remote()
		return queue.Shared{Remote: remote}, err
	}
	return queue.Embedded(cmp.Or(s.dataDir, defaultDataDir)), nil
}

// selection holds the flags that choose a history, and jobs in it.
type selection struct {
	source
	query summary.Query
}

func (s *selection) addFlags(command *cobra.Command, role keys.Role) {
	s.addEventFlags(command, role)
	addStatusFlag(command, &s.query.States)
}

func (s *selection) addEventFlags(command *cobra.Command, role keys.Role) {
	s.source.addFlags(command, role)
	addNameFlag(command, &s.query.Host, "host", "only this `host`, as the configuration names it")
	addNameFlag(command, &s.query.Kind, "kind", "only this `kind`, such as file or cmd")
	addNameFlag(command, &s.query.Key, "key", "only the thing with this `key`, such as a file's path or a user's name")
	addNameFlag(command, &s.query.Run, "run", "only the run with this `id`, or "+lastRun+" for the latest")
	addNameFlag(command, &s.query.Project, "project", "only the project with this `name`")
	addTimeFlag(command, &s.query.Since, "since", "nothing before this `time`")
	addTimeFlag(command, &s.query.Until, "until", "nothing after this `time`")
}

// addOriginFlags adds those that choose jobs by who ran them.
func (s *selection) addOriginFlags(command *cobra.Command) {
	addNameFlag(command, &s.query.By, "by", "only what the person or pipeline with this `name` has submitted, as WHO has it")
	command.Flags().StringToStringVar(&s.query.Labels, "label", nil, "only runs that have these labels, as `NAME=VALUE`; may be repeated")
}

// takeJob reads the arguments of a command that may name one job.
func (s *selection) takeJob(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if args[0] == "" {
		return fmt.Errorf("the job's id: %w", errBlank)
	}
	s.query.Job = args[0]
	return cobra.MaximumNArgs(1)(command, args)
}

// A historyAction is what a command does with the open history of a queue.
type historyAction func(ctx context.Context, out *output.Console, from queue.Queue, log *history.Log) error

// runOnHistory makes a RunE that opens the history for an action.
func (s *selection) runOnHistory(do historyAction) func(*cobra.Command, []string) error {
	return run(func(ctx context.Context, out *output.Console, _ []string) error { return s.withHistory(ctx, out, do) })
}

// withHistory opens the history for an action, and completes the query.
func (s *selection) withHistory(ctx context.Context, out *output.Console, do historyAction) error {
	query := &s.query
	if !query.Until.IsZero() && query.Until.Before(query.Since) {
		return fmt.Errorf("--until (%s) is before --since (%s)", output.Time(query.Until), output.Time(query.Since))
	}
	query.Kind = strings.TrimPrefix(query.Kind, "system_") // A kind is named as its resource is, without the prefix.
	from, err := s.queue()
	if err != nil {
		return err
	}
	log, err := from.OpenHistory(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	if query.Run == lastRun {
		job, err := summary.Query{}.Latest(ctx, log, func(job *summary.Job) bool { return job.Run.ID != "" && !summary.IsDriftCheck(job.Run) })
		if err != nil {
			return err
		}
		if job != nil {
			query.Run = job.Run.ID
		}
	}
	return do(ctx, out, from, log)
}
