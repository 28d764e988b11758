package broker

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// ProcessStart identifies the moment at which a process started, or is empty.
func ProcessStart(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Proc.P_starttime.Nano())
}
