package file

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const getTimeout = 30 * time.Second

// Response is what a host has got from a server.
type Response struct {
	// Statuses are those of the redirects, and then the final one, if there was one.
	Statuses []int
	// Body is empty unless the request has succeeded.
	Body string
	// Problem says why there is no status. It quotes nothing.
	Problem string
}

// Status is the last one, or 0.
func (r Response) Status() int {
	if len(r.Statuses) == 0 {
		return 0
	}
	return r.Statuses[len(r.Statuses)-1]
}

// getScript has download.sh write to its output, up to a limit. The headers and its exit code go with the errors.
const getScript = `{ (%s) 4>&1 >&2; printf '\nexit %%s\n' $? >&2; } | head -c %d`

// piped runs the command of a download in getScript.
type piped struct {
	jobs.Host
	limit int
	// direct does without the host's proxy.
	direct bool
}

func (p piped) Run(ctx context.Context, command jobs.Command) (jobs.Output, error) {
	if p.direct {
		command.Script = "unset http_proxy https_proxy HTTPS_PROXY all_proxy ALL_PROXY\n" + command.Script
	}
	command.Script, command.Tee = fmt.Sprintf(getScript, command.Script+"\n", p.limit), nil
	return p.Host.Run(ctx, command)
}

// Get has the host ask for a URL by the rules of a download, and keeps no file. It fails only if the host cannot ask.
func Get(ctx context.Context, host jobs.Host, address kinds.DownloadURL, limit int) (response Response, _ error) {
	parsed, err := url.Parse(strings.TrimSpace(string(address)))
	if err != nil {
		return response, address.Check() // The parser's own error quotes it.
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // A name is no loopback address.
	t := &transfer{address: parsed}
	bounded, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	output, err := t.run(bounded, piped{host, limit, ip.IsLoopback() || parsed.Hostname() == "localhost"}, "", nil, "/dev/fd/4")
	if err != nil && (bounded.Err() == nil || ctx.Err() != nil) {
		return response, err
	}
	for line := range bytes.Lines(output.Stderr) {
		text := strings.ToLower(strings.TrimSpace(string(line)))
		if err := t.read(text); schemas.HasCode(err, schemas.CodeUnsupported) {
			return response, err
		}
		if statusLine.MatchString(text) {
			response.Statuses = append(response.Statuses, t.status)
		} else if code, is := strings.CutPrefix(text, "exit "); is {
			output.ExitCode, _ = strconv.Atoi(code) // The last such line is the script's own.
		}
	}
	if output.ExitCode == exitNoClient || output.ExitCode == exitWouldExpose {
		return response, t.result(output, nil)
	}
	response.Body = string(output.Stdout)
	if t.status == 0 {
		response.Problem = whySilent(errorLines(output.Stderr))
	}
	return response, nil
}

// whySilent puts a client's complaint in words that hold no part of the URL.
func whySilent(said string) string {
	switch said = strings.ToLower(said); {
	case strings.Contains(said, "certificate"):
		return "the host does not trust the server's certificate"
	case strings.Contains(said, "resolve"), strings.Contains(said, "bad address"):
		return "the host cannot resolve the server's name"
	case strings.Contains(said, "refused"), strings.Contains(said, "curl: (7)"):
		return "the server accepts no connection"
	}
	return "the server does not answer"
}
