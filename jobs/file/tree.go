package file

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"path"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/file/internal/mirror"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/tree"
)

// goalOf is the part of a goal that directories and archives share.
func goalOf(ctx context.Context, host jobs.Host, dir string, found schemas.Node, spec schemas.Tree, want schemas.Ownership) (mirror.Goal, error) {
	folder, err := jobs.Must(ctx, host.Lookup, "find the folder of notes", noteFolderScript)
	if err != nil {
		return mirror.Goal{}, err
	}
	// The record goes by where a link leads, so it never speaks for another directory.
	goal := mirror.Goal{
		Path: dir, Record: path.Join(folder, "tree-"+schemas.Digest([]byte(cmp.Or(found.LinkedTo, dir) + "\x00" + spec.Record))[:32]),
		Origin: mirror.Origin{SHA256: spec.SHA256}, Withdraw: spec.Withdraw,
	}
	if spec.Manifest != nil {
		if goal.Manifest, err = tree.Decode(spec.Manifest); err != nil {
			return goal, schemas.Failf(schemas.CodeInvalid, "the manifest is refused: %v", err)
		}
	}
	wanted, err := resolve(ctx, host, want)
	goal.UID, goal.GID = wanted.uid, wanted.gid
	if schemas.HasCode(err, schemas.CodeNotFound) {
		// Nothing has an owner that the host lacks. A change meets the error again.
		goal.UID, err = new(int64(-1)), nil
	}
	return goal, err
}

func observeTree(ctx context.Context, host jobs.Host, goal mirror.Goal, dir schemas.Node) (schemas.TreeState, error) {
	survey, err := mirror.Look(ctx, host, goal, dir.Type == schemas.Directory)
	if err != nil {
		return schemas.TreeState{}, err
	}
	return survey.State(), nil
}

func surveyOf(found schemas.TreeState) *mirror.Survey { return found.Survey.(*mirror.Survey) }

// fill brings the contents of a directory to the goal. It looks again if that is new.
func fill(ctx context.Context, job jobs.Job, survey *mirror.Survey, dir schemas.Node, contents tree.Contents) (err error) {
	if dir.Type == schemas.Missing {
		if survey, err = mirror.Look(ctx, job, survey.Goal(), true); err != nil {
			return err
		}
	}
	return survey.Apply(ctx, job, contents)
}

// packOf is the content that came with a job.
func packOf(ctx context.Context, job jobs.Job, spec schemas.Tree) tree.Contents {
	if spec.Pack != nil || job.Attachment == nil {
		return tree.ReadPack(tree.Opened(bytes.NewReader(spec.Pack)))
	}
	return tree.ReadPack(func() (io.ReadCloser, error) { return job.Attachment(ctx) })
}
