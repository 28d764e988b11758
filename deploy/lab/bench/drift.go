package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/swarm"
)

const (
	checking step = "drift"
	// nextRound is one of tfsystem drift --every, which has read the history before.
	nextRound step = "later round"
	dryReplay step = "replay of one host, dry"
)

var driftCases = []benchCase{
	{"drift", "tfsystem drift on 10 hosts × 20 files", driftCheck{hosts: 10}.measure, nil},
	{"1k-drift", "The same on 1,000 simulated hosts", driftCheck{hosts: 1000, simulated: true}.measure, nil},
	{
		"10k-drift", "The same on 10,000 simulated hosts", driftCheck{hosts: 10_000, simulated: true}.measure,
		[]target{scalesFrom("1k-drift", nextRound, 11)},
	},
}

// driftCheck is tfsystem drift beside a plan, embedded and on a shared queue.
type driftCheck struct {
	hosts     int
	simulated bool
}

var driftFiles = files{each: 20}

func (d driftCheck) measure(ctx context.Context, r *rig) error {
	program, err := r.buildTool(ctx, product)
	if err != nil {
		return err
	}
	return r.rounds([]side{product, shared}, func(s side) error {
		return d.withHosts(ctx, r, func(hosts roster) error {
			use := func(m *module) error { return d.timeEach(ctx, r, s, m, program, hosts.endpoints[0]) }
			if s == shared {
				return r.withCluster(ctx, product, pool{workers: 2}, hosts, driftFiles.config(), use)
			}
			m, err := r.newModule(s, hosts, driftFiles.config(), "")
			if err != nil {
				return err
			}
			return use(m)
		})
	})
}

func (d driftCheck) withHosts(ctx context.Context, r *rig, use func(roster) error) error {
	if !d.simulated {
		return withFleet(ctx, d.hosts, lab.Options{}, func(hosts fleet) error { return use(hosts.roster()) })
	}
	keyFile, login, err := r.newKey()
	if err != nil {
		return err
	}
	hosts, err := swarm.Start(d.hosts, login)
	if err != nil {
		return err
	}
	defer hosts.Close()
	return use(rosterOf(hosts, keyFile))
}

func (d driftCheck) timeEach(ctx context.Context, r *rig, s side, m *module, program, oneHost string) error {
	if err := m.change(ctx); err != nil {
		return err
	}
	// tool fails unless the command finds so many things to be the same.
	tool := func(same int, args ...string) func(context.Context) error {
		return func(ctx context.Context) error {
			printed, err := m.command(ctx, append([]string{program}, args...)...).CombinedOutput()
			if err != nil || !strings.Contains(string(printed), fmt.Sprint("same: ", same)) {
				return errors.Join(err, fmt.Errorf("%s printed\n%.2000s", args[0], printed))
			}
			return nil
		}
	}
	// The first reader of an embedded history archives what the apply has left, which is the apply's cost.
	if s != shared {
		if err := succeeds(m.command(ctx, program, "state", "--host", oneHost)); err != nil {
			return err
		}
	}
	if !d.simulated { // A replay needs a shell.
		if err := r.timed(ctx, dryReplay, s, tool(driftFiles.each, "replay", "--host", oneHost)); err != nil {
			return err
		}
	}
	if err := r.timed(ctx, checking, s, tool(d.hosts*driftFiles.each, "drift")); err != nil {
		return err
	}
	if err := r.timed(ctx, noChange, s, m.findNoChange); err != nil {
		return err
	}
	took, err := d.secondRound(ctx, m, program)
	r.record(nextRound, s, took.Seconds())
	return err
}

// secondRound reads from the daemon's log how long that took.
func (d driftCheck) secondRound(ctx context.Context, m *module, program string) (time.Duration, error) {
	daemon := m.command(ctx, program, "drift", "--every", "1s", "--log-format", "json")
	log, err := daemon.StderrPipe()
	if err == nil {
		err = daemon.Start()
	}
	if err != nil {
		return 0, err
	}
	defer func() {
		_ = daemon.Process.Signal(os.Interrupt) // It may have ended.
		_ = daemon.Wait()
	}()
	for lines, rounds := json.NewDecoder(log), 0; ; {
		var line struct {
			Level, Msg, Took string
			Same             int
		}
		if err := lines.Decode(&line); err != nil {
			return 0, err
		}
		switch ended := line.Msg == "round ended"; {
		case line.Level != "INFO" || ended && line.Same != d.hosts*driftFiles.each:
			return 0, fmt.Errorf("tfsystem drift logged %+v", line)
		case ended && rounds == 1:
			return time.ParseDuration(line.Took)
		case ended:
			rounds++
		}
	}
}
