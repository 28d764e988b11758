package file_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const (
	served      = "served\x00\xff\r\n"
	urlPassword = "hunter2-in-a-url"
	tokenHeader = `"$(x)" \n # ` + urlPassword
)

func packed() []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = io.WriteString(writer, served) // A buffer does not fail.
	_ = writer.Close()
	return buffer.Bytes()
}

// origin is a server with a file, and with every way of failing to send one.
type origin struct {
	plain, tls *httptest.Server
	requests   atomic.Int32
}

func newOrigin(t testing.TB) *origin {
	o, routes := &origin{}, http.NewServeMux()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.requests.Add(1)
		routes.ServeHTTP(w, r)
	})
	o.plain, o.tls = httptest.NewServer(handler), httptest.NewUnstartedServer(handler)
	o.tls.Config.ErrorLog = log.New(io.Discard, "", 0)
	o.tls.StartTLS()
	t.Cleanup(o.plain.Close)
	t.Cleanup(o.tls.Close)

	routes.HandleFunc("/file", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, served) })
	routes.HandleFunc("/packed/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", cmp.Or(r.FormValue("as"), "gzip"))
		w.Header().Set("Content-Type", cmp.Or(r.FormValue("type"), "text/plain"))
		if r.Form.Has("cut") {
			_, _ = w.Write(packed()[:20])
		} else {
			_, _ = w.Write(packed())
		}
	})
	routes.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<20)) })
	routes.HandleFunc("/empty", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("/nothing", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	routes.Handle("/moved", http.RedirectHandler(o.plain.URL+"/file", http.StatusFound))
	routes.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	routes.HandleFunc("/part", func(w http.ResponseWriter, r *http.Request) {
		if length := r.FormValue("of"); length != "" {
			w.Header().Set("Content-Length", length)
		}
		_, _ = io.WriteString(w, served)
		if w.(http.Flusher).Flush(); r.Form.Has("stall") {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	})
	routes.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		if listed, _ := exec.CommandContext(r.Context(), "sh", "-c", "cat /proc/[0-9]*/cmdline; :").Output(); strings.Contains(string(listed), urlPassword) {
			t.Error("the process list has the header")
		}
		switch token := r.Header.Get("X-Token"); {
		case (token == tokenHeader) == (r.URL.Path == "/api/Elsewhere"):
			w.WriteHeader(http.StatusForbidden)
		case r.FormValue("to") != "":
			http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
		default:
			_, _ = io.WriteString(w, served)
		}
	})
	routes.HandleFunc("proxied.example/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+urlPassword)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
		_, _ = io.WriteString(w, served)
	})
	routes.HandleFunc("/private", func(w http.ResponseWriter, r *http.Request) {
		listed, err := exec.CommandContext(r.Context(), "sh", "-c", "cat /proc/[0-9]*/cmdline; :").Output()
		if !strings.Contains(string(listed), "tfsystem-lock") || strings.Contains(string(listed), urlPassword) {
			t.Errorf("the process list (%v) lacks the client, or has the password", err)
		}
		if _, given, _ := r.BasicAuth(); given != urlPassword+"/" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	return o
}

func TestDownloads(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, flavor lab.Flavor) {
		o := newOrigin(r.T)
		r.Prints("mount -t tmpfs -o size=256k none /srv", "")
		checkDownloads(r, o)
		if flavor == lab.BusyBox {
			r.Refuses(kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(o.tls.URL + "/file"), Refetch: true}, "cannot verify certificates")
			r.Refuses(kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(o.plain.URL + "/file?token=" + urlPassword), Refetch: true}, "credentials")
			r.Refuses(kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(o.plain.URL + "/file"), Headers: kinds.Headers{"A": "b"}, Refetch: true}, "headers")
			return
		}
		checkGuardedDownloads(r, o)

		r.Prints("rm /usr/bin/curl /srv/*", "")
		checkDownloads(r, o)
		checkGuardedDownloads(r, o)

		r.Prints("rm /usr/bin/wget", "")
		r.Refuses(kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(o.plain.URL + "/file"), Refetch: true}, "neither curl nor wget")
	})
}

