package lab

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Process is a live process, as the real machine sees it.
type Process struct {
	PID int
	// Name is the program's name, cut to 15 bytes.
	Name string

	parent int
	// innerPID is what the process takes its own id to be.
	innerPID int
}

// Descendants lists the processes below pid, parents first.
func Descendants(pid int) []Process {
	children := map[int][]Process{}
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		if p, alive := readProcess(file); alive {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[pid]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found
}

func readProcess(statusFile string) (p Process, alive bool) {
	status, _ := os.ReadFile(statusFile) // unreadable once the process is gone
	for line := range strings.Lines(string(status)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":\t")
		switch key {
		case "Name":
			p.Name = value
		case "State":
			alive = !strings.HasPrefix(value, "Z")
		case "Pid":
			p.PID, _ = strconv.Atoi(value)
		case "PPid":
			p.parent, _ = strconv.Atoi(value)
		case "NSpid":
			p.innerPID, _ = strconv.Atoi(value[strings.LastIndex(value, "\t")+1:])
		}
	}
	return p, alive
}

func (p Process) alive() bool {
	_, alive := readProcess("/proc/" + strconv.Itoa(p.PID) + "/status")
	return alive
}

func (p Process) kill() {
	_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have just ended
}
