package drift

import (
	"time"

	"terraform.local/tfsystem/schemas"
)

// maxChange is how long a job that has not ended counts as under way. One that hangs must not hide drift for good.
const maxChange = time.Hour

// applies follows the runs that change hosts. Between two of its jobs, an apply may leave a host in a state that no job asks for,
// such as a service that a rollout has stopped.
type applies struct {
	// running has the claims of the jobs that have not ended, by job.
	running map[string]change
	// lastRun has, by host, the run that last began to change it.
	lastRun map[string]string
	// sinceMark has what has happened since mark.
	sinceMark activity
}

type change struct {
	host, run string
	claimed   time.Time
}

// activity is the hosts that are being changed, and the runs that are at work on any.
type activity struct {
	hosts, runs map[string]bool
	lastRun     map[string]string
}

func newApplies() applies {
	a := applies{running: map[string]change{}, lastRun: map[string]string{}}
	a.mark()
	return a
}

// mark begins a round. What runs now counts for all of it.
func (a *applies) mark() {
	a.sinceMark = activity{hosts: map[string]bool{}, runs: map[string]bool{}, lastRun: a.lastRun}
	for _, c := range a.running {
		if time.Since(c.claimed) < maxChange {
			a.sinceMark.hosts[c.host], a.sinceMark.runs[c.run] = true, true
		}
	}
}

func (a *applies) add(event *schemas.Event) {
	// An adoption changes nothing, and what tfsystem exec changes is drift like any other.
	if event.Action != schemas.Converge || event.Run.Operation == "exec" {
		return
	}
	a.sinceMark.runs[event.Run.ID] = true
	if event.Claim == nil {
		delete(a.running, event.Job)
		return
	}
	a.running[event.Job] = change{event.Host, event.Run.ID, event.Time}
	a.lastRun[event.Host], a.sinceMark.hosts[event.Host] = event.Run.ID, true
}

func (a *applies) underWay() activity { return a.sinceMark }

// changes reports whether a job has been changing the host.
func (a activity) changes(host string) bool { return a.hosts[host] }

// concerns reports whether a run that has changed the host is still at work, there or elsewhere.
func (a activity) concerns(host string) bool {
	run, changed := a.lastRun[host]
	return a.hosts[host] || changed && a.runs[run]
}
