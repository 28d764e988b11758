package file

import (
	"context"
	"path"
	"regexp"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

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
	sent := path.Join(path.Dir(staged.Path), "sent"+jobs.LockSuffix)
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
