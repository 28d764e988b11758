package replay

import (
	"context"
	"strings"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/workspace"
	"terraform.local/tfsystem/schemas"
)

// These serve every command that sends recorded specs again.

// Load reads the workspace. It does without a login that only Terraform can work out, such as an ephemeral key, since flags can stand for it.
func Load(ctx context.Context, options workspace.Options, note func(lines ...string)) (*workspace.Workspace, error) {
	w, err := options.Load(ctx)
	if err == nil {
		return w, nil
	}
	w, partErr := options.Load(ctx, "project", "queue", "data_dir")
	if partErr != nil {
		return nil, err
	}
	note(strings.Split("Continuing without "+err.Error(), "\n")...)
	return w, nil
}

// Route leads to the machine that a job reached, and the way that it took unless the inventory lists the host.
func Route(target schemas.Target, listed bool, latest *state.Job) schemas.Target {
	target.Known = latest.Machine
	if !listed {
		target.Address, target.Pool = latest.Claim.Address, latest.Claim.Pool
	}
	return target
}

// Recall returns the spec of a step, with its triggers or without.
func Recall(ctx context.Context, log history.Reader, step state.Step, trigger bool) (*broker.Kept, error) {
	if step.Sealed.Claim.SealedSpec == nil {
		return nil, schemas.Failf(schemas.CodeInvalid, "the history does not keep what the job set")
	}
	box, err := log.Recall(ctx, step.Sealed.Claim.SealedSpec)
	if err != nil {
		return nil, err
	}
	return &broker.Kept{Kind: step.Kind, Key: step.Key, Box: box, Amendment: step.Amendment(trigger)}, nil
}
