package file

import (
	"cmp"
	"context"
	_ "embed"
	"net/url"
	"path"
	"regexp"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Download runs a kinds.Download.
var Download = jobs.Convergent(observeDownload, convergeDownload)

//go:embed download.sh
var downloadScript string

func observeDownload(ctx context.Context, job jobs.Job, spec kinds.Download) (kinds.FileState, error) {
	state, err := observeFile(ctx, job, spec.File())
	if err == nil && spec.SHA512 != "" && state.Type == schemas.Regular {
		state.SHA512, err = digestOnHost(ctx, job, 512, string(spec.Path))
	}
	return state, err
}

func convergeDownload(ctx context.Context, job jobs.Job, spec kinds.Download, found kinds.FileState) error {
	return settleFile(ctx, job, spec.File(), found, spec.NeedsContent(found), func(write jobs.Write) error {
		write.Fill = func(ctx context.Context, staged string) error { return download(ctx, job, spec, staged) }
		return job.WriteFile(ctx, string(spec.Path), write)
	})
}

// download has the host fetch a file, and fails unless that is whole and has the wanted digests.
func download(ctx context.Context, host jobs.Host, spec kinds.Download, staged string) error {
	t, err := fetchURL(ctx, host, spec, staged)
	if err != nil {
		return err
	}
	got, err := inspectFetched(ctx, host, spec, staged)
	switch {
	case err != nil:
		return err
	case got.Type == schemas.Missing: // It went with the lock.
		return jobs.ErrChanged
	case got.Size > schemas.MaxSource:
		return errDownloadTooLarge
	case got.Size < t.length:
		return errCutShort
	case t.pinned && spec.Matches(got), !t.pinned && t.isGzipFile(string(spec.Path)):
		return nil
	}
	decoded, err := decode(ctx, host, t, staged)
	if err == nil && decoded {
		got, err = inspectFetched(ctx, host, spec, staged)
	}
	if err != nil || spec.Matches(got) {
		return err
	}
	attribute, digest := "sha512", got.SHA512
	if spec.SHA256 != "" && spec.SHA256.Hex() != got.SHA256 {
		attribute, digest = "sha256", got.SHA256
	}
	return schemas.Failf(schemas.CodeRejected, "the download does not have the given %s, so the file is unchanged; check url and %[1]s", attribute).
		WithDetail("what the server sent has the " + attribute + " " + digest)
}

// inspectFetched has the type, the size, and the digests that the spec has.
func inspectFetched(ctx context.Context, host jobs.Host, spec kinds.Download, staged string) (kinds.FileState, error) {
	entry, err := host.Inspect(ctx, staged, jobs.Want{Digest: spec.SHA256 != ""})
	got := kinds.FileState{Node: kinds.Node{Type: entry.Type}, Size: entry.Size, SHA256: entry.SHA256}
	if err == nil && spec.SHA512 != "" && entry.Type == schemas.Regular {
		got.SHA512, err = digestOnHost(ctx, host, 512, staged)
	}
	return got, err
}

// fetchURL returns the transfer that has filled the staged file. A client would send the user's headers wherever it is
// redirected, so with those it follows no redirect, and is started anew for each.
func fetchURL(ctx context.Context, host jobs.Host, spec kinds.Download, staged string) (*transfer, error) {
	const maxRedirects = 20
	first, err := url.Parse(strings.TrimSpace(string(spec.URL)))
	if err != nil {
		return nil, spec.URL.Check() // The parser's own error quotes it.
	}
	address, headers := first, spec.Headers
	for range maxRedirects + 1 {
		t := &transfer{address: address, pinned: spec.IsPinned(), unended: map[schemas.Stream][]byte{}}
		output, err := t.run(ctx, host, spec.Proxy, headers, staged)
		if len(headers) == 0 || err != nil || !t.isRedirected() {
			return t, t.result(output, err)
		}
		if address, err = address.Parse(t.location); err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
			break
		}
		if !isSameServer(t.address, address) {
			headers = nil
		} else if address.User == nil {
			address.User = t.address.User
		}
	}
	return nil, schemas.Failf(schemas.CodeHost, "cannot download it: %s", badRedirect)
}

// isSameServer allows for a move from the usual port of http to that of https.
func isSameServer(from, to *url.URL) bool {
	port := func(of *url.URL) string {
		return cmp.Or(of.Port(), map[string]string{"http": "80", "https": "443"}[of.Scheme])
	}
	upgrades := from.Scheme == "http" && to.Scheme == "https" && port(from) == "80" && port(to) == "443"
	return strings.EqualFold(from.Hostname(), to.Hostname()) && (upgrades || from.Scheme == to.Scheme && port(from) == port(to))
}

// secretQuery finds the parameters of signed URLs and of tokens.
var secretQuery = regexp.MustCompile(`(?i)(^|&)[^=&]*(token|sig|key|secret|pass|credential|auth)[^=&]*=`)

// curlEscapes encodes what a quoted value in curl's configuration cannot hold, and a URL should not.
var curlEscapes = strings.NewReplacer(`"`, "%22", `\`, "%5C", " ", "%20")

// run starts the host's client once.
func (t *transfer) run(ctx context.Context, host jobs.Host, proxy kinds.ProxyURL, headers kinds.Headers, staged string) (jobs.Output, error) {
	redirects, secret := "http,https", ""
	if t.needsTLS() {
		redirects = "https"
	}
	if t.address.User != nil || secretQuery.MatchString(t.address.RawQuery) || len(headers) > 0 {
		secret = "yes"
	}
	t.address.Fragment = ""
	input := curlEscapes.Replace(t.address.String()) + "\n" + strings.TrimSpace(string(proxy)) + "\n"
	for _, name := range lists.Keys(headers) {
		header := name + ": " + strings.TrimSpace(headers[name])
		input += header + "\n" + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(header) + "\n"
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	return host.Run(running, jobs.Command{
		Script: jobs.Script("file=%s redirects=%s secret=%s\n", staged, redirects, secret) + downloadScript,
		Online: true,
		Stdin:  []byte(input),
		Tee: func(stream schemas.Stream, data []byte) {
			if !t.consume(stream, data) {
				stop()
			}
		},
	})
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

// decode takes off a Content-Encoding, which some servers use unasked.
func decode(ctx context.Context, host jobs.Host, t *transfer, staged string) (decoded bool, _ error) {
	switch t.encoding {
	case "gzip", "x-gzip":
	case "br", "compress", "deflate", "zstd":
		return false, schemas.Failf(schemas.CodeUnsupported, "the server sends it with Content-Encoding: %s, which cannot be unpacked here, "+
			"so the file is unchanged; to keep the bytes as they are sent, set sha256 to theirs", t.encoding)
	default: // Object stores pass on whatever an uploader wrote, such as UTF-8.
		return false, nil
	}
	// No file that is staged has a lock's name.
	sent := path.Join(path.Dir(staged), "sent"+schemas.LockSuffix)
	output, err := host.Run(ctx, jobs.Command{Script: jobs.Script(gunzipScript, staged, sent)})
	switch {
	case err != nil:
		return false, err
	case output.ExitCode == exitFileSize:
		return false, errDownloadTooLarge
	case output.ExitCode == exitNoClient:
		return false, schemas.Failf(schemas.CodeUnsupported, "the server sends it compressed, and the host has no gzip; install that")
	}
	return true, output.Err("unpack what the server has compressed")
}
