package lifecycle

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const toleratedAdvice = "This is within the rollout's max_failures. The rest of this apply leaves these hosts alone, and the next tries again."

var notReached = schemas.Failf(schemas.CodeCanceled, "not reached, since the rollout stopped")

// rollout paces one apply or destroy of a resource. A nil rollout does all hosts at once.
type rollout struct {
	*instance
	batch                          int
	pause                          time.Duration
	maxFailures                    int64
	before, activate, check, after string

	failed           int64
	started, stopped bool
}

// operation is what a rollout does to its hosts.
type operation struct {
	// name is the commands' $TFSYSTEM_ACTION.
	name   string
	route  func(host string) broker.Recipient
	change func(hosts []string) failures
	// mark tells the hosts' records, so that any later apply finishes what this one begins.
	mark func(hosts []string, op schemas.RecordOp) failures
	// excused failures do not count towards max_failures.
	excused func(host string, failure *schemas.Failure) bool
}

// run returns a failure for each host that it did not finish.
func (r *rollout) run(ctx context.Context, op operation, hosts []string) failures {
	if r == nil {
		return op.change(hosts)
	}
	// Those that are still out of service come first: if they fail again, no more hosts join them.
	inService := func(name string) bool { return !r.ledger.Hosts[name].Drained }
	hosts = slices.Concat(slices.DeleteFunc(slices.Clone(hosts), inService), keep(hosts, inService))

	problems := failures{}
	for batch := range slices.Chunk(hosts, r.batch) {
		if !r.mayProceed(ctx) {
			problems.blame(batch, notReached)
			continue
		}
		for name, failure := range r.runBatch(ctx, op, batch) {
			if problems[name] = failure; isUnqueued(name, failure) {
				r.failed++ // It always fails the resource, so nothing can build on it, and the host needs no hold.
			} else if !op.excused(name, failure) {
				r.failed++
				r.session.holds.add(name, schemas.Failf(schemas.CodeCanceled, "left alone, since the rollout of %s failed there", r.thing()))
			}
		}
		r.stopped = r.failed > r.maxFailures || ctx.Err() != nil
	}
	return problems
}

// mayProceed waits out the pause between batches.
func (r *rollout) mayProceed(ctx context.Context) bool {
	if r.started && !r.stopped {
		r.stopped = !sleep(ctx, r.pause)
	}
	r.started = true
	return !r.stopped
}

// runBatch leaves a host at the step that failed, so one that is not healthy is never returned.
func (r *rollout) runBatch(ctx context.Context, op operation, hosts []string) failures {
	problems := op.mark(hosts, schemas.Drain)
	hosts = problems.spare(hosts)
	for _, name := range hosts {
		r.ledger.Hosts[name].Drained = true
	}
	for _, step := range []func([]string) failures{
		func(hosts []string) failures { return r.runCommand(ctx, op, "before", r.before, hosts) },
		op.change,
		func(hosts []string) failures { return r.runCommand(ctx, op, "activate", r.activate, hosts) },
		func(hosts []string) failures { return r.runCheck(ctx, op, hosts) },
		func(hosts []string) failures { return r.runCommand(ctx, op, "after", r.after, hosts) },
		func(hosts []string) failures { return op.mark(hosts, schemas.Return) },
	} {
		maps.Copy(problems, step(hosts))
		hosts = problems.spare(hosts)
	}
	for _, name := range hosts {
		r.ledger.Hosts[name].Drained = false
	}
	return problems
}

func (op operation) command(script string) kinds.Command {
	return kinds.Command{Command: script, Env: map[string]string{"TFSYSTEM_ACTION": op.name}, Hook: true}
}

func (r *rollout) runCommand(ctx context.Context, op operation, attribute, script string, hosts []string) failures {
	if script == "" {
		return nil
	}
	return r.session.do(ctx, r.request(schemas.Converge, op.command(script), hosts, op.route)).failures().in(attribute)
}

// checkLoop retries on the host, so that a check that hangs there costs the other hosts no tries.
// With eval, the check is on no command line.
const checkLoop = `
until said=$(exec 2>&1; eval "$check"); do
	[ "$said" = "${last-}" ] || printf '%s\n' "$said"
	last=$said
	sleep 1
done`

func (r *rollout) runCheck(ctx context.Context, op operation, hosts []string) failures {
	if r.check == "" {
		return nil
	}
	query := kinds.Query{Command: op.command("check=" + schemas.ShellQuote(r.check) + checkLoop)}
	patience, problems := cmp.Or(r.timeout(), defaultCheckTime), failures{}
	for deadline := time.Now().Add(patience); len(hosts) > 0; {
		request := r.request(schemas.Observe, query, hosts, op.route)
		request.Timeout = max(time.Until(deadline), time.Second)
		maps.Copy(problems, r.session.do(ctx, request).failures())
		// The change may have restarted the network or sshd.
		hosts = keep(hosts, func(name string) bool { return problems[name] != nil && wasCutOff(problems[name]) })
		if len(hosts) == 0 || time.Now().After(deadline) || !sleep(ctx, time.Second) {
			break
		}
		for _, name := range hosts {
			delete(problems, name)
		}
	}
	for name, failure := range problems {
		switch {
		case failure.Code == schemas.CodeTimeout:
			problems[name] = schemas.Failf(failure.Code, "did not pass within %v", patience).WithDetail(failure.Detail)
		case wasCutOff(failure): // A host that this change has silenced is no mere absentee.
			problems[name] = schemas.Failf(schemas.CodeHost, "%s", failure.Message).WithDetail(failure.Detail)
		}
	}
	return problems.in("check")
}

func wasCutOff(failure *schemas.Failure) bool {
	return failure.Code == schemas.CodeUnreachable || failure.Code == schemas.CodeLost || failure.Code == schemas.CodeUnknown
}

// in names the command of the rollout that failed.
func (f failures) in(attribute string) failures {
	for name, failure := range f {
		message := failure.Message
		if failure.Code == schemas.CodeExit {
			message, _, _ = strings.Cut(message, ";") // The advice is for a system_cmd.
		}
		if failure.Code != schemas.CodeUnreachable && failure.Code != schemas.CodeQueue {
			f[name] = schemas.Failf(failure.Code, "rollout.%s: %s", attribute, message).WithDetail(failure.Detail)
		}
	}
	return f
}

// judge makes warnings of the failures that the rollout can bear.
func (r *rollout) judge(problems failures, thing, advice string) diag.Diagnostics {
	if r != nil && !r.stopped && int64(len(problems)) <= r.maxFailures {
		return problems.warnings(thing, toleratedAdvice)
	}
	return problems.errors(thing, advice)
}

// sleep reports whether ctx outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func keep(hosts []string, wanted func(name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(name string) bool { return !wanted(name) })
}
