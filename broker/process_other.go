//go:build !darwin

package broker

import (
	"bytes"
	"fmt"
	"os"
)

// ProcessStart identifies the moment at which a process started, or is empty. For process 1, it is how a host names its boot.
func ProcessStart(pid int) string {
	const startTimeField = 19 // Counted from after the name, which may hold spaces.
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startTimeField {
		return ""
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(boot)) + "/" + string(fields[startTimeField])
}
