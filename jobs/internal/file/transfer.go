package file

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// Exit codes of download.sh.
const (
	exitWouldExpose = 126
	exitNoClient    = 127
	exitFileSize    = 128 + 25 // SIGXFSZ
)

var (
	errDownloadTooLarge = schemas.Failf(schemas.CodeTooLarge, "the download is past the limit of 16 GiB")
	errCutShort         = schemas.Failf(schemas.CodeHost, "the download broke off, so the file is unchanged; apply again")
)

// transfer follows what curl or wget prints, and holds all of them to the same rules.
type transfer struct {
	address *url.URL
	// pinned says that a digest vouches for the content.
	pinned bool

	mu sync.Mutex
	// unended is the last line of each stream, so far.
	unended map[schemas.Stream][]byte
	// These are of the last response. length is -1 if it gave none.
	status                          int
	length                          int64
	encoding, contentType, location string
	// refusal is a reason not to wait for the end.
	refusal error
}

// needsTLS reports whether nothing else vouches for the content.
func (t *transfer) needsTLS() bool { return t.address.Scheme == "https" && !t.pinned }

// consume takes in output, and reports whether the transfer should go on.
func (t *transfer) consume(stream schemas.Stream, data []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for line := range bytes.Lines(data) {
		t.unended[stream] = append(t.unended[stream], line...)
		if bytes.HasSuffix(line, []byte("\n")) {
			t.refusal = cmp.Or(t.refusal, t.read(strings.TrimSpace(string(t.unended[stream]))))
			delete(t.unended, stream)
		}
	}
	return t.refusal == nil
}

var statusLine = regexp.MustCompile(`^http/[\d.]+ (\d{3})\b`)

func (t *transfer) read(printed string) error {
	line := strings.ToLower(printed)
	if match := statusLine.FindStringSubmatch(line); match != nil {
		t.status, _ = strconv.Atoi(match[1])
		t.length, t.encoding, t.contentType, t.location = -1, "", "", ""
	}
	name, value, _ := strings.Cut(line, ":")
	value = strings.TrimSpace(value)
	switch {
	case name == "content-length" && t.status == http.StatusOK:
		if t.length, _ = strconv.ParseInt(value, 10, 64); t.length > schemas.MaxSource {
			return errDownloadTooLarge
		}
	case name == "content-encoding":
		t.encoding = value
	case name == "content-type":
		t.contentType = value
	case name == "location" && t.status/100 == 3 && t.needsTLS() && (strings.HasPrefix(value, "http:") || strings.HasPrefix(value, "ftp:")):
		return schemas.Failf(schemas.CodeRejected, "the server redirects from https to a connection without TLS; set sha256 to allow that")
	case name == "location":
		_, t.location, _ = strings.Cut(printed, ":")
		t.location = strings.TrimSpace(t.location)
	case name == "wget" && strings.Contains(value, "certificate validation not implemented") && t.address.Scheme == "https":
		return schemas.Failf(schemas.CodeUnsupported, "the host's wget cannot verify certificates; install curl")
	}
	return nil
}

// isRedirected is for a client that has ended, and was to follow no redirect.
func (t *transfer) isRedirected() bool {
	return t.refusal == nil && t.status/100 == 3 && t.location != ""
}

// result is nil if the host's client has fetched a file.
func (t *transfer) result(output jobs.Output, err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	said := errorLines(output.Stderr)
	switch {
	case t.refusal != nil || err != nil:
		return cmp.Or(t.refusal, err)
	case output.ExitCode == exitNoClient:
		return schemas.Failf(schemas.CodeUnsupported, "the host has neither curl nor wget; install one of them")
	case output.ExitCode == exitWouldExpose:
		return schemas.Failf(schemas.CodeUnsupported, "the host has only BusyBox's wget, which would show credentials and headers in ps; install curl")
	case output.ExitCode == exitFileSize:
		return schemas.Failf(schemas.CodeTooLarge, "the download is past the limit of 16 GiB, or past the host's own limit on the size of a file")
	case t.status == http.StatusProxyAuthRequired:
		return schemas.Failf(schemas.CodeHost, "the proxy wants other credentials, so the file is unchanged; check proxy")
	case t.status >= http.StatusBadRequest || output.ExitCode == 0 && t.status != http.StatusOK:
		return schemas.Failf(schemas.CodeHost, "the server answered %s, so the file is unchanged; check url",
			strings.TrimSpace(strconv.Itoa(t.status)+" "+http.StatusText(t.status)))
	case output.ExitCode == 0:
		return nil
	}
	for _, cause := range transferCauses {
		if cause.words.MatchString(said) {
			return schemas.Failf(schemas.CodeHost, "cannot download it: %s", cause.message).WithDetail(said)
		}
	}
	if t.status == http.StatusOK {
		return errCutShort.WithDetail(said)
	}
	return schemas.Failf(schemas.CodeHost, "cannot download it; check url, and that the host can reach that server").WithDetail(said)
}

const badRedirect = "the server redirects in a loop, or to something other than HTTP; check url"

var transferCauses = []struct {
	words   *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`No space left|uota exceeded|curl: \(23\)|Cannot write to|short write|write error`), "the disk takes no more; free some space and apply again"},
	{regexp.MustCompile(`(?i)certificate`), "the host does not trust the server's certificate; check url, or add its authority to the host's ca-certificates"},
	{regexp.MustCompile(`(?i)proxy`), "the proxy cannot be used; check its address, and that the host has curl for any other scheme than http"},
	{regexp.MustCompile(`(?i)redirect`), badRedirect},
	{regexp.MustCompile(`timed out|curl: \(28\)`), "the server was silent for a minute; apply again"},
}

var anyURL = regexp.MustCompile(`\S*://\S*`)

// errorLines leaves a client's own words, without headers and URLs. A redirect's may be secret too.
func errorLines(printed []byte) string {
	var complaints []byte
	for line := range bytes.Lines(printed) {
		if line[0] != ' ' {
			complaints = append(complaints, anyURL.ReplaceAll(line, []byte("URL"))...)
		}
	}
	return jobs.Output{Stderr: complaints}.Tail()
}
