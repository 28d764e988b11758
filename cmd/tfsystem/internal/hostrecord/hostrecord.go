// Package hostrecord reads and changes what a host keeps of its own: the record of what is managed there, and backups.
package hostrecord

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/workspace"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// Host is one host, reached as a workspace says.
type Host struct {
	Workspace workspace.Options
	Name      string
	// Sudo, if set, overrides the provider's setting.
	Sudo *bool
	Out  *output.Console
}

// ask runs one job. It decodes the state that the job finds into found, unless that is nil. Its errors start with the subject.
func (h Host) ask(ctx context.Context, subject string, request broker.Request, found any) (result broker.Result, err error) {
	if _, err := schemas.ParseEndpoint(h.Name); err != nil || strings.HasPrefix(h.Name, "@") {
		return result, fmt.Errorf("%q is not one host, as in web1 or deploy@web1:2222", h.Name)
	}
	if err := field.Validate(request.Spec); err != nil {
		return result, err
	}
	w, err := h.Workspace.Load(ctx)
	if err != nil {
		return result, err
	}
	session, err := w.Open(ctx)
	if err != nil {
		return result, err
	}
	defer session.Close()
	recipient := session.Recipient(h.Name)
	if h.Sudo != nil {
		recipient.Target.Sudo = *h.Sudo
	}
	result = session.Run(ctx, recipient, request)
	switch {
	case result.Failure != nil:
		return result, fmt.Errorf("%s: %w", subject, result.Failure)
	case found != nil:
		return result, json.Unmarshal(result.Before, found)
	}
	return result, nil
}

func otherAccountHint(result broker.Result) string {
	if result.Target.Sudo {
		return ""
	}
	return " by the login user; for root, add --sudo"
}

// List prints the record.
func (h Host) List(ctx context.Context) error {
	var record schemas.RecordState
	result, err := h.ask(ctx, h.Name, broker.Request{Action: schemas.Observe, Spec: schemas.Record{Op: schemas.List}}, &record)
	if err != nil {
		return err
	}
	if len(record.Entries) == 0 {
		h.Out.Note("Nothing is managed on that host" + otherAccountHint(result) + ".")
		return nil
	}
	var rows [][]string
	for _, entry := range record.Entries {
		rows = append(rows, []string{schemas.DescribeThing(entry.Thing), "system_" + entry.Resource.Kind, entry.Resource.ID, entry.Resource.Project, entry.Status})
	}
	h.Out.Rows([]string{"THING", "RESOURCE", "ID", "PROJECT", "STATUS"}, rows)
	return nil
}

// Forget takes a resource out of the record.
func (h Host) Forget(ctx context.Context, id string) error {
	_, err := h.ask(ctx, h.Name, broker.Request{Action: schemas.Converge, Spec: schemas.Record{Op: schemas.Forget, ID: id}}, nil)
	if err == nil {
		h.Out.Line("Took %s out of the record. What it managed is left as it is.", id)
	}
	return err
}

// Restore puts back a backup of a file, or only lists the backups.
func (h Host) Restore(ctx context.Context, backup kinds.Backup, list bool) error {
	request, subject := broker.Request{Action: schemas.Converge, Spec: backup}, h.Name+": "+backup.Key()
	if list {
		request.Action = schemas.Observe
	}
	var found kinds.BackupState
	result, err := h.ask(ctx, subject, request, &found)
	switch {
	case schemas.HasCode(err, schemas.CodeNotFound) && !result.Target.Sudo:
		return fmt.Errorf("%w; for root's copies, add --sudo", err)
	case err != nil:
		return err
	case len(found.Copies) == 0:
		h.Out.Note("No copy of that file was kept" + otherAccountHint(result) + ".")
		return nil
	case list:
		h.printCopies(found.Copies)
		return nil
	}
	outcome := "is restored to what it was"
	if result.Status == schemas.Unchanged {
		outcome = "is already what it was"
	}
	if result.Standing != nil && len(result.Standing.Kept) > 0 {
		h.Out.Note("The content that this replaced is now the newest copy.")
	}
	h.Out.Line("%s %s before %s.", subject, outcome, output.Time(found.Copies[backup.Copy-1].Time))
	return nil
}

func (h Host) printCopies(copies []kinds.BackupCopy) {
	var rows [][]string
	for i, c := range copies {
		rows = append(rows, []string{fmt.Sprint(i + 1), output.Time(c.Time), fmt.Sprint(c.Size), c.Mode.String(), fmt.Sprintf("%d:%d", c.UID, c.GID), c.File})
	}
	h.Out.Rows([]string{"COPY", "OVERWRITTEN", "BYTES", "MODE", "OWNER", "FILE"}, rows)
}
