package lifecycle

import (
	"path"
	"slices"
	"sync"
)

// rewrites has the paths that a run may change, for the Followers. Terraform plans
// a resource after those that it refers to, and does so again during the apply.
type rewrites struct {
	mu sync.Mutex
	// hosts has a list for each resource at a path. A nil one is not known yet.
	hosts map[string][][]string
}

// noteRewrite is for a resource whose work has been planned.
func (i *instance) noteRewrite() {
	if i.values["revision"].IsKnown() || i.RunsOnce || !path.IsAbs(i.thing()) {
		return
	}
	members, _ := i.members() // planWork has reported the error.
	r := &i.session.rewrites
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hosts == nil {
		r.hosts = map[string][][]string{}
	}
	r.hosts[i.thing()] = append(r.hosts[i.thing()], members)
}

// outdated tells the hosts on which the file that the resource follows may change.
func (i *instance) outdated() func(host string) bool {
	var lists [][]string
	if follower, follows := i.subject.model().(Follower); follows {
		r := &i.session.rewrites
		r.mu.Lock()
		defer r.mu.Unlock()
		lists = r.hosts[follower.Follows()]
	}
	anywhere := slices.ContainsFunc(lists, func(hosts []string) bool { return hosts == nil })
	named := setOf(slices.Concat(lists...))
	return func(host string) bool { return anywhere || named[host] }
}
