package file

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file/internal/sshd"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// File runs a kinds.File.
var File = hashingOnce(jobs.Convergent(observeFile, convergeFile))

// hashingOnce hashes inline content as it is decoded, which a worker does once for all hosts.
func hashingOnce(kind jobs.Kind) jobs.Kind {
	decode := kind.Decode
	kind.Decode = func(encoded []byte) (schemas.Spec, error) {
		spec, err := decode(encoded)
		if file, is := spec.(kinds.File); is && file.HasInline() {
			file.InlineDigest = file.Digest()
			spec = file
		}
		return spec, err
	}
	return kind
}

func observeFile(ctx context.Context, job jobs.Job, spec kinds.File) (kinds.FileState, error) {
	// Up to this size, fetching content that proves unchanged is cheaper than a second look.
	const small = 64 << 10

	defer lookAhead(ctx, job, spec.Ownership)()
	wanted := spec.Digest()
	want := jobs.Want{Digest: spec.RemoteSource == "" && (wanted != "" || spec.Report.Digest)}
	if spec.Report.Content {
		want.ContentUpTo = small
	}
	entry, err := job.Inspect(ctx, string(spec.Path), want)
	report := spec.Report.Content && (wanted == "" || wanted != entry.SHA256)
	if err == nil && report && entry.Type == schemas.Regular && entry.Content == nil && entry.Size <= schemas.MaxInlineContent {
		want.ContentUpTo = schemas.MaxInlineContent
		entry, err = job.Inspect(ctx, string(spec.Path), want)
	}
	if err != nil {
		return kinds.FileState{}, err
	}
	state := kinds.FileState{Size: entry.Size, SHA256: entry.SHA256}
	if entry.Type != schemas.Missing {
		state.Modified = entry.ModTime.Unix()
		job.ExpectLabels(spec.Ensure, entry.Path)
	}
	if report {
		state.Content = entry.Content
	}
	if spec.RemoteSource != "" {
		if err := observeCopy(ctx, job, spec, entry, &state); err != nil {
			return state, err
		}
	}
	if job.Undoing && spec.Ensure == schemas.Absent && entry.Type == schemas.Regular {
		if state.GuardsLogins, err = sshd.ListsRevokedKeysIn(ctx, job, spec.Path.Clean()); err != nil {
			return state, err
		}
	}
	state.Public = spec.Report.Readers && isPublic(ctx, job, entry)
	state.Node, err = describe(ctx, job, entry, spec.Ownership, spec.ParentOptions, spec.Report.Names)
	return state, err
}

func convergeFile(ctx context.Context, job jobs.Job, spec kinds.File, found kinds.FileState) error {
	if spec.RemoteSource != "" && spec.Ensure != schemas.Absent && spec.NeedsContent(found) {
		return copyFile(ctx, job, spec, found)
	}
	return settleFile(ctx, job, spec, found, spec.NeedsContent(found), func(write jobs.Write) error { return writeFile(ctx, job, spec, write) })
}

// settleFile does all that a file needs but supply its content. put does that.
func settleFile(ctx context.Context, job jobs.Job, spec kinds.File, found kinds.FileState, needsContent bool, put func(jobs.Write) error) error {
	removesLink := spec.Ensure == schemas.Absent && found.LinkedTo != ""
	if found.Type != schemas.Missing && found.Type != schemas.Regular && !removesLink {
		return wrongType(found.Type, schemas.Regular)
	}
	if spec.Ensure == schemas.Absent {
		if err := jobs.Remove(ctx, job, "it", string(spec.Path)); err != nil {
			return err
		}
		return prune(ctx, job, string(spec.Path), string(spec.PruneTo))
	}
	target := cmp.Or(found.LinkedTo, string(spec.Path))
	spec.Ownership = ownershipOf(job, spec, found.Node)
	wanted, err := resolve(ctx, job, spec.Ownership)
	if err != nil {
		return err
	}
	if spec.Mode.IsSymbolic() && found.Type != schemas.Missing {
		wanted.Mode = new(spec.Mode.Apply(found.Mode, false))
	}
	if !needsContent {
		return setPermissions(ctx, job, target, wanted, found.Node)
	}
	write := jobs.Write{
		Over: jobs.Entry{
			Path: target, Linked: found.LinkedTo != "", Type: found.Type,
			Mode: found.Mode, UID: found.UID, GID: found.GID,
			Size: found.Size, ModTime: time.Unix(found.Modified, 0), SHA256: found.SHA256,
		},
		Mode: wanted.Mode, UID: wanted.UID, GID: wanted.GID, Last: true, Check: validator(job, string(spec.ValidateWith)),
	}
	if wanted.Mode == nil && found.Type == schemas.Missing {
		if err := chooseNewMode(ctx, job, spec, &write); err != nil {
			return err
		}
	}
	if err := createParents(ctx, job, target, found.Node, wanted, spec.Mode); err != nil {
		return err
	}
	if err := put(write); err != nil || found.MissingFrom == "" {
		return explainCreation(ctx, job, target, setParents, err)
	}
	return obeyEnforcer(ctx, job, found.MissingFrom)
}

