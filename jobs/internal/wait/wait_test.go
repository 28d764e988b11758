package wait_test

import (
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

const password = "hunter2-in-a-url"

func serve(w http.ResponseWriter, r *http.Request) {
	switch _, given, _ := r.BasicAuth(); {
	case r.URL.Path == "/starting":
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/moved":
		http.Redirect(w, r, "/", http.StatusFound)
	case r.URL.Path == "/private" && given != password:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/endless":
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat("up\n", 1000))
		}
	default:
		_, _ = io.WriteString(w, "HTTP/1.1 500 in the body\r\nup\r\n")
	}
}

// sees expects one look to find the condition met, or else the given words.
func sees(r rig.Rig, spec kinds.Wait, words string) {
	r.T.Helper()
	result := r.Observe(kinds.WaitProbe{Wait: spec})
	got := schemas.JoinDrift(result.Drift, ", ")
	if result.Failure != nil {
		got = "error: " + result.Failure.Message
	}
	if !strings.Contains(got, words) || words == "" && got != "" {
		r.T.Errorf("%s %s: got %q, want %q", spec.Key(), spec.URL, got, words)
	}
}

func portOf(server *httptest.Server) *kinds.WaitPort {
	return new(kinds.WaitPort(server.Listener.Addr().(*net.TCPAddr).Port))
}

// closedAddress is a loopback address at which the test's servers do not listen.
const closedAddress = "127.0.0.2"

func TestPorts(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, flavor lab.Flavor) {
		server := httptest.NewServer(http.HandlerFunc(serve))
		defer server.Close()
		port := portOf(server)
		try := func() {
			r.T.Helper()
			sees(r, kinds.Wait{Port: port}, "")
			sees(r, kinds.Wait{Port: port, Ensure: schemas.Absent}, "still accepts")
			sees(r, kinds.Wait{Port: port, Address: closedAddress}, "connection")
			sees(r, kinds.Wait{Port: port, Address: closedAddress, Ensure: schemas.Absent}, "")
		}
		try()
		if flavor == lab.Debian {
			sees(r, kinds.Wait{Port: port, Address: "nowhere.invalid", Ensure: schemas.Absent}, "cannot resolve")
			r = r.As("root")
			r.Prints("usermod -s /bin/sh root; rm /usr/bin/bash", "")
			try()
			r.Prints("rm /usr/bin/curl", "")
			try()
			sees(r, kinds.Wait{Port: port, Address: "nowhere.invalid"}, "error: the host has no program")
		}
	})
}

func TestPathsAndURLs(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, flavor lab.Flavor) {
		r.Prints(`cd /srv; printf 'starting\r\nready\r\n' >"a log"; mkfifo pipe; ln -s nothing link; mkdir -m 700 closed
echo http_proxy=http://proxy.invalid >/etc/environment`, "")
		sees(r, kinds.Wait{Path: "/srv/a log", Match: "^ready$"}, "")
		sees(r, kinds.Wait{Path: "/srv/a log", Match: "done"}, "match is not found")
		sees(r, kinds.Wait{Path: "/srv/pipe", Match: "done"}, "not a file")
		sees(r, kinds.Wait{Path: "/srv/pipe", Ensure: schemas.Absent}, "still exists")
		sees(r, kinds.Wait{Path: "/srv/link"}, "does not exist")
		sees(r.As("plain"), kinds.Wait{Path: "/srv/closed/lock", Ensure: schemas.Absent}, "permission denied")

		server, untrusted := httptest.NewServer(http.HandlerFunc(serve)), httptest.NewUnstartedServer(http.HandlerFunc(serve))
		defer server.Close()
		untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
		untrusted.StartTLS()
		defer untrusted.Close()
		at, status := kinds.DownloadURL(server.URL), func(code kinds.HTTPStatus) *kinds.HTTPStatus { return &code }
		private := kinds.DownloadURL(strings.Replace(server.URL, "//", "//ci:"+password+"@", 1)) + "/private"
		try := func() {
			r.T.Helper()
			sees(r, kinds.Wait{URL: at + "/moved", Match: "^up$"}, "")
			sees(r, kinds.Wait{URL: at + "/moved", Status: status(302)}, "")
			sees(r, kinds.Wait{URL: at + "/endless", Match: "down"}, "200 OK, but match is not found")
			sees(r, kinds.Wait{URL: at + "/starting"}, "answers 503 Service Unavailable")
			sees(r, kinds.Wait{URL: at + "/private", Status: status(401)}, "")
			sees(r, kinds.Wait{URL: kinds.DownloadURL("http://" + closedAddress + ":" + portOf(server).String())}, "the server")
			if flavor == lab.BusyBox {
				sees(r, kinds.Wait{URL: private}, "error: the host has only BusyBox's wget")
			} else {
				sees(r, kinds.Wait{URL: private}, "")
				sees(r, kinds.Wait{URL: kinds.DownloadURL(untrusted.URL)}, "certificate")
			}
		}
		try()
		if flavor == lab.Debian {
			r.Prints("rm /usr/bin/curl", "")
			try()
			r.Prints("rm /usr/bin/wget", "")
			sees(r, kinds.Wait{URL: at}, "error: the host has neither curl nor wget")
		}
		if history, _ := json.Marshal(r.Events()); strings.Contains(string(history), password) {
			r.T.Error("the history has the password")
		}
	})
}

func TestBadConditions(t *testing.T) {
	port := new(kinds.WaitPort(80))
	for words, spec := range map[string]kinds.Wait{
		"must be set":       {},
		"only one of them":  {Port: port, Path: "/run/x"},
		"from 1 to 65535":   {Port: new(kinds.WaitPort(0))},
		"a name or an IP":   {Port: port, Address: "-e/bin/sh"},
		"not an RE2":        {Path: "/run/x", Match: "("},
		"status below 300":  {URL: "http://a/", Status: new(kinds.HTTPStatus(404)), Match: "x"},
		"a port or a path,": {URL: "http://a/", Ensure: schemas.Absent},
	} {
		if err := field.Validate(spec); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
