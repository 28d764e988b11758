package record

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// Note lets a provider of release 0.1.0 keep its notes. Without them it would run a command again on the hosts that a failed create has finished.
var Note = jobs.Convergent(observeNote, convergeNote)

type noteSpec struct {
	schemas.NoLocks
	Name   string         `json:"name" secret:"always"`
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	Text   []byte         `json:"text,omitempty" secret:"always"`
}

// noteState has no Text if there is no note.
type noteState struct {
	Path string `json:"path" secret:"reply"`
	Text []byte `json:"text,omitzero" secret:"reply"`
}

func (noteSpec) Kind() string { return "note" }

func (noteSpec) Key() string { return "" }

// noteName keeps a note apart from the files of the record.
var noteName = regexp.MustCompile(`^\w{1,64}-[0-9a-f]{32}$`)

func (n noteSpec) CrossCheck() error {
	if !noteName.MatchString(n.Name) {
		return &schemas.FieldError{Field: "name", Problem: errors.New("must be a kind, a dash and 32 hex digits")}
	}
	return nil
}

func (n noteSpec) Drift(found noteState) []schemas.Drift {
	if drift, settled := n.Ensure.Drift(found.Text != nil); settled || bytes.Equal(n.Text, found.Text) {
		return drift
	}
	return []schemas.Drift{schemas.DriftContent}
}

func observeNote(ctx context.Context, job jobs.Job, spec noteSpec) (noteState, error) {
	folder, err := jobs.Folder(ctx, job)
	if err != nil {
		return noteState{}, err
	}
	at := path.Join(folder, spec.Name)
	file, err := jobs.ReadConfig(ctx, job, at)
	return noteState{Path: at, Text: file.Content}, err
}

func convergeNote(ctx context.Context, job jobs.Job, spec noteSpec, found noteState) error {
	if spec.Ensure == schemas.Absent {
		return jobs.Remove(ctx, job, "a note", found.Path)
	}
	if err := jobs.MustChange(ctx, job, "create the folder of notes", jobs.Script("mkdir -p -m 700 %s", path.Dir(found.Path))); err != nil {
		return err
	}
	return jobs.PutConfig(ctx, job, found.Path, string(spec.Text), 0o600)
}

// readNote migrates what release 0.1.0 left on a host for the next resource of the same thing: it hands
// that to the provider, which knows the format. With take, the file then goes.
func (j *Job) readNote(ctx context.Context, take bool) error {
	if j.Resource.Signature == "" {
		return nil
	}
	at := path.Join(j.folder, path.Base(j.Resource.Signature))
	file, err := j.host.Inspect(ctx, at, jobs.Want{ContentUpTo: schemas.MaxInlineContent})
	var note struct {
		Memo struct {
			Ran string `json:"ran"`
		} `json:"memo"`
	}
	if err != nil || json.Unmarshal(file.Content, &note) != nil {
		return err
	}
	j.Standing.Note = file.Content
	j.Standing.Acted = j.Standing.Acted || note.Memo.Ran != "" && note.Memo.Ran == j.Resource.Occasion
	if take {
		_, err = j.host.Change(ctx, jobs.Script("rm -f %s", at))
	}
	return err
}
