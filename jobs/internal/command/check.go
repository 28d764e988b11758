package command

import (
	"cmp"
	"context"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/recheck"
)

// Check runs a kinds.Check.
var Check = jobs.Custom(func(ctx context.Context, job jobs.Job, action schemas.Action, spec kinds.Check) (jobs.Report, error) {
	if action != schemas.Observe {
		return jobs.Report{}, schemas.Failf(schemas.CodeInvalid, "a check can only be observed")
	}
	output, err := runCheck(ctx, job, spec)
	if schemas.HasCode(err, schemas.CodeNotFound) && !spec.OnlyIf { // Its user or its directory has gone, and the work with it.
		return jobs.Report{Before: kinds.CommandState{}, Drift: []schemas.Drift{kinds.DriftCheckFailed}}, nil
	} else if err != nil {
		return jobs.Report{}, err
	}
	report := jobs.Report{Before: kinds.CommandState{ExitCode: new(int64(output.ExitCode))}}
	switch code := output.ExitCode; {
	case !spec.OnlyIf && code != 0:
		report.Drift = []schemas.Drift{kinds.DriftCheckFailed}
	case spec.OnlyIf && code == 0:
		report.Drift = []schemas.Drift{kinds.DriftOnlyIf}
	case spec.OnlyIf && (code == exitNotExecutable || code == exitNotFound):
		err = schemas.Failf(schemas.CodeExit, "only_if: exit code %d; %s", code, exitAdvice(code)).WithDetail(output.Tail())
	}
	return report, err
})

// CheckAgain runs a recheck.CommandCheck.
var CheckAgain = jobs.Custom(func(ctx context.Context, job jobs.Job, action schemas.Action, spec recheck.CommandCheck) (jobs.Report, error) {
	return Check.Steps(ctx, job, action, spec.AsCheck())
})

func runCheck(ctx context.Context, job jobs.Job, spec kinds.Check) (jobs.Output, error) {
	if err := jobs.Users.Require(ctx, job, string(spec.User)); err != nil {
		return jobs.Output{}, err
	}
	host := cmp.Or(job.Unjournaled, job.Host)
	return host.Run(ctx, jobs.Command{Script: string(spec.Command), Env: spec.Env, Dir: string(spec.Dir), User: string(spec.User)})
}

// requirePass follows a command. One that does not satisfy its check would run in every apply.
func requirePass(ctx context.Context, job jobs.Job, spec kinds.Check) error {
	output, err := runCheck(ctx, job, spec)
	if err != nil || output.ExitCode == 0 {
		return err
	}
	failure := schemas.Failf(schemas.CodeExit, "the command has run, and its check still fails with exit code %d; correct one of them", output.ExitCode)
	if schemas.SecrecyOf(spec.Sensitive) == schemas.KeepNothing {
		return failure
	}
	return failure.WithDetail(output.Tail())
}
