// Package command runs users' own commands.
package command

import (
	"context"
	"maps"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Command runs a kinds.Command.
var Command = jobs.Once(schemas.Converge, func(ctx context.Context, job jobs.Job, spec kinds.Command) (jobs.Report, error) {
	report := jobs.Report{Before: kinds.CommandState{}}
	if skipped, err := skips(ctx, job, spec); skipped || err != nil {
		report.Before = kinds.CommandState{Passed: skipped && spec.Condition() != nil}
		return report, err
	}
	state, err := run(ctx, job, spec)
	report.After, report.Changed = state, state.ExitCode != nil
	if err == nil && spec.CheckWith != "" {
		err = requirePass(ctx, job, spec.AsCheck())
	}
	return report, err
})

// Query runs a kinds.Query.
var Query = jobs.Once(schemas.Observe, func(ctx context.Context, job jobs.Job, spec kinds.Query) (jobs.Report, error) {
	state, err := run(ctx, job, spec.Command)
	return jobs.Report{Before: state}, err
})

func skips(ctx context.Context, job jobs.Job, spec kinds.Command) (bool, error) {
	switch done, err := isDone(ctx, job, spec); {
	case err != nil || !done:
		return false, err
	case job.Forgo == nil:
		return true, nil
	}
	return job.Forgo(ctx) // It may be the work of this very job.
}

func isDone(ctx context.Context, job jobs.Job, spec kinds.Command) (bool, error) {
	switch {
	case spec.HasRun:
		return true, nil
	case spec.CheckFirst:
		output, err := runCheck(ctx, job, spec.AsCheck())
		return output.ExitCode == 0, err
	case spec.Creates != "":
		entry, err := job.Inspect(ctx, string(spec.Creates), jobs.Want{})
		return entry.Type != schemas.Missing, err
	}
	return false, nil
}

func run(ctx context.Context, job jobs.Job, spec kinds.Command) (kinds.CommandState, error) {
	if err := jobs.Users.Require(ctx, job, string(spec.User)); err != nil {
		return kinds.CommandState{}, err
	}
	env := map[string]string{}
	maps.Copy(env, spec.Env)
	maps.Copy(env, spec.EnvWO)
	script := spec.Script()
	if spec.Argv != nil {
		script = "exec " + script // A program, never a builtin of the shell.
	}
	transcript := newTranscript(job.Record, spec.EnvWO)
	output, err := job.Run(ctx, jobs.Command{
		Script: script, Env: env, Stdin: []byte(spec.Stdin), Dir: string(spec.Dir), User: string(spec.User), Tee: transcript.write,
	})
	if schemas.HasCode(err, schemas.CodeLost) {
		// The output may yet go on, and what the transcript holds back may be the start of a secret.
		return kinds.CommandState{}, err
	}
	output.Stdout, output.Stderr = transcript.close(schemas.Stdout), transcript.close(schemas.Stderr)

	state := kinds.CommandState{Stdout: output.Stdout, Stderr: output.Stderr, Truncated: output.Truncated}
	for _, stream := range []*[]byte{&state.Stdout, &state.Stderr} {
		if spec.OutputLimit > 0 && len(*stream) > spec.OutputLimit {
			*stream, state.Truncated = (*stream)[:spec.OutputLimit], true
		}
	}
	if err == nil {
		state.ExitCode = new(int64(output.ExitCode))
		if spec.Accepts(*state.ExitCode) {
			return state, nil
		}
		err = schemas.Failf(schemas.CodeExit, "exit code %d; %s", output.ExitCode, exitAdvice(output.ExitCode))
		if spec.Hook { // It has no ok_exit_codes.
			err = schemas.Failf(schemas.CodeExit, "exit code %d", output.ExitCode)
		}
	}
	if tail := output.Tail(); tail != "" && schemas.SecrecyOf(spec.Sensitive) != schemas.KeepNothing {
		err = schemas.AsFailure(err).WithDetail(tail)
	}
	return state, err
}

// The codes that the shell itself gives.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

func exitAdvice(code int) string {
	switch code {
	case exitNotExecutable:
		return "a program cannot be executed: check its mode"
	case exitNotFound:
		return "a program was not found: install it, or give its full path"
	}
	return "if that is success, add it to ok_exit_codes"
}
