package wait

import (
	"context"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

//go:embed port.sh
var portScript string

// exitNoClient is that of port.sh on a host with nothing to connect with.
const exitNoClient = 100

var unknownName = regexp.MustCompile(`(?i)name resolution|not known|bad address|resolve|unknown host|no address associated|lookup failed`)

func lookAtPort(ctx context.Context, host jobs.Host, spec kinds.Wait) (unready schemas.Drift, _ error) {
	output, err := host.Query(ctx, jobs.Script("address=%s port=%s\n", spec.PortAddress(), spec.Port.String())+portScript)
	open := output.ExitCode == 0
	if err == nil && output.ExitCode == exitNoClient {
		open, err = isListening(string(output.Stdout), spec)
	}
	switch {
	case err != nil || open && spec.Ensure != schemas.Absent:
		return "", err
	case open:
		return "it still accepts connections", nil
	case unknownName.Match(output.Stderr): // A misspelt name is no closed port.
		return "the host cannot resolve the name", nil
	case spec.Ensure == schemas.Absent:
		return "", nil
	case strings.Contains(string(output.Stderr), "refused"):
		return "connection refused", nil
	}
	return "it accepts no connection", nil
}

// isListening goes by Linux's tables of sockets, which can tell only of the host's own ports.
func isListening(tables string, spec kinds.Wait) (bool, error) {
	address, _ := netip.ParseAddr(strings.Replace(spec.PortAddress(), "localhost", "127.0.0.1", 1)) // A name is no loopback address.
	if tables == "" || !address.IsLoopback() {
		return false, schemas.Failf(schemas.CodeUnsupported, "the host has no program to try a port with; install nc, bash or curl")
	}
	for _, listener := range parseListeners(tables) {
		// One on all IPv6 addresses takes IPv4 too, as a rule.
		at := listener.Addr()
		if listener.Port() == uint16(*spec.Port) && (at == address || at.IsUnspecified() && (at.Is6() || address.Is4())) {
			return true, nil
		}
	}
	return false, nil
}

var listenerLine = regexp.MustCompile(`(?m)^ *\d+: ([0-9A-F]{8}|[0-9A-F]{32}):([0-9A-F]{4}) \S+ 0A `)

// parseListeners reads /proc/net/tcp and tcp6 of a little-endian machine, which have each four bytes of an address backwards.
func parseListeners(tables string) (listeners []netip.AddrPort) {
	for _, match := range listenerLine.FindAllStringSubmatch(tables, -1) {
		address, _ := hex.DecodeString(match[1]) // The pattern has checked both.
		port, _ := hex.DecodeString(match[2])
		for word := range slices.Chunk(address, 4) {
			slices.Reverse(word)
		}
		ip, _ := netip.AddrFromSlice(address)
		listeners = append(listeners, netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(port)))
	}
	return listeners
}
