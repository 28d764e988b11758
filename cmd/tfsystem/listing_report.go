package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
)

// report is what the commands that list chosen jobs, or something made of them, have in common.
type report struct {
	source source
	choice choice
	json   bool
}

// attach gives the command its flags, and makes it print the things that list finds.
func (r *report) attach(command *cobra.Command, things string, list func(context.Context, *history.Log, *listing) error) {
	r.source.addFlags(command)
	r.choice.addFlags(command)
	command.Flags().BoolVar(&r.json, "json", false, "print one JSON object a line")
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx, out := command.Context(), newListing(command.OutOrStdout(), r.json)
		err := cmp.Or(r.choice.within(ctx, r.source, func(log *history.Log) error { return list(ctx, log, out) }), out.flush())
		if err == nil && out.entries == 0 && !r.json {
			fmt.Fprintln(command.ErrOrStderr(), r.choice.none(things, r.source))
		}
		return err
	}
}

func clock(moment time.Time) string {
	if moment.IsZero() {
		return "-"
	}
	return moment.Local().Format(time.DateTime)
}

func took(duration time.Duration) string {
	switch {
	case duration == 0:
		return "-"
	case duration >= time.Minute:
		return duration.Round(time.Second).String()
	}
	return max(duration.Round(time.Millisecond), time.Millisecond).String()
}
