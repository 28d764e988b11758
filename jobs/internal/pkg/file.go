package pkg

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pkgversion"
)

// stagingPath is never made. Its lock holds a private copy of a package file, on a disk and for as long as the job runs.
const stagingPath = "/var/cache/tfsystem-package"

// fileFormat is that of a manager's package files.
type fileFormat struct {
	// suffix is how the manager tells a file from a name.
	suffix string
	// identify prints the name and the version of the package in $file. It leaves signatures to the install.
	identify string
}

var (
	debFile = fileFormat{".deb", `said=$(dpkg-deb -W --showformat '${Package} ${Version} ${Architecture}' "$file") || exit
set -f; set -- $said
case $3 in all | "$(dpkg --print-architecture)") echo "$1 $2" ;; *) echo "$1:$3 $2" ;; esac`}
	rpmFile    = fileFormat{".rpm", `rpm -qp --nosignature --nomanifest --qf '%{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n' "$file"`}
	pacmanFile = fileFormat{".pkg.tar", `printf '[options]\nSigLevel = Never\n' | pacman --config /dev/stdin -Qp "$file"`}
	// The files of version 2 are tar files.
	apkFile = fileFormat{".apk", `if [ "$(head -c 3 "$file")" = ADB ]; then apk adbdump "$file"; else tar -xzOf "$file" .PKGINFO; fi |
awk '/^(  name:|pkgname =) / && name == "" { name = $NF } /^(  version:|pkgver =) / && version == "" { version = $NF } END { print name, version }'`}
)

// packageFile is the file of a spec, as far as a job has got with it.
type packageFile struct {
	holds kinds.PkgFile
	// staged is the path of the private copy, once there is one.
	staged string
	// unread says why holds is empty. That is drift to a look, since the same apply may bring the file.
	unread error
}

// readFile learns which package a spec's file holds. It uploads none that the spec knows.
func readFile(ctx context.Context, job jobs.Job, spec kinds.Pkg) (file packageFile, err error) {
	if spec.RemoteSource == "" && spec.Holds.Name != "" {
		file.holds = spec.Holds
	} else if file, err = openFile(ctx, job, spec); err != nil {
		return file, err
	}
	if name := string(file.holds.Name); name != "" && len(spec.Names) > 0 && spec.Names[0] != name {
		file.holds = kinds.PkgFile{}
		file.unread = schemas.Failf(schemas.CodeInvalid, "%s holds the package %s; correct name, or leave it unset", spec.FileName(), name)
	}
	return file, nil
}

func openFile(ctx context.Context, job jobs.Job, spec kinds.Pkg) (file packageFile, err error) {
	s, err := open(ctx, job, spec.Manager)
	if err != nil {
		return file, err
	}
	at := string(spec.RemoteSource)
	if at == "" || s.format.suffix == "" {
		file.staged, err = s.stage(ctx, spec)
		at = file.staged
	}
	if err == nil {
		file.holds, err = s.identify(ctx, spec, at)
	}
	switch {
	case schemas.HasCode(err, schemas.CodeNotFound) && spec.Holds.Name != "": // A download is often deleted once it is installed.
		file.holds = spec.Holds
	case schemas.HasCode(err, schemas.CodeNotFound), schemas.HasCode(err, schemas.CodeInvalid), schemas.HasCode(err, schemas.CodeUnsupported):
		file.unread = err
	default:
		return file, err
	}
	return file, nil
}

// needFile starts a script about $file.
const needFile = `file=%s
[ -f "$file" ] || { echo 'no package file' >&2; exit 1; }
: <"$file" || exit
`

func missingFile(spec kinds.Pkg) jobs.Cause {
	return jobs.Because("^no package file", schemas.CodeNotFound,
		"the host has no file "+string(spec.RemoteSource)+"; correct remote_source, or have it refer to the resource that puts the file there")
}

func (s *session) identify(ctx context.Context, spec kinds.Pkg, at string) (kinds.PkgFile, error) {
	output, err := s.job.Query(ctx, jobs.Script(needFile, at)+"(\n"+s.format.identify+"\n) || :")
	if err = cmp.Or(err, output.Err("read "+spec.FileName(), missingFile(spec))); err != nil {
		return kinds.PkgFile{}, err
	}
	holds, valid := parseIdentity(string(output.Stdout))
	if !valid {
		return kinds.PkgFile{}, schemas.Failf(schemas.CodeInvalid, "%s is no package file of %s; give one that is, or leave this host out with when", spec.FileName(), s.name).
			WithDetail(output.ErrOnly().Tail())
	}
	return holds, nil
}

func parseIdentity(printed string) (holds kinds.PkgFile, valid bool) {
	name, version, _ := strings.Cut(strings.TrimSpace(printed), " ")
	holds = kinds.PkgFile{Name: kinds.PkgName(name), Version: pkgversion.Version(strings.TrimPrefix(version, "0:"))}
	return holds, holds.Check() == nil
}

// stage makes the private copy, with any detached signature, under a name that the manager takes for a file's.
func (s *session) stage(ctx context.Context, spec kinds.Pkg) (staged string, err error) {
	name := "package" + s.format.suffix
	switch {
	case s.format.suffix == "":
		return "", schemas.Failf(schemas.CodeUnsupported, "%s installs no package files; give the name of a formula instead", s.name)
	case !s.privileged:
		return "", s.denied()
	case spec.RemoteSource != "":
		dir, err := s.job.Reserve(ctx, stagingPath)
		if err != nil {
			return "", err
		}
		staged = path.Join(dir, name)
		output, err := s.job.Run(ctx, jobs.Command{Script: jobs.Script(needFile+`cp "$file" %s || exit
[ ! -f "$file.sig" ] || cp "$file.sig" %[2]s.sig`, string(spec.RemoteSource), staged)})
		return staged, cmp.Or(err, output.Err("copy "+spec.FileName(), missingFile(spec)))
	case s.job.Attachment == nil:
		return "", schemas.Failf(schemas.CodeNotFound, "the package changed on the host during the apply, and its file was not sent; apply again")
	}
	content, err := s.job.Attachment(ctx)
	if err != nil {
		return "", err
	}
	defer content.Close()
	digest := sha256.New()
	dir, err := s.upload(ctx, name, io.TeeReader(content, digest))
	if err == nil && hex.EncodeToString(digest.Sum(nil)) != spec.Upload.SHA256 {
		err = schemas.Failf(schemas.CodeInvalid, "the uploaded package file is not what was planned; plan again")
	}
	if err == nil && len(spec.Upload.Signature) > 0 {
		_, err = s.upload(ctx, name+".sig", strings.NewReader(string(spec.Upload.Signature)))
	}
	return path.Join(dir, name), err
}

func (s *session) upload(ctx context.Context, name string, content io.Reader) (dir string, err error) {
	dir, output, err := s.job.Stage(ctx, stagingPath, jobs.Script("cat >%s", name), content)
	return dir, cmp.Or(err, output.Err("upload the package file"))
}

// ready returns the path to install from. A file on the host is read again, since only the copy is safe from other writers.
func (f *packageFile) ready(ctx context.Context, s *session, spec kinds.Pkg) (staged string, err error) {
	if f.staged != "" {
		return f.staged, nil
	}
	if f.staged, err = s.stage(ctx, spec); err != nil {
		return "", err
	}
	holds, err := s.identify(ctx, spec, f.staged)
	if err == nil && holds != f.holds {
		err = jobs.ErrChanged
	}
	return f.staged, err
}
