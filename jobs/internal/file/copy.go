package file

import (
	"cmp"
	"context"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// digestsScript is for Host.Gather, and runs one program for all files. That prints names too, which some escape and
// some do not. So it fails for an odd name among others, and each file then gets a run of its own.
const digestsScript = `[ $# -gt 1 ] || { printf '\036%d\n' 1; exec $sum <"$1"; }
case "$*" in *[[:cntrl:]]* | *\\*) exit 1 ;; esac
listed=$($sum "$@") || exit
set -f
IFS='
' n=0
for line in $listed; do printf '\036%d\n%s\n' $((n += 1)) "$line"; done`

// digestOnHost has the host hash a regular file, where Inspect would fetch a small one.
func digestOnHost(ctx context.Context, host jobs.Host, bits int, file string) (string, error) {
	output, err := host.Gather(ctx, jobs.SumScript(bits)+digestsScript, file)
	digest, _, _ := strings.Cut(string(output.Stdout), " ")
	return digest, cmp.Or(err, output.ErrOnly().Err("read it"))
}

// observeCopy adds the digests of a file and of its remote source.
func observeCopy(ctx context.Context, host jobs.Host, spec kinds.File, file jobs.Entry, state *kinds.FileState) (err error) {
	if file.Type == schemas.Regular {
		if state.SHA256, err = digestOnHost(ctx, host, 256, file.Path); err != nil || spec.OnlyIfMissing {
			return err
		}
	}
	if spec.Ensure == schemas.Absent {
		return nil
	}
	source, err := host.Inspect(ctx, string(spec.RemoteSource), jobs.Want{})
	if err == nil && source.Type == schemas.Regular && source.Size <= schemas.MaxSource {
		state.SourceSHA256, err = digestOnHost(ctx, host, 256, source.Path)
	}
	return aboutRemote(spec.RemoteSource, err)
}

// copyOnHost fails unless the copy has the digest.
func copyOnHost(ctx context.Context, host jobs.Host, source jobs.Entry, digest, staged string) error {
	const brief = 16 << 20 // Up to this size it is not worth a session, which could be stopped.
	run := host.Change
	if source.Size > brief {
		run = func(ctx context.Context, script string) (jobs.Output, error) {
			return host.Run(ctx, jobs.Command{Script: script})
		}
	}
	printed, err := jobs.Must(ctx, run, "copy it", jobs.SumScript(256)+jobs.Script("cat <%s >%s && exec $sum <%[2]s", source.Path, staged))
	if copied, _, _ := strings.Cut(printed, " "); err == nil && copied != digest {
		return errChangedWhileRead
	}
	return err
}

func copyFile(ctx context.Context, job jobs.Job, spec kinds.File, found kinds.FileState) error {
	source, err := inspectSource(ctx, job, spec.RemoteSource, "correct the path, or refer to the resource that puts it there")
	if err != nil {
		return aboutRemote(spec.RemoteSource, err)
	}
	return settleFile(ctx, job, spec, found, true, func(write jobs.Write) error {
		write.Fill = func(ctx context.Context, staged string) error {
			return aboutRemote(spec.RemoteSource, copyOnHost(ctx, job, source, found.SourceSHA256, staged))
		}
		mode := ownershipOf(job, spec, found.Node).Mode
		if _, isOctal := mode.Octal(); !isOctal {
			hideAsSource(ctx, job, mode, source, &write)
		}
		return job.WriteFile(ctx, string(spec.Path), write)
	})
}

// hideAsSource keeps a copy from those who may not read its source, unless a symbolic mode admits them.
// Of a file that is there, only the source's own mode takes rights: somebody has chosen its group and its place.
func hideAsSource(ctx context.Context, host jobs.Host, asked schemas.ModeChange, source jobs.Entry, write *jobs.Write) {
	isNew := write.Over.Type == schemas.Missing
	reachable := !isNew || isReachable(ctx, host, path.Dir(source.Path))
	if reachable && source.Mode&0o044 == 0o044 {
		return
	}
	changeStagedMode(host, write, func(staged jobs.Entry) schemas.Mode {
		mode := staged.Mode
		if !reachable || source.Mode&0o004 == 0 {
			mode &^= 0o007
		}
		if !reachable || source.Mode&0o040 == 0 || isNew && staged.GID != source.GID {
			mode &^= 0o070
		}
		return asked.Apply(mode, false)
	})
}

// inspectSource fails unless a remote source is a file that can be used. wayOut is for one that is missing.
func inspectSource(ctx context.Context, host jobs.Host, at field.FilePath, wayOut string) (jobs.Entry, error) {
	source, err := host.Inspect(ctx, string(at), jobs.Want{})
	switch {
	case err != nil:
	case source.Type == schemas.Missing:
		err = schemas.Failf(schemas.CodeNotFound, "does not exist; %s", wayOut)
	case source.Type != schemas.Regular:
		err = wrongType(source.Type, schemas.Regular)
	case source.Size > schemas.MaxSource:
		err = schemas.Failf(schemas.CodeTooLarge, "is %d bytes long; the limit is 16 GiB", source.Size)
	}
	return source, err
}

func aboutRemote(source field.FilePath, err error) error {
	return jobs.About("remote_source "+string(source), err)
}
