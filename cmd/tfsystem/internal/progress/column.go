package progress

import (
	"cmp"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// A column is one resource, or one step of its rollout. Resources that have one host each share a column
// with their like on other hosts, or a for_each over a fleet would be a diagonal.
type column struct {
	number         int32
	thing          summary.Thing
	reads, changes Span
	// converged says that the thing is as a change has named it. A refresh has the description of the last apply.
	converged bool

	// A shared column has the resource of each of its hosts, and lists them too.
	resourceOn  map[string]string
	resourceIDs []string
}

// columns are those of one run, in the order that they first came up.
type columns struct {
	all        []*column
	byIdentity map[summary.Thing]*column
	// byLikeness has the shared ones.
	byLikeness map[summary.Thing][]*column
	// resourceIDs has each that a column or a rollout names. It only grows.
	resourceIDs []string
}

func newColumns() columns {
	return columns{byIdentity: map[summary.Thing]*column{}, byLikeness: map[summary.Thing][]*column{}}
}

// find returns nil for a job that has no column, or none yet.
func (c *columns) find(job *summary.Job) *column {
	if job.IsBookkeeping() {
		return nil
	}
	return c.byIdentity[job.Thing().Identity()]
}

// place is find that adds a column once the job tells which is its own.
func (c *columns) place(job *summary.Job) *column {
	thing, found := job.Thing(), c.find(job)
	// Only a command's events have its title.
	untitled := job.State() == summary.Queued && job.Key == kinds.Untitled
	switch {
	case job.IsBookkeeping():
		return nil
	case found != nil:
		found.rename(job)
		return found
	case job.OneHost:
		if untitled {
			return nil
		}
		found = c.share(thing, job.ServedHost())
	case untitled && job.ResourceID == "":
		return nil
	default:
		found = c.add(thing)
	}
	c.byIdentity[thing.Identity()], c.resourceIDs = found, append(c.resourceIDs, thing.ResourceID)
	return found
}

func (c *columns) add(thing summary.Thing) *column {
	added := &column{number: int32(len(c.all)), thing: thing}
	c.all = append(c.all, added)
	return added
}

// share puts a resource in the first column of its like in which its host has no other.
func (c *columns) share(thing summary.Thing, host string) *column {
	like := thing
	like.ResourceID = ""
	var shared *column
	for _, candidate := range c.byLikeness[like] {
		if _, taken := candidate.resourceOn[host]; !taken {
			shared = candidate
			break
		}
	}
	if shared == nil {
		shared = c.add(thing)
		shared.resourceOn, c.byLikeness[like] = map[string]string{}, append(c.byLikeness[like], shared)
	}
	shared.resourceOn[host], shared.resourceIDs = thing.ResourceID, append(shared.resourceIDs, thing.ResourceID)
	return shared
}

// rename takes from a later job what the first did not know.
func (c *column) rename(job *summary.Job) {
	if len(c.resourceIDs) > 1 {
		return
	}
	if job.Action == schemas.Converge && !c.converged {
		c.thing.Kind, c.thing.Key, c.thing.Description, c.converged = job.Kind, job.Key, job.Description, true
	}
	if c.thing.Key == kinds.Untitled {
		c.thing.Key = job.Key
	}
}

// byID returns the column of the thing with that ID, or nil.
func (c *columns) byID(id string) *column {
	for identity, found := range c.byIdentity {
		if idOf(identity) == id {
			return found
		}
	}
	return nil
}

// thingOn is that of one host's cell.
func (c *column) thingOn(host string) summary.Thing {
	thing := c.thing
	thing.ResourceID = cmp.Or(c.resourceOn[host], thing.ResourceID)
	return thing
}

func (c *column) name(names *names) Thing { return names.ofAll(c.thing, c.resourceIDs) }

func (c *column) span(action schemas.Action) *Span {
	if action == schemas.Converge {
		return &c.changes
	}
	return &c.reads
}
