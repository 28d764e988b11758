package kinds

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// DefaultWaitTimeout bounds a Wait that has no timeout.
const DefaultWaitTimeout = 5 * time.Minute

// Wait is a condition on a host. Its submitter observes a WaitProbe until that finds no drift.
// The converge follows, and only notes that the wait is over.
type Wait struct {
	schemas.NoLocks
	Port    *WaitPort      `json:"port,omitempty" attr:"optional,one_of=path|url"`
	Address WaitAddress    `json:"address,omitempty" attr:"optional,requires=port"`
	Path    field.Path     `json:"path,omitempty" attr:"optional"`
	URL     DownloadURL    `json:"url,omitempty" secret:"always" attr:"optional,credentials"`
	Status  *HTTPStatus    `json:"status,omitempty" attr:"optional,requires=url"`
	Match   WaitPattern    `json:"match,omitempty" secret:"always" attr:"optional,conflicts=port"`
	Ensure  schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
}

// WaitProbe is one look at the condition of a Wait. Its drift says what it saw instead.
type WaitProbe struct{ Wait }

// WaitState is empty.
type WaitState struct{}

var _ = catalog.Register[Wait, WaitState](catalog.Resource{
	Doc: "Waits until a TCP port accepts connections, a path exists or a URL answers, as seen from each host. With `ensure = \"absent\"` it waits " +
		"until the port is closed or the path has gone.\n\n" +
		"It waits when the resource is created, when a host joins it, and when the condition or `triggers` change. A plan never waits. " +
		"`timeout` bounds the wait, by default to 5 minutes. The error then says what was last seen, and the next apply waits again. " +
		"Between two looks, which are up to 2 seconds apart, it holds no session and no lock on the host. It does take one of the 10 places of " +
		"Terraform's `-parallelism`, so let it depend on what it waits for.\n\n" +
		"A port is tried with `bash`, `nc` or `curl`; a Linux host with none of them can still tell of its own ports. A URL is fetched as by `system_download`, " +
		"but with no proxy for the host itself. A port gets 5 seconds to answer, and a URL 30.\n\n" +
		"`tfsystem replay` never repeats it. Destroy does nothing. It cannot be imported.",
	RunsOnce: true,
	Attributes: catalog.Docs{
		"port":    "A TCP port. Set one of `port`, `path` and `url`.",
		"address": "The name or IP address that has `port`. Default: `127.0.0.1`.",
		"path":    "An absolute path. Links are followed.",
		"url": "An `https://` or `http://` URL to `GET`. Redirects are followed, and certificates verified. " +
			"Credentials in it stay out of the host's process list, the history and errors, but not out of the state.",
		"status": "The HTTP status that `url` must answer with. That of a redirect counts too. Default: any from 200 to 299.",
		"match": "An RE2 regular expression that must be found in the first MiB of the response, or in the last MiB of the file. " +
			"`^` and `$` match at each line.",
	},
})

var _ interface {
	catalog.Declarer[WaitState]
	catalog.Effector[WaitState]
	schemas.CrossChecker
} = Wait{}

func (Wait) Kind() string { return "wait" }

func (WaitProbe) Kind() string { return "wait_probe" }

// Key has no part of a URL, since any may be secret.
func (w Wait) Key() string {
	if w.Port != nil {
		return net.JoinHostPort(w.PortAddress(), w.Port.String())
	}
	return cmp.Or(string(w.Path), "url")
}

// PortAddress is Address, or its default.
func (w Wait) PortAddress() string { return cmp.Or(string(w.Address), "127.0.0.1") }

func (w Wait) CrossCheck() error {
	switch hasPort, hasPath, hasURL := w.Port != nil, w.Path != "", w.URL != ""; {
	case !hasPort && !hasPath && !hasURL, hasPort && hasPath, hasURL && (hasPort || hasPath):
		return schemas.Invalidf("port", "or path or url must be set, and only one of them")
	case w.Ensure == schemas.Absent && (hasURL || w.Match != ""):
		return schemas.Invalidf("ensure", `can be "absent" only for a port or a path, without match`)
	case w.Match != "" && w.Status != nil && *w.Status >= http.StatusMultipleChoices:
		return schemas.Invalidf("match", "needs a status below 300, since the body of a redirect or an error is not read")
	}
	return nil
}

// Fingerprint is the same for equal conditions.
func (w Wait) Fingerprint() string {
	condition, _ := json.Marshal(w) // Specs always encode.
	return schemas.FingerprintOf(string(condition))
}

func (w Wait) Declare(catalog.Change[WaitState]) []schemas.Declaration {
	return []schemas.Declaration{{Thing: schemas.ThingIn("", "wait", w.Key()), Listed: true}}
}

// Effects is empty, so that no replay waits.
func (Wait) Effects(WaitState, catalog.Digester) []schemas.Effect { return nil }

// WaitPort is a TCP port.
type WaitPort int64

func (p WaitPort) String() string { return strconv.FormatInt(int64(p), 10) }

func (p WaitPort) Check() error {
	if p < 1 || p > 65535 {
		return errors.New("must be from 1 to 65535")
	}
	return nil
}

var dnsName = regexp.MustCompile(`^\w[\w.-]{0,253}$`)

// WaitAddress is a machine's name or IP address.
type WaitAddress string

func (a WaitAddress) Check() error {
	if ip, err := netip.ParseAddr(string(a)); (err != nil || ip.Zone() != "") && !dnsName.MatchString(string(a)) {
		return fmt.Errorf("must be a name or an IP address, without a port or brackets, not %q", a)
	}
	return nil
}

// HTTPStatus is the code of a final response.
type HTTPStatus int64

func (s HTTPStatus) Check() error {
	if s < 200 || s > 599 {
		return errors.New("must be from 200 to 599")
	}
	return nil
}

// WaitPattern is an RE2 expression for a whole text.
type WaitPattern string

func (p WaitPattern) Check() error { return LinePattern(p).Check() }

// Matches takes a pattern that is valid. To $, a line ends alike with CRLF.
func (p WaitPattern) Matches(text string) bool {
	pattern := regexp.MustCompile("(?m)" + string(p))
	return pattern.MatchString(text) || pattern.MatchString(strings.ReplaceAll(text, "\r\n", "\n"))
}