// chooseNewMode is for a new file without an octal mode.
func chooseNewMode(ctx context.Context, host jobs.Host, spec kinds.File, write *jobs.Write) error {
	usual, err := newFileMode(ctx, host, spec)
	switch {
	case usual != nil:
		write.Mode = new(spec.Mode.Apply(*usual, false))
	case spec.Mode != "":
		changeStagedMode(host, write, func(staged jobs.Entry) schemas.Mode { return spec.Mode.Apply(staged.Mode, false) })
	}
	return err
}

// changeStagedMode has a write call changeMode, before the file is checked and before anyone else can see it.
func changeStagedMode(host jobs.Host, write *jobs.Write, change func(staged jobs.Entry) schemas.Mode) {
	check := write.Check
	write.Check = func(ctx context.Context, staged string) error {
		if err := changeMode(ctx, host, staged, change); err != nil || check == nil {
			return err
		}
		return check(ctx, staged)
	}
}

func writeFile(ctx context.Context, job jobs.Job, spec kinds.File, write jobs.Write) error {
	write.Content, write.Size = spec.Inline()
	if !spec.HasInline() && spec.SHA256 != "" {
		if job.Attachment == nil {
			return schemas.Failf(schemas.CodeHost, "its content changed on the host during the apply; apply again")
		}
		attachment, err := job.Attachment(ctx)
		if err != nil {
			return err
		}
		defer attachment.Close()
		write.Size = spec.Size
		write.Content = &verifiedReader{source: attachment, left: spec.Size, hash: sha256.New(), digest: spec.SHA256}
	}
	return job.WriteFile(ctx, string(spec.Path), write)
}

// verifiedReader withholds its last bytes unless the whole has the expected digest.
type verifiedReader struct {
	source io.Reader
	left   int64
	hash   hash.Hash
	digest string
}

func (r *verifiedReader) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	r.hash.Write(buffer[:n])
	r.left -= int64(n)
	if (r.left <= 0 || err == io.EOF) && hex.EncodeToString(r.hash.Sum(nil)) != r.digest {
		return 0, schemas.Failf(schemas.CodeInvalid, "the uploaded content is not what was planned; plan again")
	}
	return n, err
}

// validator runs the user's validate command on a staged file. The path is
// passed as a variable, so it stays one word whether or not they quoted %s.
func validator(host jobs.Host, command string) func(context.Context, string) error {
	if command == "" {
		return nil
	}
	const staged = `"$TFSYSTEM_STAGED"`
	script := `PATH=$PATH:/usr/sbin:/sbin; ` + strings.NewReplacer(`'%s'`, staged, `"%s"`, staged, `%s`, staged).Replace(command)
	return func(ctx context.Context, stagedPath string) error {
		output, err := host.Run(ctx, jobs.Command{Script: script, Env: map[string]string{"TFSYSTEM_STAGED": stagedPath}})
		switch {
		case schemas.HasCode(err, schemas.CodeUnknown):
			return schemas.Failf(schemas.CodeLost, "the connection broke during validate; the file is unchanged")
		case err != nil || output.ExitCode == 0:
			return err
		}
		return schemas.Failf(schemas.CodeRejected,
			"validate refused the new content with exit code %d, so the file is unchanged; correct the content", output.ExitCode,
		).WithDetail(output.Tail())
	}
}
