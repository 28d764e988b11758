// Package web serves the read-only page of tfsystem ui.
package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/address"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
)

// policy lets the page run only its own files, and never turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed page
var files embed.FS

// Site is a port on loopback, and the token that opens it.
type Site struct {
	listener net.Listener
	token    string
}

// Run prints the page's address, and serves it until ctx ends.
func Run(ctx context.Context, from queue.Queue, listen string, out *output.Console) error {
	// Wrong keys are reported before there is an address to open.
	switch log, err := from.OpenHistory(ctx); {
	case errors.Is(err, history.ErrNoHistory):
		out.Note(fmt.Sprintf("There is no history in %s yet; the page will show the first run.", from))
	case err != nil:
		return err
	default:
		log.Close()
	}
	site, err := Listen(listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	fmt.Fprintln(out, site.URL())
	return site.Serve(ctx, from)
}

// Listen refuses an address that other machines could reach. The caller must Serve.
func Listen(endpoint string) (*Site, error) {
	endpoint, err := onLoopback(endpoint)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", endpoint)
	if err != nil {
		return nil, err
	}
	return &Site{listener: listener, token: strings.ToLower(rand.Text())}, nil
}

// onLoopback does not leave it to a resolver what localhost means.
func onLoopback(endpoint string) (string, error) {
	host, port, err := net.SplitHostPort(endpoint)
	switch {
	case err != nil:
		return "", fmt.Errorf("%q is not ADDRESS:PORT, such as 127.0.0.1:8080", endpoint)
	case !isLoopback(host):
		return "", fmt.Errorf("%q is not a loopback address; to see the page from another machine, forward its port with ssh -L", endpoint)
	case host == "localhost":
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), nil
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

// URL has the token in its path, since a browser would send a cookie to every port of this machine.
func (s *Site) URL() string { return fmt.Sprintf("http://%s/%s/", s.listener.Addr(), s.token) }

// Serve shows the history of a queue until ctx ends, which is no error.
func (s *Site) Serve(ctx context.Context, from queue.Queue) error {
	page, err := fs.Sub(files, "page")
	if err != nil {
		return err
	}
	monitor := progress.NewMonitor(address.Open(ctx), time.Time{})
	routes := api{monitor}.routes()
	routes.Handle("GET /", http.FileServerFS(page))
	server := &http.Server{Handler: s.guard(routes), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}

	serving, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = server.Close() })
	serving.Go(func() error { return monitor.Run(ctx, from.OpenHistory) })
	serving.Go(func() error { return server.Serve(s.listener) })
	if err := serving.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Site) guard(next http.Handler) http.Handler {
	next = http.StripPrefix("/"+s.token, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")

		token, _, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		// Any other name may be DNS rebinding. Any port is allowed, for the sake of tunnels.
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "This page is served only under a loopback address.", http.StatusMisdirectedRequest)
		case subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1:
			http.Error(w, "The token is missing or wrong. Open the address that tfsystem ui printed.", http.StatusForbidden)
		case !slash:
			http.Redirect(w, r, "/"+s.token+"/", http.StatusFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
