package record

import (
	"context"
	"encoding/json"
	"path"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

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
