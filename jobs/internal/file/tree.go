package file

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file/internal/mirror"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/tree"
)

// goalOf is the part of a goal that directories and archives share.
func goalOf(ctx context.Context, host jobs.Job, dir string, found kinds.Node, spec kinds.Tree, want kinds.Ownership) (mirror.Goal, error) {
	folder, err := jobs.Folder(ctx, host)
	if err != nil {
		return mirror.Goal{}, err
	}
	// The record goes by where a link leads, so it never speaks for another directory.
	root := cmp.Or(found.LinkedTo, dir)
	uses, err := host.Managed.Paths(ctx, root, spec.Record)
	if err != nil {
		return mirror.Goal{}, err
	}
	goal := mirror.Goal{
		Path: dir, Record: treeRecord(folder, root, spec.Record),
		Origin: mirror.Origin{SHA256: spec.SHA256}, Withdraw: spec.Withdraw, Others: usesBeneath(root, uses), Keep: host.Managed.Keep,
		KeptModes: spec.KeptModes,
	}
	if spec.Manifest != nil {
		if goal.Manifest, err = tree.Decode(spec.Manifest); err != nil {
			return goal, schemas.Failf(schemas.CodeInvalid, "the manifest is refused: %v", err)
		}
	}
	goal.UID, goal.GID, err = idsOf(ctx, host, want)
	return goal, err
}

// usesBeneath names them from dir.
func usesBeneath(dir string, uses map[string]jobs.PathUse) map[string]jobs.PathUse {
	named := map[string]jobs.PathUse{}
	for at, use := range uses {
		if name, beneath := strings.CutPrefix(at, dir+"/"); beneath {
			named[name] = use
		}
	}
	return named
}

// idsOf is resolve for a look.
func idsOf(ctx context.Context, host jobs.Host, want kinds.Ownership) (uid, gid *int64, err error) {
	wanted, err := resolve(ctx, host, want)
	if schemas.HasCode(err, schemas.CodeNotFound) {
		// Nothing has an owner that the host lacks. A change meets the error again.
		return new(int64(-1)), wanted.GID, nil
	}
	return wanted.UID, wanted.GID, err
}

func treeRecord(folder, dir, record string) string {
	return path.Join(folder, "tree-"+schemas.Digest([]byte(dir + "\x00" + record))[:32])
}

// TreePaths says what a tree has put beneath dir, going by its record in an account's folder.
func TreePaths(ctx context.Context, host jobs.Host, folder, dir, record string) (map[string]jobs.PathUse, error) {
	return mirror.Paths(ctx, host, treeRecord(folder, dir, record), dir)
}

func observeTree(ctx context.Context, job jobs.Job, goal mirror.Goal, dir kinds.Node) (kinds.TreeState, error) {
	survey, err := mirror.Look(ctx, job, goal, dir.Type == schemas.Directory)
	if err != nil {
		return kinds.TreeState{}, err
	}
	if job.HasLabels() {
		job.ExpectLabels(schemas.Present, survey.Placed()...)
	}
	return survey.State(), nil
}

// surveyOf is for a change, which tells the user what it will spare.
func surveyOf(job jobs.Job, found kinds.TreeState) *mirror.Survey {
	if found.Spared != "" {
		job.Managed.Leave(found.Spared)
	}
	return found.Survey.(*mirror.Survey)
}

// fill brings the contents of a directory to the goal. It looks again if that is new.
func fill(ctx context.Context, job jobs.Job, survey *mirror.Survey, dir kinds.Node, contents tree.Contents) (err error) {
	if dir.Type == schemas.Missing {
		if survey, err = mirror.Look(ctx, job, survey.Goal(), true); err != nil {
			return err
		}
	}
	return survey.Apply(ctx, job, contents)
}

// packOf is the content that came with a job.
func packOf(ctx context.Context, job jobs.Job, spec kinds.Tree) tree.Contents {
	if spec.Pack != nil || job.Attachment == nil {
		return tree.ReadPack(tree.Opened(bytes.NewReader(spec.Pack)))
	}
	return tree.ReadPack(func() (io.ReadCloser, error) { return job.Attachment(ctx) })
}
