// Package rollout changes or undoes the hosts of a resource in batches, with the user's commands around each.
// A host counts as drained, that is out of service, from before the first command until after the last.
package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
	"terraform.local/tfsystem/schemas/wait"
)

const toleratedAdvice = "This is within the rollout's max_failures. The rest of this apply leaves these hosts alone, and the next tries again."

// ErrNotReached is the failure of the hosts that were still to come when a rollout stopped.
var ErrNotReached = schemas.Failf(schemas.CodeCanceled, "not reached, since the rollout stopped")

// Rollout paces one apply or destroy of a resource. A nil Rollout does all hosts at once.
type Rollout struct {
	fleet                          *fleet.Fleet
	key                            string
	batch                          int
	pause                          time.Duration
	maxFailures                    int64
	before, activate, check, after string
	// hookHost, if set, runs before and after.
	hookHost string

	failed           int64
	started, stopped bool
}

// Operation is what a rollout does to its hosts.
type Operation struct {
	// Name is the commands' $TFSYSTEM_ACTION.
	Name   string
	Route  dispatch.Route
	Change func(hosts []string) report.Failures
	// Mark tells the hosts' records of the beginning and the end, so that any later apply finishes what this one begins.
	Mark func(hosts []string, op schemas.RecordOp) report.Failures
	// Excused failures do not count towards max_failures.
	Excused []schemas.Code
}

// Run returns a failure for each host that it did not finish.
func (r *Rollout) Run(ctx context.Context, op Operation, hosts []string) report.Failures {
	if r == nil {
		return op.Change(hosts)
	}
	problems := report.Failures{}
	if len(hosts) == 0 {
		return problems
	}
	// Those that are still out of service come first: if they fail again, no more hosts join them.
	inService := func(name string) bool { return !r.fleet.Host(name).Drained }
	hosts = slices.Concat(lists.Except(hosts, inService), lists.Filter(hosts, inService))

	notes := beginNotes(ctx, r.fleet.Block, op.Route, hosts, r.nextPause())
	defer notes.end(ctx)
	for batch := range slices.Chunk(hosts, r.batch) {
		if !r.mayProceed(ctx) {
			problems.SetAll(batch, ErrNotReached)
			continue
		}
		failures := r.runBatch(ctx, op, batch)
		for name, failure := range failures {
			problems[name] = failure
			if failure.Code == schemas.CodeQueue {
				r.failed++ // It always fails the resource, so nothing can build on it, and the host need not be held back.
			} else if !slices.Contains(op.Excused, failure.Code) {
				r.failed++
				r.fleet.HoldBack(name, schemas.Failf(schemas.CodeCanceled, "left alone, since the rollout of %s failed there", r.key))
			}
		}
		r.stopped = r.failed > r.maxFailures || ctx.Err() != nil
		notes.afterBatch(ctx, batch, len(failures), r.stopped, r.pause)
	}
	return problems
}

// nextPause comes before the next batch. The hosts that an update drops may have had theirs already.
func (r *Rollout) nextPause() time.Duration {
	if r.started {
		return r.pause
	}
	return 0
}

// mayProceed waits out the pause between batches.
func (r *Rollout) mayProceed(ctx context.Context) bool {
	if r.started && !r.stopped {
		r.stopped = !wait.Sleep(ctx, r.pause)
	}
	r.started = true
	return !r.stopped
}

// runBatch leaves a host at the step that failed, so one that is not healthy is never put back in service.
func (r *Rollout) runBatch(ctx context.Context, op Operation, hosts []string) report.Failures {
	problems := op.Mark(hosts, schemas.Drain)
	hosts = problems.Passed(hosts)
	for _, name := range hosts {
		r.fleet.Host(name).Drained = true
	}
	for _, step := range []func([]string) report.Failures{
		func(hosts []string) report.Failures { return r.runHook(ctx, op, schemas.StepDrain, r.before, hosts) },
		op.Change,
		func(hosts []string) report.Failures {
			return r.runCommand(ctx, op, schemas.StepActivate, r.activate, hosts)
		},
		func(hosts []string) report.Failures { return r.runCheck(ctx, op, hosts) },
		func(hosts []string) report.Failures { return r.runHook(ctx, op, schemas.StepReturn, r.after, hosts) },
		func(hosts []string) report.Failures { return op.Mark(hosts, schemas.Return) },
	} {
		maps.Copy(problems, step(hosts))
		hosts = problems.Passed(hosts)
	}
	for _, name := range hosts {
		r.fleet.Host(name).Drained = false
	}
	return problems
}

func (op Operation) command(script string) kinds.Command {
	return kinds.Command{Command: field.Script(script), Env: map[string]string{"TFSYSTEM_ACTION": op.Name}, Hook: true}
}

