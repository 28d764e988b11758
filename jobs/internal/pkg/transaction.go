package pkg

import (
	"context"
	"maps"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// transaction is the packages that the jobs of a batch install in one run of their manager.
type transaction struct {
	names []string
	found map[string]kinds.PkgFound
	// unrefreshed is that of the session which ran it.
	unrefreshed []string
}

func (s *session) installTogether(ctx context.Context, found kinds.PkgState, names []string) error {
	t, joins := jobs.Drafted[*transaction](s.job)
	if !joins {
		t = &transaction{found: map[string]kinds.PkgFound{}}
	}
	t.names = lists.Unique(append(t.names, names...))
	maps.Copy(t.found, found.Found)
	err := s.job.Save(ctx, s.draftOf(t))
	if err == nil {
		s.unrefreshed = t.unrefreshed
	}
	return err
}

// finishPending is for a job that does more than install, and so comes after its batch.
func (s *session) finishPending(ctx context.Context) error {
	t, pending := jobs.Drafted[*transaction](s.job)
	if !pending {
		return nil
	}
	draft := s.draftOf(t)
	draft.Now = true
	return s.job.Save(ctx, draft)
}

func (s session) draftOf(t *transaction) jobs.Draft {
	return jobs.Draft{Value: t, Write: func(ctx context.Context, host jobs.Host) error {
		s.job.Host = host
		err := s.install(ctx, kinds.Pkg{Manager: s.name, Names: t.names}, kinds.PkgState{Manager: s.name, Found: t.found}, t.names)
		t.unrefreshed = s.unrefreshed
		return err
	}}
}
