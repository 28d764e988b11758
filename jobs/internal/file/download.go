package file

import (
	"context"
	_ "embed"
	"net/url"
	"path"
	"regexp"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Download runs a kinds.Download.
var Download = jobs.Convergent(observeDownload, convergeDownload)

//go:embed download.sh
var downloadScript string

func observeDownload(ctx context.Context, job jobs.Job, spec kinds.Download) (kinds.FileState, error) {
	return observeFile(ctx, job, spec.File())
}

func convergeDownload(ctx context.Context, job jobs.Job, spec kinds.Download, found kinds.FileState) error {
	file := spec.File()
	return settleFile(ctx, job, file, found, spec.Refetch || file.NeedsContent(found), func(write jobs.Write) error {
		write.Fill = func(ctx context.Context, staged string) error {
			return download(ctx, job, spec.URL, file, staged)
		}
		return job.WriteFile(ctx, string(spec.Path), write)
	})
}

// secretQuery finds the parameters of signed URLs and of tokens.
var secretQuery = regexp.MustCompile(`(?i)(^|&)[^=&]*(token|sig|key|secret|pass|credential|auth)[^=&]*=`)

// curlEscapes encodes what a quoted value in curl's configuration cannot hold, and a URL should not.
var curlEscapes = strings.NewReplacer(`"`, "%22", `\`, "%5C")

// download has the host fetch a file, and fails unless that is whole and has the wanted digest, if there is one.
func download(ctx context.Context, host jobs.Host, address kinds.DownloadURL, wanted kinds.File, staged string) error {
	digest := wanted.SHA256
	parsed, err := url.Parse(strings.TrimSpace(string(address)))
	if err != nil {
		return address.Check() // The parser's own error quotes it.
	}
	parsed.Fragment = ""
	t := &transfer{address: parsed, pinned: digest != "", unended: map[schemas.Stream][]byte{}}
	redirects, secret := "http,https", ""
	if t.needsTLS() {
		redirects = "https"
	}
	if parsed.User != nil || secretQuery.MatchString(parsed.RawQuery) {
		secret = "yes"
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	output, err := host.Run(running, jobs.Command{
		Script: jobs.Script("file=%s redirects=%s secret=%s\n", staged, redirects, secret) + downloadScript,
		Online: true,
		Stdin:  []byte(curlEscapes.Replace(parsed.String()) + "\n"),
		Tee: func(stream schemas.Stream, data []byte) {
			if !t.consume(stream, data) {
				stop()
			}
		},
	})
	if err := t.result(output, err); err != nil {
		return err
	}
	got, err := host.Inspect(ctx, staged, jobs.Want{Digest: t.pinned})
	switch {
	case err != nil:
		return err
	case got.Type == schemas.Missing: // It went with the lock.
		return jobs.ErrChanged
	case got.Size > schemas.MaxSource:
		return errDownloadTooLarge
	case got.Size < t.length:
		return errCutShort
	case t.pinned && got.SHA256 == digest, !t.pinned && t.isGzipFile(string(wanted.Path)):
		return nil
	}
	if got, err = decode(ctx, host, t, got); err != nil {
		return err
	}
	if t.pinned && got.SHA256 != digest {
		return schemas.Failf(schemas.CodeRejected, "the download does not have the given sha256, so the file is unchanged; check url and sha256").
			WithDetail("what the server sent has the sha256 " + got.SHA256)
	}
	return nil
}

var (
	gzipName = regexp.MustCompile(`(?i)\.(gz|gzip|tgz|svgz)$`)
	gzipType = regexp.MustCompile(`^application/(x-)?(gzip|gunzip|tgz|gtar-compressed|compressed-tar)\b`)
)

// isGzipFile reports whether compressed bytes are the file itself. Many servers call those encoded too.
func (t *transfer) isGzipFile(destination string) bool {
	return gzipName.MatchString(destination) || gzipName.MatchString(t.address.Path) || gzipType.MatchString(t.contentType)
}

// gunzipScript writes into the staged file, which has the old file's attributes. wget2 has unpacked it already.
const gunzipScript = `file=%s sent=%s
PATH=$PATH:/usr/local/bin LC_ALL=C
export LC_ALL
[ "$(dd bs=2 count=1 <"$file" 2>/dev/null)" = "$(printf '\037\213')" ] || exit 0
ulimit -c 0
ulimit -f 33554433 2>/dev/null
cat <"$file" >"$sent" && gzip -dc <"$sent" >"$file"
ended=$?
rm -f "$sent"
exit $ended`

// decode takes off a Content-Encoding, which some servers use unasked, and describes the staged file anew.
func decode(ctx context.Context, host jobs.Host, t *transfer, staged jobs.Entry) (jobs.Entry, error) {
	switch t.encoding {
	case "gzip", "x-gzip":
	case "br", "compress", "deflate", "zstd":
		return staged, schemas.Failf(schemas.CodeUnsupported, "the server sends it with Content-Encoding: %s, which cannot be unpacked here, "+
			"so the file is unchanged; to keep the bytes as they are sent, set sha256 to theirs", t.encoding)
	default: // Object stores pass on whatever an uploader wrote, such as UTF-8.
		return staged, nil
	}
	// No file that is staged has a lock's name.
	sent := path.Join(path.Dir(staged.Path), "sent"+schemas.LockSuffix)
	output, err := host.Run(ctx, jobs.Command{Script: jobs.Script(gunzipScript, staged.Path, sent)})
	switch {
	case err != nil:
		return staged, err
	case output.ExitCode == exitFileSize:
		return staged, errDownloadTooLarge
	case output.ExitCode == exitNoClient:
		return staged, schemas.Failf(schemas.CodeUnsupported, "the server sends it compressed, and the host has no gzip; install that")
	case output.ExitCode != 0:
		return staged, output.Err("unpack what the server has compressed")
	}
	return host.Inspect(ctx, staged.Path, jobs.Want{Digest: t.pinned})
}