func (r *Rollout) request(step schemas.RolloutStep, action schemas.Action, spec schemas.Spec, hosts []string, route dispatch.Route) broker.Request {
	request := r.fleet.Request(action, spec, hosts, route)
	request.Purpose.Step = step
	return request
}

func (r *Rollout) runCommand(ctx context.Context, op Operation, step schemas.RolloutStep, script string, hosts []string) report.Failures {
	if script == "" {
		return nil
	}
	return inStep(step, r.fleet.Do(ctx, r.request(step, schemas.Converge, op.command(script), hosts, op.Route)).Failures())
}

// runHook goes through the hosts one by one on a hook host, where the runs would share its files.
func (r *Rollout) runHook(ctx context.Context, op Operation, step schemas.RolloutStep, script string, hosts []string) report.Failures {
	if r.hookHost == "" || script == "" {
		return r.runCommand(ctx, op, step, script, hosts)
	}
	problems := report.Failures{}
	for _, name := range hosts {
		command := op.command(script)
		command.Env["TFSYSTEM_HOST"] = name
		request := r.request(step, schemas.Converge, command, []string{r.hookHost}, r.fleet.To)
		request.Purpose.OnBehalfOf = name
		failure := r.fleet.DoOnBehalf(ctx, request)
		if failure == nil {
			continue
		}
		code := failure.Code
		if slices.Contains(op.Excused, code) || code == schemas.CodeUnreachable {
			code = schemas.CodeHost // It is not the target that does not answer, and nothing may excuse it.
		}
		problems[name] = schemas.Failf(code, "on %s: %s", r.hookHost, failure.Message).WithDetail(failure.Detail)
	}
	return inStep(step, problems)
}

// checkLoop retries on the host, so that a check that hangs there costs the other hosts no tries.
// With eval, the check is on no command line.
const checkLoop = `
until said=$(exec 2>&1; eval "$check"); do
	[ "$said" = "${last-}" ] || printf '%s\n' "$said"
	last=$said
	sleep 1
done`

func (r *Rollout) runCheck(ctx context.Context, op Operation, hosts []string) report.Failures {
	if r.check == "" {
		return nil
	}
	query := kinds.Query{Command: op.command("check=" + shellwords.Quote(r.check) + checkLoop)}
	timeout, problems := cmp.Or(r.fleet.Timeout(), defaultCheckTime), report.Failures{}
	for deadline := time.Now().Add(timeout); len(hosts) > 0; {
		request := r.request(schemas.StepCheck, schemas.Observe, query, hosts, op.Route)
		request.Timeout = max(time.Until(deadline).Round(time.Millisecond), time.Second)
		maps.Copy(problems, r.fleet.Do(ctx, request).Failures())
		// The change may have restarted the network or sshd.
		hosts = lists.Filter(hosts, func(name string) bool { return problems[name] != nil && wasCutOff(problems[name]) })
		if len(hosts) == 0 || time.Now().After(deadline) || !wait.Sleep(ctx, time.Second) {
			break
		}
		for _, name := range hosts {
			delete(problems, name)
		}
	}
	for name, failure := range problems {
		switch {
		case failure.Code == schemas.CodeTimeout:
			problems[name] = schemas.Failf(failure.Code, "did not pass within %v", timeout).WithDetail(failure.Detail)
		case wasCutOff(failure): // This change has cut the host off, which on_unreachable must not excuse.
			problems[name] = schemas.Failf(schemas.CodeHost, "%s", failure.Message).WithDetail(failure.Detail)
		}
	}
	return inStep(schemas.StepCheck, problems)
}

func wasCutOff(failure *schemas.Failure) bool {
	return failure.Code == schemas.CodeUnreachable || failure.Code == schemas.CodeLost || failure.Code == schemas.CodeUnknown
}

// attributes has the name of each step's command in the configuration.
var attributes = map[schemas.RolloutStep]string{
	schemas.StepDrain: "before", schemas.StepActivate: "activate", schemas.StepCheck: "check", schemas.StepReturn: "after",
}

// inStep names the command of the rollout that failed.
func inStep(step schemas.RolloutStep, f report.Failures) report.Failures {
	for name, failure := range f {
		if failure.Code != schemas.CodeUnreachable && failure.Code != schemas.CodeQueue {
			f[name] = schemas.Failf(failure.Code, "rollout.%s: %s", attributes[step], failure.Message).WithDetail(failure.Detail)
		}
	}
	return f
}

// Report makes warnings of the failures that max_failures allows, and otherwise errors.
func (r *Rollout) Report(problems report.Failures, key, advice string) diag.Diagnostics {
	if r != nil && !r.stopped && int64(len(problems)) <= r.maxFailures {
		return problems.Warnings(key, toleratedAdvice)
	}
	return problems.Errors(key, advice)
}