func checkDownloads(r rig.Rig, o *origin) {
	digest := schemas.Digest([]byte(served))
	spec := kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(o.plain.URL + "/moved"), SHA256: kinds.Checksum(strings.ToUpper(digest))}
	spec.Mode, spec.Owner = "0750", "plain"
	r.Changes(spec)
	asked := o.requests.Load()
	spec.Mode = "0640"
	if r.Changes(spec); o.requests.Load() != asked {
		r.T.Error("a file that matches was fetched again")
	}

	spec.SHA256 = kinds.Checksum(schemas.Digest(nil))
	if detail := r.Refuses(spec, "does not have the given sha256"); !strings.Contains(detail, digest) {
		r.T.Errorf("the real digest is not in %q", detail)
	}
	spec.SHA256, spec.Refetch = "", true
	for path, words := range map[string]string{
		"/missing": "404 Not Found", "/nothing": "204 No Content", "/loop": "redirects", "/large": "free some space",
		"/part": "broke off", "/part?of=99": "broke off", fmt.Sprint("/part?stall&of=", int64(schemas.MaxSource+1)): "16 GiB",
	} {
		spec.URL = kinds.DownloadURL(o.plain.URL + path)
		r.Refuses(spec, words)
	}
	spec.URL = kinds.DownloadURL(o.plain.URL + "/part?stall")
	stalled := r.Request(schemas.Converge, spec)
	stalled.Timeout = time.Second
	r.ExpectFailure(r.Do(stalled), schemas.CodeTimeout)
	r.Prints("cd /srv; ls -A; stat -c '%a %U' f; cat f", "f\n640 plain\n"+served)

	r.Changes(kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(o.plain.URL + "/empty"), Refetch: true})
	r.Prints("stat -c '%a %U %s' /srv/f", "640 plain 0\n")
	checkEncodedDownloads(r, o)

	proxied := kinds.Download{Path: "/srv/g", URL: "http://proxied.example/", SHA512: kinds.LongChecksum(fmt.Sprintf("%x", sha512.Sum512(nil)))}
	proxied.Proxy = kinds.ProxyURL(o.plain.URL)
	r.Refuses(proxied, "the proxy wants other credentials")
	proxied.Proxy = kinds.ProxyURL(strings.Replace(o.plain.URL, "//", "//me:"+urlPassword+"@", 1))
	r.Refuses(proxied, "does not have the given sha512")
	proxied.SHA512 = kinds.LongChecksum(fmt.Sprintf("sha512:%X", sha512.Sum512([]byte(served))))
	r.Changes(proxied)
	r.ExpectStatus(r.Converge(proxied), schemas.Unchanged)
	r.Prints("echo edited >/srv/g", "")
	r.Changes(proxied)
	r.Prints("cat /srv/g; rm /srv/g", served)
}

func checkEncodedDownloads(r rig.Rig, o *origin) {
	text, sent := schemas.Digest([]byte(served)), schemas.Digest(packed())
	for _, c := range []struct{ path, pinned, want string }{
		{"notes.txt", "", text},
		{"a.tar.gz", "", sent},
		{"latest?type=application/gzip", "", sent},
		{"notes.txt", sent, sent},
		{"a.tar.gz", text, text},
	} {
		r.Changes(kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(o.plain.URL + "/packed/" + c.path), SHA256: kinds.Checksum(c.pinned), Refetch: true})
		r.Prints("sha256sum </srv/f", c.want+"  -\n")
	}
	r.Refuses(kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(o.plain.URL + "/packed/f?as=br"), Refetch: true}, "Content-Encoding: br")
	r.Refuses(kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(o.plain.URL + "/packed/f?cut"), Refetch: true}, "cannot unpack")
	r.Prints("cd /srv; ls -A; stat -c '%a %U' f; cat f", "f\n640 plain\n"+served)
}

// checkGuardedDownloads is for the clients that can verify a certificate and keep a secret.
func checkGuardedDownloads(r rig.Rig, o *origin) {
	from := func(url string) kinds.Download {
		return kinds.Download{Path: "/srv/f", URL: kinds.DownloadURL(url), Refetch: true}
	}
	private := strings.Replace(o.tls.URL, "//", "//me:"+urlPassword+"%2F@", 1)
	const authorities = "/etc/ssl/certs/ca-certificates.crt"
	r.Prints("cat /usr/share/ca-certificates/mozilla/ISRG* >"+authorities, "")
	if detail := r.Refuses(from(private+"/private?key="+urlPassword), "does not trust"); strings.Contains(detail, urlPassword) {
		r.T.Errorf("the password is in %q", detail)
	}
	r.Must(r.Host.WriteFile(authorities, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: o.tls.Certificate().Raw}), 0o644))
	r.Changes(from(private + "/private"))

	downgraded := from(o.tls.URL + "/moved")
	r.Refuses(downgraded, "without TLS")
	downgraded.SHA256 = kinds.Checksum(schemas.Digest([]byte(served)))
	r.Changes(downgraded)

	// A header follows a redirect on its own server, and no other.
	withToken := func(url string) kinds.Download {
		spec := from(url)
		spec.Headers = kinds.Headers{"X-Token": tokenHeader + "\n", "Accept": "*/*"}
		return spec
	}
	for _, to := range []string{"", "Here", o.tls.URL + "/api/Elsewhere", strings.Replace(o.plain.URL, "127.0.0.1", "localhost", 1) + "/api/Elsewhere"} {
		r.Prints("rm /srv/f", "")
		r.Changes(withToken(o.plain.URL + "/api/?to=" + to))
		r.Prints("cat /srv/f", served)
	}
	r.Refuses(withToken(o.plain.URL+"/loop"), "redirects in a loop")
	r.Refuses(withToken(o.plain.URL+"/api/?to=file:///srv/f"), "something other than HTTP")
	r.Refuses(withToken(o.tls.URL+"/moved"), "without TLS")

	for _, event := range r.Events() {
		encoded, err := json.Marshal(event)
		r.Must(err)
		if strings.Contains(string(encoded), urlPassword) {
			r.T.Errorf("the password is in %s", encoded)
		}
	}
}

// The name leads nowhere but through the proxy, and sudo drops the login's settings.
func TestDownloadUsesTheProxyOfTheHost(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{Flavor: lab.Hardened})
	url := strings.Replace(newOrigin(t).plain.URL, "127.0.0.1", "downloads.example", 1) + "/file"
	r.Changes(kinds.Download{Path: "/srv/file", URL: kinds.DownloadURL(url)})
	r.Prints("cat /srv/file", served)
}
