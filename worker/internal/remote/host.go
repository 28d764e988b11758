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
	shell   *shell.Account
	files   *files.View
	record  *record.Store
	lookups *lookupCache
	since   time.Time
}

var _ jobs.Host = (*Host)(nil)

// Lock takes the locks of what paths lead to, until unlock is called. They hold
// against every process that manages the host, by whatever name.
func (h *Host) Lock(ctx context.Context, paths []string) (unlock func(), err error) {
	return h.files.Unlock, h.files.Lock(ctx, paths)
}

// LockLinks is Lock for the paths themselves, where they are links.
func (h *Host) LockLinks(ctx context.Context, paths []string) (unlock func(), err error) {
	return h.files.Unlock, h.files.LockLinks(ctx, paths)
}

func (h *Host) Reserve(ctx context.Context, path string) (string, error) {
	return h.files.Reserve(ctx, path)
}

// SetFence is for a job whose host may pass to another worker. It must precede Lock.
func (h *Host) SetFence(fence files.Fence) { h.files.SetFence(fence) }

// Account is how the job's scripts run.
func (h *Host) Account() *shell.Account { return h.shell }

func (h *Host) Unlock() { h.files.Unlock() }

func (h *Host) Login(ctx context.Context) (jobs.Login, error) {
	printed, err := jobs.Must(ctx, h.Lookup, "identify the user", `id -u && umask && { id -un 2>/dev/null || id -u; }`)
	if err != nil {
		return jobs.Login{}, err
	}
	var login jobs.Login
	if _, err := fmt.Sscanf(printed, "%d\n%o\n%s", &login.UID, &login.Umask, &login.User); err != nil {
		return login, schemas.Failf(schemas.CodeUnsupported, "cannot understand what the host's id and umask print").WithDetail(printed)
	}
	return login, nil
}

func (h *Host) Query(ctx context.Context, script string) (jobs.Output, error) {
	return h.shell.Do(ctx, script, shell.Guard{})
}

func (h *Host) Lookup(ctx context.Context, script string) (jobs.Output, error) {
	return h.lookups.get(ctx, lookupKey{h.shell, h.since, script}, h.Query)
}

func (h *Host) Change(ctx context.Context, script string) (jobs.Output, error) {
	defer h.Invalidate()
	return h.shell.Do(ctx, script, h.files.Guard())
}

func (h *Host) Run(ctx context.Context, command jobs.Command) (jobs.Output, error) {
	defer h.Invalidate()
	return h.shell.Run(ctx, command, h.files.Guard())
}

// Invalidate drops what a script may have made untrue.
func (h *Host) Invalidate() {
	h.files.Invalidate()
	h.lookups.invalidate()
}

func (h *Host) Inspect(ctx context.Context, path string, want jobs.Want) (jobs.Entry, error) {
	return h.files.Inspect(ctx, path, want)
}

func (h *Host) Stage(ctx context.Context, path, script string, input io.Reader) (string, jobs.Output, error) {
	defer h.Invalidate()
	return h.files.Stage(ctx, path, script, input)
}

func (h *Host) WriteFile(ctx context.Context, path string, write jobs.Write) error {
	return h.files.Write(ctx, path, write)
}

func (h *Host) Release(path string) { h.files.Release(path) }

func (h *Host) Append(ctx context.Context, path string, data []byte, from int64) ([]byte, error) {
	return h.files.Append(ctx, path, data, from)
}

func (h *Host) Resolve(ctx context.Context, path string) (string, error) {
	return h.files.Resolve(ctx, path)
}

// Record starts the job's use of its account's record.
func (h *Host) Record(origin record.Origin) *record.Job { return h.record.Job(h, h.since, origin) }
