package files

import (
	"context"
	"path"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote/sftp"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// onlyLinkScript keeps a change from taking away anything but a link.
const onlyLinkScript = `link=%s
[ -L "$link" ] || [ ! -e "$link" ] || exit 91
`

func (s *System) ReadLink(ctx context.Context, at string) (string, error) {
	var batch sftp.Batch
	stat, target := batch.Lstat(at), batch.Readlink(at)
	switch sent, err := s.server.send(ctx, &batch); {
	case err != nil:
		return "", err
	case sent && target.OK():
		return target.Name(), nil
	case sent && typeOf(stat) != schemas.Symlink:
		return "", nil
	}
	output, err := s.shell.Do(ctx, jobs.Script(`link=%s; [ ! -L "$link" ] || readlink -n "$link"`, at), shell.Guard{})
	if err != nil {
		return "", err
	}
	return string(output.Stdout), output.Err("read it")
}

func (v *View) WriteLink(ctx context.Context, at, target string) (jobs.Output, error) {
	stage, err := v.Reserve(ctx, at)
	if err != nil {
		return jobs.Output{}, err
	}
	staged := path.Join(stage, path.Base(at))
	script := jobs.Script(onlyLinkScript+`staged=%s; { [ ! -L "$staged" ] || rm "$staged"; } && ln -s -- %s "$staged" || exit`+"\n", at, staged, target)
	return v.change(ctx, at, func(string) (bool, error) { return v.server.writeLink(ctx, stage, at, target) }, script+jobs.SwapScript(stage, at))
}

func (s *server) writeLink(ctx context.Context, stage, at, target string) (done bool, err error) {
	var batch sftp.Batch
	created := batch.Symlink(target, through(stage, at))
	batch.Sync(path.Dir(at))
	if sent, err := s.send(ctx, &batch); !sent || created.OK() {
		return sent, err
	}

	batch = sftp.Batch{}
	staged := path.Join(stage, path.Base(at))
	made, linked := batch.Symlink(target, staged), probeLink(&batch, stage, at)
	if sent, err := s.send(ctx, &batch); !sent || !made.OK() || linked() != schemas.Symlink {
		return false, err
	}
	done, _, err = s.swap(ctx, swap{stage: stage, staged: staged, target: at, look: func(batch *sftp.Batch, displaced string) func() bool {
		stat := batch.Lstat(displaced)
		return func() bool { return typeOf(stat) == schemas.Symlink }
	}})
	return done, err
}

func (v *View) RemoveLink(ctx context.Context, at string) (jobs.Output, error) {
	return v.change(ctx, at, func(stage string) (bool, error) {
		var batch sftp.Batch
		moved, stat := displace(&batch, stage, at), batch.Lstat(stage+displacedName)
		if sent, err := v.server.send(ctx, &batch); !sent || !moved.OK() {
			return false, err
		}
		isLink := typeOf(stat) == schemas.Symlink
		closeCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
		defer cancel()
		_, err := v.server.all(closeCtx, func(batch *sftp.Batch) []*sftp.Reply {
			if isLink {
				return []*sftp.Reply{batch.Remove(stage + displacedName)}
			}
			return []*sftp.Reply{batch.Rename(stage+displacedName, at)}
		})
		return isLink, err
	}, jobs.Script(onlyLinkScript, at)+`rm -f "$link"`)
}
