package files

import (
	"context"
	"path"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/shellwords"
	"terraform.local/tfsystem/worker/internal/remote/sftp"
)

// displacedName is where a stage keeps what a rename has pushed aside. No file that is staged has a lock's name.
const displacedName = "/displaced" + schemas.LockSuffix

// crowdedFor is how long a System counts as crowded after two jobs have held locks at once.
const crowdedFor = 2 * time.Second

// isCrowded decides how a file is replaced. The shell takes one round trip and twenty processes, which is best for a job
// alone. SFTP takes four round trips, which jobs share, and two programs for all the files of a directory.
func (s *System) isCrowded() bool {
	at := s.crowdedAt.Load()
	return at != nil && time.Since(*at) < crowdedFor
}

// replacement is a small file on its way over another.
type replacement struct {
	stagedWrite
	content []byte
}

// replace returns nil if it is not done.
func (s *System) replace(ctx context.Context, d stagedWrite, content []byte) (*writeResult, error) {
	if !s.server.present.Load() {
		return nil, nil
	}
	dir, name := path.Split(d.target)
	d.staged = d.stage + "/" + name
	ready, err := s.staging.Do(ctx, dir, replacement{d, content}, s.stageAll)
	if err != nil || !ready[d.staged] {
		return nil, err
	}
	var old, current func() *jobs.Entry
	swap := swap{stage: d.stage, staged: d.staged, target: d.target, last: d.Last}
	swap.look = func(batch *sftp.Batch, displaced string) (expected func() bool) {
		old, current = read(batch, displaced, d.Over.Size), read(batch, d.target, d.Size)
		return func() bool { return isUnchanged(d.Over, old()) }
	}
	done, unlocked, err := s.server.swap(ctx, swap)
	if !done {
		return nil, err
	}
	return &writeResult{entry: current(), unlocked: unlocked}, nil
}

// stageAll prepares files of one directory, and says which are ready. SFTP knows no ACLs or labels, so cp makes them.
func (s *System) stageAll(ctx context.Context, all []replacement) (ready map[string]bool, err error) {
	into, words := all[0].stage, []string{"tf_clone_all", all[0].stage}
	for _, r := range all {
		words = append(words, r.target)
	}
	outputs, err := s.shell.Exchange(ctx, shellwords.Join(words...))
	if err != nil || outputs[0].ExitCode != 0 {
		return nil, err
	}

	var batch sftp.Batch
	checks := map[string]func() bool{}
	for _, r := range all {
		if r.stage != into {
			batch.Replace(into+"/"+path.Base(r.target), r.staged)
		}
		filled := batch.FillFile(r.staged, r.content, r.permissions())
		linked, old := probeLink(&batch, r.stage, r.target), read(&batch, r.target, r.Over.Size)
		checks[r.staged] = func() bool { return filled() && linked() == schemas.Regular && isUnchanged(r.Over, old()) }
	}
	if sent, err := s.server.send(ctx, &batch); !sent {
		return nil, err
	}
	ready = map[string]bool{}
	for staged, check := range checks {
		ready[staged] = check()
	}
	return ready, nil
}

// isUnchanged is tf_unchanged. now is nil for a file that could not be read.
func isUnchanged(old jobs.Entry, now *jobs.Entry) bool {
	return now != nil && now.Mode == old.Mode && now.UID == old.UID && now.GID == old.GID && now.Size == old.Size &&
		uint32(now.ModTime.Unix()) == uint32(old.ModTime.Unix()) && (old.SHA256 == "" || now.SHA256 == old.SHA256)
}

// probeLink finds out whether a swap could keep hold of target. It gives the type of that, or Missing if it could not.
func probeLink(batch *sftp.Batch, stage, target string) (linked func() schemas.FileType) {
	batch.Link(target, stage+displacedName)
	stat := batch.Lstat(stage + displacedName)
	batch.Remove(stage + displacedName)
	return func() schemas.FileType { return typeOf(stat) }
}

func typeOf(stat *sftp.Reply) schemas.FileType {
	if !stat.OK() {
		return schemas.Missing
	}
	return jobs.TypeOfMode(stat.Attributes.Mode)
}

// A swap renames a staged file over target. SFTP cannot make that depend on a check, and another program may have
// written since the last. So the swap keeps a hard link to what it displaces, and puts that back unless it is as expected.
type swap struct {
	stage, staged, target string
	// look adds the check of the displaced file to a batch.
	look func(batch *sftp.Batch, displaced string) (expected func() bool)
	// last gives up the lock too.
	last bool
}

func (s *server) swap(ctx context.Context, w swap) (done, unlocked bool, err error) {
	displaced := w.stage + displacedName
	dir, _ := path.Split(w.target)
	var batch, closing sftp.Batch
	kept, moved := batch.Link(w.target, displaced), batch.Replace(w.staged, w.target)
	batch.Sync(dir)
	expected := w.look(&batch, displaced)
	if sent, err := s.send(ctx, &batch); !sent {
		return false, false, err
	}

	intruded := moved.OK() && kept.OK() && !expected()
	if intruded {
		closing.Replace(displaced, w.target)
		closing.Sync(dir)
	} else {
		closing.Remove(displaced)
	}
	var left *sftp.Reply
	if w.last && moved.OK() && !intruded {
		left = removeStage(&closing, w.stage)
	}
	closeCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
	defer cancel()
	sent, _ := s.send(closeCtx, &closing) // What is left goes with the lock.
	if intruded {
		return false, false, errChanged
	}
	return moved.OK(), sent && left != nil && left.OK(), nil
}
