package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/fold/state"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

type replayOptions struct {
	source                source
	login                 replayLogin
	host, onto            string
	at                    timeFlag
	timeout               time.Duration
	apply, commands, json bool
}

func newReplayCommand() *cobra.Command {
	options := replayOptions{source: source{role: keys.Provider}}
	command := &cobra.Command{
		Use:   "replay --host HOST",
		Short: "Bring a wiped or new host to what the history says",
		Long: "Shows how a host differs from what tfsystem state lists, and with --apply, repairs that in the recorded order.\n" +
			"It logs in at the recorded address, as your SSH configuration says.\n\n" + timeHelp,
		Example: "  tfsystem replay --host web1\n  tfsystem replay --host web1 --at 2d --onto web9 --apply",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return options.run(command) },
	}
	options.source.addFlags(command)
	options.login.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&options.host, "host", "", "the `host` whose history to replay, as the configuration names it")
	flags.StringVar(&options.onto, "onto", "", "replay onto this `host` instead")
	flags.Var(&options.at, "at", "replay the state at this time (default the latest)")
	flags.BoolVar(&options.apply, "apply", false, "make the changes")
	flags.BoolVar(&options.commands, "commands", false, "also run the recorded commands again")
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
	log, err := o.source.openLog(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	steps, target, err := o.recall(ctx, log)
	if err != nil {
		return err
	}
	recipient, err := o.login.recipient(target, o.source.shared())
	if err != nil {
		return err
	}
	client, disconnect, err := o.source.connect(ctx)
	if err != nil {
		return err
	}
	defer disconnect()

	report := newReplayReport(command.OutOrStdout(), o.json)
	r := &replayer{replayOptions: o, log: log, client: client, recipient: recipient, report: report}
	if err := r.meet(ctx); err != nil {
		return err
	}
	if machine := r.recipient.Target.Known; machine.HostKey != "" {
		fmt.Fprintln(command.ErrOrStderr(), escapeUnprintable(fmt.Sprintf("%s is %s, with the host key %s", target.Host, machine.Address, machine.HostKey), goEscape))
	}
	if o.apply {
		err = r.converge(ctx, steps)
	} else {
		err = r.compare(ctx, steps)
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(command.ErrOrStderr(), report.summary(o.apply))
	return report.err()
}

// recall returns what to replay, and the host to replay it on as the history last knew it.
func (o *replayOptions) recall(ctx context.Context, log *broker.Log) ([]state.Step, schemas.Target, error) {
	target := schemas.Target{Host: cmp.Or(o.onto, o.host)}
	fold, err := foldState(ctx, log, o.host)
	if err != nil {
		return nil, target, err
	}
	held := fold.At(o.host, o.at.Time)
	steps := held.Steps()
	if len(steps) == 0 {
		return nil, target, fmt.Errorf("%s; tfsystem state lists the hosts", nothingRecorded(o.source, o.host, o.at))
	}
	if target.Pool = held.Latest.Claim.Pool; target.Host != o.host {
		if fold, err = foldState(ctx, log, target.Host); err != nil {
			return nil, target, err
		}
	}
	if latest := fold.At(target.Host, time.Time{}).Latest; latest != nil {
		target.Address, target.Pool, target.Known = latest.Claim.Address, latest.Claim.Pool, latest.Machine
	}
	return steps, target, nil
}

// restates reports whether the replay leads to the state that the history has already. Its jobs must then stay out
// of that state: a file that is written again would otherwise take its lines with it, were the replay cut short.
func (o *replayOptions) restates() bool {
	return cmp.Or(o.onto, o.host) == o.host && o.at.IsZero()
}
