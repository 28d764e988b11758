package lab

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"time"
)

// proxyPort is the one in flavors/hardened.sh.
const proxyPort = "20128"

// startProxy serves a Hardened host. It takes every name for 127.0.0.1, so a URL with a name works just if it goes through the proxy.
func startProxy(address string) (io.Closer, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, proxyPort))
	if err != nil {
		return nil, err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: &httputil.ReverseProxy{
		Rewrite:   func(*httputil.ProxyRequest) {},
		Transport: &http.Transport{DialContext: dialLoopback, DisableCompression: true},
	}}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	return server, nil
}

func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if !net.ParseIP(name).IsLoopback() {
		name = "127.0.0.1"
	}
	return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(name, port))
}
