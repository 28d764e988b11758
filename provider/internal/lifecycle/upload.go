package lifecycle

import (
	"context"
	"fmt"
	"maps"

	"terraform.local/tfsystem/schemas"
)

// loadContent reads and checks what the plan does not hold: write-only values, and what the kind keeps on this machine.
func (a *application) loadContent() (err error) {
	if err := a.checkVersion(a.due); err != nil {
		return err
	}
	if uploader, ok := a.subject.model().(Uploader); ok && len(a.due) > 0 {
		a.openContent, err = uploader.Load(a.session.settings.DataDir)
	}
	return err
}

// upload stores content too large for a spec, unless every host has it already.
func (a *application) upload(ctx context.Context, hosts []string) error {
	if a.openContent == nil {
		return nil
	}
	needed := false
	all := a.session.do(ctx, a.jobsFor(hosts, schemas.Observe, func(e *errand) schemas.Spec { return e.spec })...)
	for _, result := range all {
		needed = a.subject.model().(Uploader).NeedsUpload(result.Drift, result.Before) || needed
	}
	if maps.Copy(a.failures, all.failures().extract(isUnreachable)); !needed { // Nobody waits for those twice.
		return nil
	}
	client, err := a.session.client()
	if err != nil {
		return err
	}
	content, err := a.openContent()
	if err != nil {
		return err
	}
	defer content.Close()
	if a.attachment, err = client.Upload(ctx, content); err != nil {
		return fmt.Errorf("cannot put the content in the queue: %w", err)
	}
	return nil
}

func (a *application) discard(ctx context.Context) {
	if client, err := a.session.client(); err == nil {
		_ = client.Discard(ctx, a.attachment) // The broker sweeps up what is left.
	}
}
