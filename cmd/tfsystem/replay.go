package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history/state"
)

type replayOptions struct {
	workspace                     workspace
	projects                      projects
	login                         replayLogin
	host, onto                    string
	at                            timeFlag
	timeout                       time.Duration
	apply, commands, delete, json bool
}

func newReplayCommand() *cobra.Command {
	var options replayOptions
	command := &cobra.Command{
		Use:   "replay --host HOST",
		Short: "Bring a wiped or new host to what the history says",
		Long: "Shows how a host differs from what tfsystem state lists, and with --apply, repairs that in the recorded order.\n" +
			"It acts on the things of the project in the current folder, and logs in as the provider block there says.\n" +
			"It removes nothing without --delete.\n\n" + timeHelp,
		Example: "  tfsystem replay --host web1\n  tfsystem replay --host web1 --at 2d --onto web9 --apply",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return printableError(options.run(command)) },
	}
	options.workspace.addLoginFlags(command)
	options.projects.addFlags(command)
	options.login.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&options.host, "host", "", "the `host` whose history to replay, as the configuration names it")
	flags.StringVar(&options.onto, "onto", "", "replay onto this `host` instead")
	flags.Var(&options.at, "at", "replay the state at this time (default the latest)")
	flags.BoolVar(&options.apply, "apply", false, "make the changes")
	flags.BoolVar(&options.commands, "commands", false, "also run the recorded commands again")
	flags.BoolVar(&options.delete, "delete", false, "also remove what the history has as absent or undone, and what a purge or an exclusive list forbids")
	flags.DurationVar(&options.timeout, "timeout", 0, "bound each job (default no bound)")
	flags.BoolVar(&options.json, "json", false, "print one JSON object a line")
	return command
}

func (o *replayOptions) run(command *cobra.Command) error {
	switch {
	case o.host == "":
		return errors.New("name the host with --host; tfsystem state lists them")
	case o.timeout < 0:
		return errors.New("--timeout must not be negative")
	}
	ctx := command.Context()
	if err := o.load(command); err != nil {
		return err
	}
	direct, queue, err := o.workspace.open(ctx)
	if err != nil {
		return err
	}
	defer queue.close()
	log, err := openLog(ctx, direct)
	if err != nil {
		return err
	}
	defer log.Close()
	report := newReplayReport(command.OutOrStdout(), o.json)
	r := &replayer{replayOptions: o, log: log, direct: direct, queue: queue, report: report}
	steps, err := r.recall(command)
	if err != nil {
		return err
	}
	if err := o.login.amend(&r.recipient); err != nil {
		return err
	}
	if err := r.meet(ctx); err != nil {
		return err
	}
	if machine := r.recipient.Target.Known; machine.HostKey != "" {
		fmt.Fprintln(command.ErrOrStderr(), escapeUnprintable(fmt.Sprintf("%s is %s, with the host key %s", r.recipient.Target.Host, machine.Address, machine.HostKey), goEscape))
	}
	if err := r.replay(ctx, steps); err != nil {
		return err
	}
	fmt.Fprintln(command.ErrOrStderr(), report.summary(o.apply))
	return report.err()
}

// load does without a login that only Terraform can work out, such as an ephemeral key, since flags can stand for it.
func (o *replayOptions) load(command *cobra.Command) error {
	err := o.workspace.load(command.Context())
	if err == nil || o.workspace.load(command.Context(), "project", "queue", "data_dir") != nil {
		return err
	}
	printNotes(command, strings.Split("Going on without "+err.Error(), "\n"))
	return nil
}

// recall returns what to replay, and finds the way to the host to replay it on.
func (r *replayer) recall(command *cobra.Command) ([]state.Step, error) {
	ctx, name, chosen := command.Context(), cmp.Or(r.onto, r.host), r.projects.choice(r.direct)
	fold, err := foldState(ctx, r.log, r.host)
	if err != nil {
		return nil, err
	}
	held, others := fold.Of(r.host, r.at.Time, chosen)
	printNotes(command, leftOut(others))
	steps := held.Steps()
	if len(steps) == 0 {
		return nil, fmt.Errorf("%s for this project; tfsystem state lists the hosts", nothingRecorded("the history", r.host, r.at))
	}
	if name != r.host {
		if fold, err = foldState(ctx, r.log, name); err != nil {
			return nil, err
		}
	}
	r.recipient = r.direct.Recipient(name)
	target, listed := &r.recipient.Target, r.direct.Lists(name)
	now, _ := fold.Of(name, time.Time{}, chosen)
	if now.Latest != nil {
		target.Known = now.Latest.Machine
	}
	if now.Latest != nil && !listed {
		target.Address = now.Latest.Claim.Address
	}
	if !listed {
		target.Pool = cmp.Or(now.Latest, held.Latest).Claim.Pool
	}
	return steps, nil
}

// restates reports whether the replay leads to the state that the history has already. Its jobs must then stay out
// of that state: a file that is written again would otherwise take its lines with it, were the replay cut short.
func (o *replayOptions) restates() bool {
	return cmp.Or(o.onto, o.host) == o.host && o.at.IsZero()
}
