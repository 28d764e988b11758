package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
)

// tree is a host's things by name, as jobs are applied in order.
type tree struct {
	root node
	// latest has the last job that succeeded, for each author and each way to the machine.
	latest map[route]*Job
	// touched has the things that each job is a part of, those that have ended too.
	touched map[*Job][]*Thing
}

type node struct {
	parent   *node
	children map[string]*node
	// displaced is a former thing that an undo may bring back.
	thing, displaced *Thing
}

// newTree applies the jobs as they stood at a moment.
func newTree(jobs []*Job, at time.Time) *tree {
	t := &tree{latest: map[route]*Job{}, touched: map[*Job][]*Thing{}}
	for _, job := range jobs {
		if within(job.Claimed, at) {
			t.apply(job, at)
		}
	}
	return t
}

func (t *tree) find(name string) *node {
	n := &t.root
	for part := range strings.SplitSeq(name, "/") {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[part] == nil {
			n.children[part] = &node{parent: n}
		}
		n = n.children[part]
	}
	return n
}

func (n *node) eachBeneath(visit func(*node)) {
	for _, child := range n.children {
		visit(child)
		child.eachBeneath(visit)
	}
}

func (t *tree) things() (things []*Thing) {
	t.root.eachBeneath(func(n *node) {
		if n.thing != nil {
			things = append(things, n.thing)
		}
	})
	return things
}

func (t *tree) latestOf(chosen Choice) (latest *Job) {
	for _, job := range t.latest {
		if chosen(job.Run) {
			latest = later(latest, job)
		}
	}
	return latest
}

func (t *tree) apply(job *Job, at time.Time) {
	succeeded := job.succeededBy(at)
	if succeeded {
		t.latest[route{job.author(), job.Claim.Pool, job.Machine}] = job
	}
	for i := range job.Claim.Effects {
		effect := &job.Claim.Effects[i]
		if n := t.find(effect.Thing); succeeded {
			t.succeed(n, position{job, i}, effect)
		} else {
			t.markInDoubt(n, position{job, i}, effect)
		}
	}
	if succeeded && job.adopts && job.Claim.Resource != nil {
		t.dropUnlisted(job)
	}
}

// dropUnlisted ends what an adoption's resource had set and lists no longer, such as a package that was removed by hand.
func (t *tree) dropUnlisted(adoption *Job) {
	t.root.eachBeneath(func(n *node) {
		if n.thing == nil || n.thing.Verb != schemas.Sets || n.thing.Job == adoption {
			return
		}
		if former := n.thing.Job.Claim.Resource; former != nil && former.ID == adoption.Claim.Resource.ID {
			end(&n.thing, adoption)
		}
	})
}

func (t *tree) succeed(n *node, at position, effect *schemas.Effect) {
	job := at.job
	switch effect.Verb {
	case schemas.Releases:
		end(&n.thing, job)
	case schemas.Displaces:
		n.displace(job)
	case schemas.Restores:
		if former := n.displaced; former != nil {
			end(&n.thing, job)
			end(&n.displaced, job)
			n.thing = new(*former)
			n.thing.transitions, n.thing.triggers = slices.Clone(former.transitions), maps.Clone(former.triggers)
			for _, part := range n.thing.dependencies() {
				t.touched[part] = append(t.touched[part], n.thing)
			}
			n.endRemovalsAbove(job)
		}
	default:
		old := n.thing
		n.supersede(job, effect)
		if n.thing == nil {
			n.thing = &Thing{Name: effect.Thing}
		}
		if old != nil && old.Verb == effect.Verb && old.Kind == job.Kind {
			n.thing.authors = old.authors // Two projects may want the same.
		}
		n.thing.update(at, effect)
		t.touched[job] = append(t.touched[job], n.thing)
	}
}

// supersede ends all that an effect supersedes. Only what is set again, and a command that was skipped, keep their place in the order.
func (n *node) supersede(job *Job, effect *schemas.Effect) {
	staysPut := effect.Verb == schemas.Sets || effect.Verb == schemas.Runs && job.unchanged
	if old := n.thing; old != nil && (!staysPut || old.Verb != effect.Verb || old.Kind != job.Kind) {
		end(&n.thing, job)
	}
	end(&n.displaced, job)
	if effect.Clears || effect.Verb == schemas.Removes {
		n.eachBeneath(func(inner *node) {
			// A directory that had to be empty still needs the removals that emptied it.
			if effect.Clears || inner.thing != nil && inner.thing.Verb != schemas.Removes {
				end(&inner.thing, job)
			}
			end(&inner.displaced, job)
		})
	}
	if effect.Slot != "" {
		for _, sibling := range n.parent.children {
			if rival := sibling.thing; sibling != n && rival != nil && rival.effect != nil && rival.effect.Slot == effect.Slot {
				sibling.displace(job)
			}
		}
	}
	if effect.Verb == schemas.Sets {
		n.endRemovalsAbove(job)
	}
}

// endRemovalsAbove ends the removal of whatever holds a thing that is there.
func (n *node) endRemovalsAbove(job *Job) {
	for above := n.parent; above != nil; above = above.parent {
		if above.thing != nil && above.thing.Verb == schemas.Removes {
			end(&above.thing, job)
		}
	}
}

func (n *node) displace(job *Job) {
	if n.thing != nil && n.thing.Verb == schemas.Sets {
		n.displaced = n.thing
	}
	end(&n.thing, job)
}

func end(thing **Thing, by *Job) {
	if *thing != nil {
		(*thing).transitions = append((*thing).transitions, by)
		*thing = nil
	}
}

// markInDoubt leaves things as they were last known, and marks those that the job may have changed.
func (t *tree) markInDoubt(n *node, at position, effect *schemas.Effect) {
	job := at.job
	mark := func(n *node) {
		if n.thing != nil {
			n.thing.Doubt = job
			t.touched[job] = append(t.touched[job], n.thing)
		}
	}
	describes := effect.Verb != schemas.Releases && effect.Verb != schemas.Displaces && effect.Verb != schemas.Restores
	if n.thing == nil && describes {
		n.thing = &Thing{Name: effect.Thing, Kind: job.Kind, Key: cmp.Or(effect.Key, job.Key), position: at}
	}
	mark(n)
	if effect.Clears {
		n.eachBeneath(mark)
	}
}

// markNeeded marks the rest of the jobs, those that the things depend on, those that are current for a resource,
// and those that keep the other effects of any of them from showing again.
func (t *tree) markNeeded(needed map[string]bool, current map[*Job]bool, rest []*Job) {
	things, seen := t.things(), map[*Thing]bool{}
	for _, job := range rest {
		needed[job.ID] = true
		for _, effect := range job.Claim.Effects {
			if effect.Verb == schemas.Restores {
				things = append(things, t.find(effect.Thing).displaced)
			}
		}
	}
	for _, job := range t.latest {
		things = append(things, &Thing{Job: job})
	}
	for job := range t.touched {
		if current[job] && job.ResourceID() != "" {
			things = append(things, &Thing{Job: job})
		}
	}
	for len(things) > 0 {
		thing := things[len(things)-1]
		things = things[:len(things)-1]
		if thing == nil || seen[thing] {
			continue
		}
		seen[thing] = true
		for _, job := range thing.dependencies() {
			if job != nil && !needed[job.ID] {
				needed[job.ID] = true
				things = append(things, t.touched[job]...)
			}
		}
	}
}
