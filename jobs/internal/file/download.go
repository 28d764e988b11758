package file

import (
	"context"
	_ "embed"
	"net/url"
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
	if !spec.Refetch && !file.NeedsContent(found) {
		return settleFile(ctx, job, file, found, nil)
	}
	return settleFile(ctx, job, file, found, func(write jobs.Write) error {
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
		return errChanged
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
