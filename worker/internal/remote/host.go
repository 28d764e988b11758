package remote

import (
	"context"
	"fmt"
	"io"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/record"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote/files"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// Host is one job's view of a Machine.
type Host struct {
	*files.View
	*account
	lookups *lookupCache
	since   time.Time
}

var _ jobs.Host = (*Host)(nil)

// Account is how the job's scripts run.
func (h *Host) Account() *shell.Account { return h.shell }

func (h *Host) Login(ctx context.Context) (jobs.Login, error) {
	if known := h.login.Load(); known != nil {
		return *known, nil
	}
	printed, err := jobs.Must(ctx, h.Lookup, "identify the user", `id -u && umask && { id -un 2>/dev/null || id -u; }`)
	if err != nil {
		return jobs.Login{}, err
	}
	var login jobs.Login
	if _, err := fmt.Sscanf(printed, "%d\n%o\n%s", &login.UID, &login.Umask, &login.User); err != nil {
		return login, schemas.Failf(schemas.CodeUnsupported, "cannot understand what the host's id and umask print").WithDetail(printed)
	}
	h.login.Store(&login) // A change of its ids ends the connection.
	return login, nil
}

func (h *Host) Query(ctx context.Context, script string) (jobs.Output, error) {
	return h.queries.Do(ctx, script, struct{}{}, func(ctx context.Context, _ []struct{}) (jobs.Output, error) {
		return h.shell.Do(ctx, script, shell.Guard{})
	})
}

func (h *Host) Lookup(ctx context.Context, script string) (jobs.Output, error) {
	return h.lookups.get(ctx, lookupKey{h.shell, h.since, script}, h.Query)
}

func (h *Host) Change(ctx context.Context, script string) (jobs.Output, error) {
	defer h.Invalidate()
	return h.shell.Do(ctx, script, h.Guard())
}

func (h *Host) Run(ctx context.Context, command jobs.Command) (jobs.Output, error) {
	defer h.Invalidate()
	return h.shell.Run(ctx, command, h.Guard())
}

// Invalidate drops what a script may have made untrue.
func (h *Host) Invalidate() {
	h.View.Invalidate()
	h.lookups.invalidate()
}

func (h *Host) Stage(ctx context.Context, path, script string, input io.Reader) (string, jobs.Output, error) {
	defer h.Invalidate()
	return h.View.Stage(ctx, path, script, input)
}

// Record starts the job's use of its account's record.
func (h *Host) Record(origin record.Origin) *record.Job {
	return h.record.store().Job(h, h.since, origin)
}
