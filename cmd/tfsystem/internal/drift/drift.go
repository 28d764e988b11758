// Package drift checks hosts against the history, with no Terraform and no change.
//
// A round sends each host one job for many things, which says only which of them are in order. Each of the rest then
// gets a job of its own, which gives the reason and names the thing in the history.
package drift

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/cmd/tfsystem/internal/replay"
	"terraform.local/tfsystem/cmd/tfsystem/internal/workspace"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// refoldInterval is how long the history is followed before it is read afresh, so that what was pruned, erased or restored there counts.
const refoldInterval = time.Hour

// Options are the command's flags.
type Options struct {
	Workspace workspace.Options
	Projects  workspace.Projects
	Login     replay.Login
	// Hosts is a list as it is typed. Kind and Key choose things. What is empty chooses all.
	Hosts, Kind, Key string
	// Timeout bounds each job.
	Timeout time.Duration
}

// Checker checks the same choice of things again and again. It holds no connection between rounds.
type Checker struct {
	Options
	workspace *workspace.Workspace
	fleet     *fleet
	// differed has the things that were last seen to differ.
	differed map[thingID]bool
}

// NewChecker reads the provider block, if the current folder has a module. Without one, all projects are the default.
func (o Options) NewChecker(ctx context.Context, note func(lines ...string)) (*Checker, error) {
	w, err := replay.Load(ctx, o.Workspace, note)
	if err != nil {
		return nil, err
	}
	c := &Checker{Options: o, workspace: w}
	c.Projects.All = o.Projects.All || !c.hasModule() && o.Projects.Names == nil
	return c, nil
}

func (c *Checker) hasModule() bool {
	return len(c.workspace.Root.All) > 0 || c.workspace.Root.HasJSON
}

// A visit is a session, with the hosts that the history has for it now.
type visit struct {
	session *workspace.Session
	log     *history.Log
	hosts   []*host
	// mistake says that the options choose something that the history does not have.
	mistake error
}

// open catches up with the history. Each session is a run of its own. The caller must close the visit.
func (c *Checker) open(ctx context.Context) (_ *visit, err error) {
	v := &visit{}
	if v.session, err = c.workspace.Open(ctx); err != nil {
		return nil, err
	}
	if v.log, err = v.session.OpenHistory(ctx); err != nil {
		v.session.Close()
		return nil, err
	}
	if c.fleet == nil || c.fleet.incomplete || time.Since(c.fleet.began) > refoldInterval {
		c.fleet = newFleet(c.Projects.Choice(v.session), c.Kind, c.Key)
	}
	if err := c.fleet.catchUp(ctx, v.log); err != nil {
		v.close()
		return nil, err
	}
	managed := lists.Filter(c.fleet.names(), func(name string) bool { return len(c.fleet.hostsNamed(name)) > 0 })
	chosen, unmatched := v.session.SelectAmong(c.Hosts, managed)
	for _, name := range chosen {
		v.hosts = append(v.hosts, c.fleet.hostsNamed(name)...)
	}
	switch {
	case !c.fleet.hasChosenRuns:
		v.mistake = errors.New("the history records no change by the chosen projects; tfsystem state lists what it has, and --project or --all-projects chooses others")
	case len(unmatched) > 0:
		v.mistake = fmt.Errorf("the history has nothing to check for %s; tfsystem state lists the hosts", strings.Join(unmatched, ", "))
	case len(v.hosts) == 0 && c.Hosts+c.Kind+c.Key != "":
		v.mistake = errors.New("no managed thing matches; tfsystem state lists the hosts, kinds and keys")
	}
	return v, nil
}

func (v *visit) close() {
	v.log.Close()
	v.session.Close()
}

// isOwn reports whether the inventory speaks of the host. Another project may mean another machine by its name.
func (v *visit) isOwn(h *host) bool {
	project := h.latest.Run.Project
	return v.session.Lists(h.name) && (project == "" || project == v.session.Project())
}

func (v *visit) isGone(h *host) bool {
	members, err := v.session.Members([]string{h.name})
	return err == nil && len(members) == 0 && v.isOwn(h)
}

// Round checks every chosen thing once. It fails only if the history cannot be read: what goes wrong on a host is in the report.
func (c *Checker) Round(ctx context.Context) (*Report, error) {
	v, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	defer v.close()
	return c.check(ctx, v)
}

func (c *Checker) check(ctx context.Context, v *visit) (*Report, error) {
	c.fleet.applies.mark()
	v.hosts = slices.DeleteFunc(v.hosts, v.isGone)
	r, err := c.newRound(v)
	if err != nil {
		return nil, err
	}
	r.run(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// A change is claimed before it is made, so the history has by now whatever the round may have run into.
	if slices.ContainsFunc(r.checks, (*check).isAlarming) {
		if err := c.fleet.catchUp(ctx, v.log); err != nil {
			return nil, err
		}
	}
	return c.conclude(r.checks), nil
}

// conclude takes back the alarms that an apply may have caused. A thing that differed counts as drifted until it is seen not to, or is applied.
func (c *Checker) conclude(checks []*check) *Report {
	report, differed, underWay := &Report{}, map[thingID]bool{}, c.fleet.applies.underWay()
	for _, check := range checks {
		c.fleet.noteContact(check.name, check.latest.Machine, check.contact)
		result := HostReport{Name: check.name, Pool: check.pool(), Contact: c.fleet.contactWith(check.host)}
		if check.failure != nil && !underWay.changes(check.name) {
			result.Failure = check.failure.Message
		}
		for n, thing := range check.things {
			finding, id := check.findings[n], thingID{check.name, thing.job.ID, thing.name}
			if finding.Result == Differs && underWay.concerns(check.name) || finding.Result == Failed && underWay.changes(check.name) {
				finding.Result, finding.Detail = Unchecked, "an apply is under way"
			}
			finding.Host, finding.Thing = check.name, thing.label()
			finding.Drifted = finding.Result == Differs || !finding.same && c.differed[id]
			if finding.Drifted {
				differed[id] = true
			}
			result.Findings = append(result.Findings, finding)
		}
		report.Hosts = append(report.Hosts, result)
	}
	c.differed = differed
	return report
}

// thingID is a thing of a host, until a job sets it anew.
type thingID struct{ host, job, name string }

// isElsewhere reports whether a host is the local one of another machine than this.
func (h *host) isElsewhere() bool {
	if h.name != schemas.LocalHost {
		return false
	}
	here, _ := os.Hostname() // Without it, no run is from here.
	return h.latest.Run.Machine != here
}
