// Package exec runs tfsystem exec: one command on many hosts, as jobs.
package exec

import (
	"context"
	"fmt"
	"slices"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/workspace"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// Options are the command's arguments and flags.
type Options struct {
	Workspace workspace.Options
	Hosts     string
	Argv      []string
	// Sudo is nil for what the provider block says.
	Sudo *bool
	// Batch is zero for all hosts at once.
	Batch   int
	Timeout time.Duration
	JSON    bool
}

// Run reports whether the command has failed on any host.
func (o Options) Run(ctx context.Context, out *output.Console) (failed bool, _ error) {
	command := kinds.Command{Argv: o.Argv, Hook: true}
	if err := field.Validate(command); err != nil {
		return false, err
	}
	w, err := o.Workspace.Load(ctx)
	if err != nil {
		return false, err
	}
	session, err := w.Open(ctx)
	if err != nil {
		return false, err
	}
	defer session.Close()
	hosts, err := session.Select(o.Hosts)
	if err != nil {
		return false, err
	} else if len(hosts) == 0 {
		return false, fmt.Errorf("%q matches no host, or none within the limit", o.Hosts)
	}

	r, bar := newReport(hosts), newBar(out, len(hosts))
	size := len(hosts)
	if o.Batch > 0 {
		size = o.Batch
	}
	for batch := range slices.Chunk(hosts, size) {
		request := broker.Request{Action: schemas.Converge, Spec: command, Timeout: o.Timeout}
		for _, name := range batch {
			request.Recipients = append(request.Recipients, o.recipient(session, name))
		}
		session.Follow(ctx, []broker.Request{request}, func(result broker.Result) {
			outcome := outcomeOf(result)
			failed = failed || outcome.failed()
			if bar.clear(); o.JSON {
				out.JSON(hostOutcome{result.Target.Host, outcome})
			} else {
				r.add(result.Target.Host, outcome)
			}
			bar.advance(outcome.failed())
		})
		if ctx.Err() != nil {
			break
		}
	}
	if bar.clear(); !o.JSON {
		r.print(out)
	}
	return failed, ctx.Err()
}

func (o Options) recipient(session *workspace.Session, name string) broker.Recipient {
	to := session.Recipient(name)
	if o.Sudo != nil {
		to.Target.Sudo = *o.Sudo
	}
	return to
}
