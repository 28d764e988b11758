package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// A side is one way to do a case's work.
type side string

const (
	product  side = "provider"
	earlier  side = "earlier"
	shared   side = "shared"
	script   side = "script"
	bareSFTP side = "sftp"
	floor    side = "floor"
	ansible  side = "ansible"
)

var sides = []side{script, bareSFTP, floor, earlier, product, shared, ansible}

func (s side) title() string {
	return map[side]string{
		product: "this provider", earlier: "the other commit", bareSFTP: "bare SFTP", floor: "Terraform's floor", ansible: "Ansible with Mitogen",
		shared: "on a shared queue", script: "a plain script",
	}[s]
}

// A step is what is measured of a side.
type step string

const (
	firstApply step = "first apply"
	noChange   step = "no change"
	changeAll  step = "change"
	destroyAll step = "destroy"
	adopting   step = "adopt"
	comparing  step = "compare"
	diffing    step = "diff"
	running    step = "exec"
	replaying  step = "replay"
	reading    step = "data sources"
	peakMemory step = "peak memory"
	// logins are those of a plan, for each host.
	logins step = "logins"
	// extraTrips is what a plan takes beyond that of one file, in round trips.
	extraTrips step = "beyond one file"
	// The rest are one job each, in round trips.
	readFile    step = "read"
	createFile  step = "create"
	replaceFile step = "replace"
)

var steps = []step{
	firstApply, noChange, changeAll, destroyAll, firstApply.programs(), changeAll.programs(), destroyAll.programs(),
	adopting, comparing, diffing, running, replaying, dryReplay, checking, nextRound, reading, peakMemory, logins, extraTrips, readFile, createFile, replaceFile,
}

const programsSuffix = ", programs"

// programs is the count of those that a step starts on one host.
func (s step) programs() step { return s + programsSuffix }

func (s step) format(value float64) string {
	switch {
	case s == peakMemory:
		return fmt.Sprintf("%.0f MiB", value)
	case strings.HasSuffix(string(s), programsSuffix):
		return fmt.Sprintf("%.0f", value)
	case s == logins:
		return fmt.Sprintf("%.2f a host", value)
	case s == extraTrips || s == readFile || s == createFile || s == replaceFile:
		return fmt.Sprintf("%.2f round trips", value)
	case value < 10:
		return fmt.Sprintf("%.2f s", value)
	}
	return fmt.Sprintf("%.1f s", value)
}

// samples holds the values of each series, in the unit of its step.
type samples map[string][]float64

func series(caseName string, st step, s side) string {
	return fmt.Sprintf("%s/%s/%s", caseName, st, s)
}

// median takes at least one value.
func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func loadSamples(file string) (samples, error) {
	loaded := samples{}
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return loaded, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &loaded)
	}
	if err != nil || loaded == nil {
		return nil, errors.Join(fmt.Errorf("%s is not a file of samples", file), err)
	}
	return loaded, nil
}

func (s samples) save(file string) error {
	if file == "" {
		return nil
	}
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o644)
}
