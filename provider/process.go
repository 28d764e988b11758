package provider

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"time"
)

// TuneProcess changes the process-wide defaults that slow a provider, unless the environment sets them.
func TuneProcess() {
	if !environmentHas("TF_LOG") {
		// Otherwise the framework writes a trace of each attribute, which Terraform parses and throws away.
		for _, name := range []string{"TF_LOG_SDK", "TF_LOG_SDK_FRAMEWORK"} {
			_ = os.Setenv(name, "off") // The name is valid.
		}
	}
	if !environmentHas("GOGC=") && !environmentHas("GOMEMLIMIT=") {
		// By default the collector runs all the time on the few megabytes of a small plan,
		// and lets the gigabyte of a large fleet double.
		ballast = make([]byte, ballastSize)
		debug.SetGCPercent(50)
		go limitMemory()
	}
}

const (
	ballastSize = 192 << 20
	// A heap past largeHeap may use memoryGoal, and no more unless that leaves the collector too little room.
	largeHeap, memoryGoal = 512 << 20, 1450 << 20
)

func limitMemory() {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(time.Second) {
		metrics.Read(sample)
		if live := int64(sample[0].Value.Uint64()); live > largeHeap {
			debug.SetGCPercent(100)
			debug.SetMemoryLimit(max(memoryGoal+ballastSize, 2*live-largeHeap))
		}
	}
}

// ballast counts as live heap but takes no memory, since nothing touches its pages.
var ballast []byte //nolint:unused // Only the collector reads it.

func environmentHas(prefix string) bool {
	return slices.ContainsFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, prefix) })
}
