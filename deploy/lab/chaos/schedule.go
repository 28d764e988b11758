package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A form is the size of a run.
type form struct {
	hosts            []sessionLimit
	workers, modules int
	workload
	// plainModules have plainWork, on hosts of their own. It is cheap, and so brings most of the jobs.
	plainHosts, plainModules int
	plainWork                workload
	// room is the size of the last node's disk, besides roomForJob for each job that is asked for.
	room int64
	// jobs is the least that the run must come to. Until then, deal is asked for more acts.
	jobs int
	deal func(dice) []act
}

const roomForJob = 4 << 10

var (
	shortForm = form{
		hosts:   []sessionLimit{{1, true}, {2, false}, {10, true}},
		workers: 3, modules: 2, workload: workload{files: 4, lines: 3, commands: 3, parts: allParts},
		room: 128 << 20, jobs: 200, deal: dealShort,
	}
	fullForm = form{
		hosts:   []sessionLimit{{1, true}, {2, true}, {2, false}, {10, true}, {10, true}, {10, false}},
		workers: 4, modules: 3, workload: workload{files: 14, lines: 6, commands: 6, parts: allParts},
		plainHosts: 40, plainModules: 2, plainWork: workload{files: 10, lines: 20},
		room: 1 << 30, jobs: 10_001, deal: dealFull,
	}
)

// An act is faults that overlap. Between acts the cluster recovers.
type act struct {
	// lull is the number of changes on the hosts to wait for first, so that the faults fall among jobs.
	lull int
	// With an aim, the first strike is at the worker that is in the middle of
	// that job, and lasts until other workers have finished the job.
	strikes []strike
	aim     aim
}

type strike struct {
	*fault
	after, lasts time.Duration
	// victim counts round the workers, nodes or hosts.
	victim int
}

// An aim is the work of a module that waits at a gate.
type aim struct {
	name string
	workload
}

var (
	unaimed   = aim{}
	atCommand = aim{"a command", workload{commands: 1}}
	atWrite   = aim{"a write", workload{files: 1}}
	atBatch   = aim{"a batch of lines", workload{lines: 10}}
	atInstall = aim{"a package's script", workload{parts: parts{pkg: true}}}
	atRestart = aim{"a service's start", workload{parts: parts{service: true}}}
)

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) seconds(least, most float64) time.Duration {
	return time.Duration((least + d.Float64()*(most-least)) * float64(time.Second)).Round(100 * time.Millisecond)
}

// act begins with a fault that may or may not outlast the worker's hold on its hosts.
func (d dice) act(first *fault, at aim) act {
	return act{lull: 10 + d.IntN(30), aim: at, strikes: []strike{{first, 0, d.seconds(3, 10), d.IntN(60)}}}
}

func (a *act) add(f *fault, after, lasts time.Duration, victim int) {
	a.strikes = append(a.strikes, strike{f, after, lasts, victim})
}

// dealShort puts its other faults in the time that a paused worker's lock takes to expire.
func dealShort(d dice) []act {
	pause := d.act(pauseWorker, atWrite)
	pause.add(restartSSHD, d.seconds(0, 1), d.seconds(0, 1), pause.strikes[0].victim+1)
	pause.add(cutFromBroker, d.seconds(0, 1), d.seconds(0.5, 1), d.IntN(60))
	pause.add(killNode, d.seconds(8, 9), d.seconds(1, 3), d.IntN(60))
	full := d.act(fillLeadersDisk, unaimed)
	full.strikes[0].lasts = 0
	return []act{pause, full, d.act(killWorker, atCommand)}
}

// dealFull has every fault at least once.
func dealFull(d dice) []act {
	acts := []act{
		d.act(killWorker, unaimed), d.act(pauseWorker, unaimed), d.act(drainWorker, unaimed), d.act(cutFromBroker, unaimed),
		d.act(cutFromHosts, unaimed), d.act(holeToHosts, unaimed), d.act(pauseWorker, atCommand), d.act(holeToBroker, atCommand),
		d.act(killWorker, unaimed), d.act(cutFromHosts, unaimed),
	}
	brokerFaults := shuffled(d, killNode, killNode, killNode, killNodes, pauseNode, cutFromPeers, holeToPeers, holeForEngines, fillDisk, fillLeadersDisk)
	for i, f := range brokerFaults {
		acts[i].add(f, d.seconds(0, 2), d.seconds(3, 9), d.IntN(60))
	}
	acts = append(acts, d.act(pauseWorker, atWrite), d.act(isolateWorker, atWrite), d.act(pauseWorker, atInstall), d.act(pauseWorker, atRestart))
	for i := range acts {
		if i%2 == 0 {
			// Never on the host that is aimed at, where the job would not be left to its worker.
			acts[i].add(restartSSHD, d.seconds(0, 0.3), d.seconds(0, 2), acts[i].strikes[0].victim+1+d.IntN(5))
		}
	}
	// These kills come alone, to be timed.
	for _, at := range []aim{atCommand, atWrite, atBatch, atInstall, atRestart, unaimed} {
		acts = append(acts, d.act(killWorker, at))
	}
	return shuffled(d, acts...)
}

func shuffled[T any](d dice, items ...T) []T {
	items = slices.Clone(items)
	d.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
