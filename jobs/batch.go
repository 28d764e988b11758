package jobs

import "context"

// Batch is a job's place among those that edit one text in turn, under one lock, and write it once.
// It is for the specs that are a schemas.Editor.
type Batch interface {
	// Drafted is the Value that the job is to take for the text, or nil if it must look at the host.
	Drafted() any
	// Save returns once the draft is on the host, alone or as part of a later one. The job may then have lost its locks.
	Save(ctx context.Context, draft Draft) error
	// Settle returns once the drafts that the job has built on are on the host.
	Settle(ctx context.Context) error
}

// Draft is a text after a job's edit.
type Draft struct {
	// Value is of a type that all kinds with the same schemas.Editor.Edits agree on.
	Value any
	// Write puts it on the host, in place of what the first job of the batch has read.
	Write func(context.Context, Host) error
	// Now says that no later job can build on it.
	Now bool
}

// Drafted returns the text as the job's batch has left it, if that stands for what the host has.
func Drafted[Value any](job Job) (value Value, drafted bool) {
	if job.Batch != nil {
		value, drafted = job.Batch.Drafted().(Value)
	}
	return value, drafted
}

// Save writes a draft, together with those of the job's batch if it has one.
func (j Job) Save(ctx context.Context, draft Draft) error {
	if j.Batch == nil {
		return draft.Write(ctx, j.Host)
	}
	return j.Batch.Save(ctx, draft)
}
