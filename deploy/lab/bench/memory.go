package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// peakOfProviders runs work, and returns the most MiB that a provider process below this one held meanwhile.
// The kernel keeps the peak, so polling misses only what a process adds in its last moment.
func peakOfProviders(work func() error) (float64, error) {
	ended := make(chan error)
	go func() { ended <- work() }()
	var peakKiB int
	for {
		for _, engine := range children("self") {
			for _, plugin := range children(engine) {
				peakKiB = max(peakKiB, highWater(plugin))
			}
		}
		select {
		case err := <-ended:
			if err == nil && peakKiB == 0 {
				err = errors.New("saw no provider process in /proc")
			}
			return float64(peakKiB) / 1024, err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// children has nothing for a process that has ended.
func children(pid string) (pids []string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		pids = append(pids, strings.Fields(string(text))...)
	}
	return pids
}

// highWater is zero for a process that has ended.
func highWater(pid string) (kiB int) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(field, &kiB)
	return kiB
}
