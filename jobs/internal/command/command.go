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
		return report, err
	}
	state, err := run(ctx, job, spec)
	report.After, report.Changed = state, state.ExitCode != nil
	return report, err
})

// Query runs a kinds.Query.
var Query = jobs.Once(schemas.Observe, func(ctx context.Context, job jobs.Job, spec kinds.Query) (jobs.Report, error) {
	state, err := run(ctx, job, spec.Command)
	return jobs.Report{Before: state}, err
})

func skips(ctx context.Context, job jobs.Job, spec kinds.Command) (bool, error) {
	if spec.Creates == "" {
		return false, nil
	}
	entry, err := job.Inspect(ctx, string(spec.Creates), jobs.Want{})
	switch {
	case err != nil || entry.Type == schemas.Missing:
		return false, err
	case job.Forgo == nil:
		return true, nil
	}
	return job.Forgo(ctx) // The path may be the work of this very job.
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
	}
	if tail := output.Tail(); tail != "" && schemas.SecrecyOf(spec.Sensitive) != schemas.KeepNothing {
		err = schemas.AsFailure(err).WithDetail(tail)
	}
	return state, err
}

// exitAdvice knows the codes that the shell itself gives.
func exitAdvice(code int) string {
	switch code {
	case 126:
		return "a program cannot be executed: check its mode"
	case 127:
		return "a program was not found: install it, or give its full path"
	}
	return "if that is success, add it to ok_exit_codes"
}
