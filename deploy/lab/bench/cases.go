package main

import (
	"context"
	"slices"
	"time"
)

// A benchCase is some work and the targets for it. To add one, list it in cases, with a measure
// that calls rig.timed for each step and side and checks what that did. A new side goes in samples.go.
type benchCase struct {
	name, title string
	measure     func(context.Context, *rig) error
	targets     []target
}

var cases = slices.Concat(kindCases, templateCases, nodeCases, editCases, softwareCases, gitCases, kernelCases(), driftCases, []benchCase{
	{
		"50-hosts", "50 hosts × 20 files, with hosts",
		files{hosts: 50, each: 20, sides: []side{bareSFTP, earlier, product, floor, ansible}}.measure,
		[]target{nearSFTP(firstApply, 1.5), beatsAnsible(firstApply, 10), nearSFTP(noChange, 1.35), beatsAnsible(noChange, 15)},
	},
	{
		"replace", "50 hosts × 20 files that exist with other content",
		files{hosts: 50, each: 20, existing: true, sides: []side{bareSFTP, earlier, product, ansible}}.measure,
		[]target{nearSFTP(firstApply, 3)},
	},
	{
		"for-each", "50 hosts × 20 files, as 1,000 instances",
		files{hosts: 50, each: 20, forEach: true, sides: []side{bareSFTP, earlier, product, floor}}.measure,
		[]target{nearFloorAndSFTP(firstApply, 1.25), nearFloorAndSFTP(noChange, 1.25)},
	},
	{
		"250-hosts", "250 hosts × 20 files",
		files{hosts: 250, each: 20, sides: []side{bareSFTP, product}}.measure,
		[]target{scalesFrom("50-hosts", firstApply, 6), scalesFrom("50-hosts", noChange, 6)},
	},
	{"1k-simulated", "1,000 simulated hosts × 20 files", simulated{hosts: 1000, each: 20}.measure, nil},
	{
		"10k-simulated", "10,000 simulated hosts × 20 files",
		simulated{hosts: 10_000, each: 20}.measure,
		[]target{scalesFrom("1k-simulated", firstApply, 11), scalesFrom("1k-simulated", noChange, 11), under(peakMemory, 1536)},
	},
	{
		"10k-templates", "10,000 simulated hosts × 20 files, with a text for each host",
		simulated{hosts: 10_000, each: 20, rendered: true}.measure,
		[]target{scalesFrom("10k-simulated", firstApply, 1.5), scalesFrom("10k-simulated", noChange, 1.5)},
	},
	{
		"10k-layers", "10,000 simulated hosts × 60 files in 6 dependent layers",
		simulated{hosts: 10_000, each: 60, layers: 6}.measure,
		[]target{under(logins, 1.01), scalesFrom("10k-simulated", firstApply, 3*1.5)},
	},
	{"web-server", "A web server on 10 hosts", webServer{hosts: 10}.measure, []target{beatsAnsible(noChange, 10)}},
	{
		"one-file", "One file on one host",
		files{hosts: 1, each: 1, forEach: true, sides: []side{bareSFTP, product, floor}}.measure,
		[]target{planOverFloor(0.25)},
	},
	{
		"long-history", "One file on one host, after a million events",
		files{hosts: 1, each: 1, forEach: true, events: 1_000_000, sides: []side{product, floor}}.measure,
		[]target{planOverFloor(0.25)},
	},
	{
		"slow-link", "A small file over a 50 ms link, connected",
		slowLink{roundTrip: 50 * time.Millisecond}.measure,
		[]target{inRoundTrips(readFile, 2), inRoundTrips(createFile, 4), inRoundTrips(replaceFile, 4)},
	},
	{
		"inline", "15 MiB of inline content on 20 hosts", inline{hosts: 20, size: 15 << 20}.measure, []target{under(peakMemory, 300)},
	},
	{
		"exec", "One command on 50 hosts", oneCommand{hosts: 50}.measure,
		[]target{atMost(running, 1, "parallel ssh", func(y *yardsticks) float64 { return y.of(script) })},
	},
	{"20-tools", "adopt, compare, diff, replay and data sources, for 20 files of one host", tools{files: 20}.measure, nil},
	{"500-tools", "The same for 500 files", tools{files: 500}.measure, nil},
	{
		"chain", "A plan of 50 files, each depending on the last, over a 50 ms link",
		chain{files: 50, roundTrip: 50 * time.Millisecond}.measure,
		[]target{inRoundTrips(extraTrips, 20)},
	},
	{
		"warm-cluster", "50 hosts × 20 files, through three nodes and two warm workers",
		warmCluster{files{hosts: 50, each: 20}, 2}.measure,
		[]target{nearSFTP(noChange, 1)},
	},
	{
		"1-worker", "256 commands that wait a second, on one worker with room for 2",
		waitingJobs{names: 256, workers: 1, capacity: 2, wait: time.Second}.measure,
		nil,
	},
	{
		"4-workers", "The same on four such workers",
		waitingJobs{names: 256, workers: 4, capacity: 2, wait: time.Second}.measure,
		[]target{outworks("1-worker", 3.8)},
	},
})
