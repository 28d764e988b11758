package cluster

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// farSocket names the other end of a connection within this machine, as /proc/PID/fd does.
func farSocket(conn net.Conn) string {
	const inodeField = 9
	ends := procAddress(conn.RemoteAddr()) + " " + procAddress(conn.LocalAddr())
	// The list is no snapshot, and can skip a line when sockets come and go.
	for range 3 {
		list, _ := os.ReadFile("/proc/net/tcp")
		for line := range strings.Lines(string(list)) {
			if strings.Contains(line, ends) {
				return "socket:[" + strings.Fields(line)[inodeField] + "]"
			}
		}
	}
	return ""
}

func procAddress(address net.Addr) string {
	tcp := address.(*net.TCPAddr)
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(tcp.IP.To4()), tcp.Port)
}

func hasOpen(pid int, socket string) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		target, err := os.Readlink(descriptor)
		return err == nil && target == socket
	})
}
