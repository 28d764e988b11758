package file

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file/internal/mirror"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/tree"
)

// Archive runs a kinds.Archive.
var Archive = jobs.Convergent(observeArchive, convergeArchive)

func observeArchive(ctx context.Context, job jobs.Job, spec kinds.Archive) (state kinds.ArchiveState, err error) {
	entry, err := job.Inspect(ctx, spec.Key(), jobs.Want{})
	if err != nil {
		return state, err
	}
	if state.Node, err = describe(ctx, job, entry, spec.Ownership(), kinds.ParentOptions{Parents: spec.IsPlaced()}, false); err != nil {
		return state, err
	}
	if entry.Type == schemas.Directory && spec.IsPlaced() && spec.OwnsPath {
		job.ExpectLabels(schemas.Present, entry.Path)
	}
	goal, err := goalOf(ctx, job, spec.Key(), state.Node, spec.Tree, spec.Ownership())
	if err != nil {
		return state, err
	}
	goal.SparesFoundDirs = true // It may be unpacked into /usr/local.
	goal.Origin.Recipe, goal.EntryModes = spec.Recipe(), spec.EntryModes
	if spec.RemoteSource != "" {
		// An archive that was deleted after use has no digest, and so counts as unchanged.
		source, err := job.Inspect(ctx, string(spec.RemoteSource), jobs.Want{Digest: true})
		if err != nil {
			return state, aboutRemote(spec.RemoteSource, err)
		}
		goal.Origin.SHA256 = source.SHA256
	}
	state.TreeState, err = observeTree(ctx, job, goal, state.Node)
	return state, err
}

func convergeArchive(ctx context.Context, job jobs.Job, spec kinds.Archive, found kinds.ArchiveState) error {
	survey := surveyOf(job, found.TreeState)
	if !spec.IsPlaced() {
		if err := survey.Apply(ctx, job, nil); err != nil {
			return err
		}
		// The lock's path is one inside the directory, so that goes too.
		return prune(ctx, job, kinds.TreeLock(cmp.Or(found.LinkedTo, spec.Key())), string(spec.PruneTo))
	}
	if found.Type != schemas.Missing && found.Type != schemas.Directory {
		return wrongType(found.Type, schemas.Directory)
	}
	if _, err := resolve(ctx, job, spec.Ownership()); err != nil {
		return err
	}
	contents := packOf(ctx, job, spec.Tree)
	if spec.RemoteSource != "" && (survey.IsOutdated() || survey.NeedsContent()) {
		spool, err := os.CreateTemp("", "tfsystem-archive-")
		if err != nil {
			return cannotSpool(err)
		}
		defer spool.Close()
		_ = os.Remove(spool.Name()) // A file that has no name outlasts no job.
		goal := survey.Goal()
		if goal.Manifest, contents, err = readRemote(ctx, job, spec, goal.Origin.SHA256, spool); err != nil {
			return aboutRemote(spec.RemoteSource, err)
		}
		if survey, err = mirror.Look(ctx, job, goal, found.Type == schemas.Directory); err != nil {
			return err
		}
	}
	if found.Type == schemas.Missing || spec.OwnsPath {
		if err := placeDir(ctx, job, spec.Key(), spec.Ownership(), spec.EntryModes, found.Node); err != nil {
			return err
		}
	}
	if err := fill(ctx, job, survey, found.Node, contents); err != nil {
		return err
	}
	return obeyEnforcer(ctx, job, cmp.Or(found.MissingFrom, found.LinkedTo, spec.Key()))
}

func cannotSpool(cause error) error {
	return schemas.Failf(schemas.CodeHost, "the worker cannot hold the archive (%v); give it a TMPDIR with enough room", cause)
}

// readRemote copies the host's archive to spool, and lists it. Hosts differ in what they
// can unpack and in what they let through, so only a checked tree goes back.
func readRemote(ctx context.Context, host jobs.Host, spec kinds.Archive, digest string, spool *os.File) (tree.Manifest, tree.Contents, error) {
	source, err := inspectSource(ctx, host, spec.RemoteSource, "put the archive there first, as with system_download")
	if err != nil {
		return nil, nil, err
	}
	if err := fetch(ctx, host, source, digest, spool); err != nil {
		return nil, nil, err
	}
	file := io.NewSectionReader(spool, 0, source.Size)
	archive, err := tree.ReadArchive(ctx, file, tree.ChoiceOf(spec))
	switch {
	case err == nil:
		return archive.Manifest, archive.Contents(ctx, file), nil
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	case errors.Is(err, tree.ErrTooLarge), errors.Is(err, tree.ErrTooMany):
		return nil, nil, schemas.Failf(schemas.CodeTooLarge, "%v, so nothing was unpacked", err)
	}
	return nil, nil, schemas.Failf(schemas.CodeInvalid, "%v, so nothing was unpacked", err)
}

func fetch(ctx context.Context, host jobs.Host, source jobs.Entry, digest string, to io.Writer) error {
	const block, blocks = 64 << 10, 64

	hash := sha256.New()
	for at := int64(0); at*block < source.Size; at += blocks {
		part, err := readBlocks(ctx, host, source, block, at, blocks)
		if err != nil {
			return err
		}
		if _, err := io.MultiWriter(hash, to).Write(part); err != nil {
			return cannotSpool(err)
		}
	}
	if hex.EncodeToString(hash.Sum(nil)) != digest {
		return errChangedWhileRead
	}
	return nil
}
