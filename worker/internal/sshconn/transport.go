package sshconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

// transportWithin picks the algorithms that the client configuration permits. As in ssh, the broken ones must be asked for by name.
func transportWithin(limits sshconfig.Limits) (ssh.Config, error) {
	usual, broken := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	config := ssh.Config{
		RekeyThreshold: limits.RekeyBytes,
		KeyExchanges:   limits.KeyExchanges.Of(append(usual.KeyExchanges, "curve25519-sha256@libssh.org"), broken.KeyExchanges...),
		Ciphers:        limits.Ciphers.Of(usual.Ciphers, broken.Ciphers...),
		MACs:           limits.MACs.Of(usual.MACs, broken.MACs...),
	}
	// The library would take an empty list for its default.
	switch {
	case len(config.KeyExchanges) == 0:
		return config, permitsNone("KexAlgorithms", usual.KeyExchanges)
	case len(config.Ciphers) == 0:
		return config, permitsNone("Ciphers", usual.Ciphers)
	case len(config.MACs) == 0:
		return config, permitsNone("MACs", usual.MACs)
	}
	return config, nil
}

func permitsNone(keyword string, supported []string) error {
	return configFailure(fmt.Errorf("%s permits none of %q", keyword, supported))
}

// dialWithin connects by the address family, and from the address or interface, that the client configuration names.
func dialWithin(ctx context.Context, limits sshconfig.Limits, address string) (net.Conn, error) {
	network := cmp.Or(limits.Network, "tcp")
	if limits.BindAddress == "" && limits.BindInterface == "" {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	sources, err := sourceAddresses(ctx, limits)
	if err != nil {
		return nil, schemas.Failf(schemas.CodeInvalid, "SSH client configuration: there is no address to connect from (%v); correct BindAddress or BindInterface", err)
	}
	var failures []error
	for _, source := range sources {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: source}}).DialContext(ctx, network, address)
		if err == nil {
			return conn, nil
		}
		failures = append(failures, err)
	}
	return nil, failures[0]
}

func sourceAddresses(ctx context.Context, limits sshconfig.Limits) (sources []net.IP, err error) {
	if limits.BindAddress != "" {
		return net.DefaultResolver.LookupIP(ctx, "ip", limits.BindAddress)
	}
	device, err := net.InterfaceByName(limits.BindInterface)
	if err != nil {
		return nil, err
	}
	addresses, err := device.Addrs()
	for _, address := range addresses {
		if own, ok := address.(*net.IPNet); ok {
			sources = append(sources, own.IP)
		}
	}
	if err == nil && sources == nil {
		err = errors.New(limits.BindInterface + " has none")
	}
	return sources, err
}
