package lifecycle

import (
	"bytes"
	"path"
	"slices"
	"sync"

	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// dueHosts lists the members to converge in the order written, which a rollout follows. Plan and apply work it out alike.
// prior is nil on create.
func (i *instance) dueHosts(diff *fleet.Diff, prior *instance, stamps func(host string) []string) []string {
	due := lists.Set(diff.Added)
	staying := lists.Filter(diff.Members, func(name string) bool { return !due[name] })
	if len(staying) == 0 {
		return diff.Added
	}
	_, priorVariants := prior.variants()
	sourceMayChange, awaited := i.sourceMayChange(), i.awaitedHosts()
	isDueForText := i.isDueForText(prior)
	whenChanged := !i.Values["when"].Equal(prior.Values["when"])
	for _, g := range i.specGroups(Apply, staying, stamps) {
		newSpec := map[string]bool{} // By prior variant.
		for _, name := range g.hosts {
			variant := priorVariants[name]
			if _, compared := newSpec[variant]; !compared {
				on := g.on
				if !prior.hasTemplate() {
					on.Variant = priorVariants.of(name)
				}
				before, _ := prior.model.toSpec(on)
				newSpec[variant] = g.need != Nothing && !sameSpec(before, g.spec)
			}
			if i.Host(name).Phase == hoststate.Excluded {
				due[name] = whenChanged || i.Moved(name) || i.Settings.Host(name).Certainty == settings.MachineUnknown
			} else {
				due[name] = newSpec[variant] || isDueForText(name) || whenChanged || awaited[name] || sourceMayChange(name) || i.isDue(name, g.need)
			}
		}
	}
	return lists.Filter(diff.Members, func(name string) bool { return due[name] })
}

// isDue decides for a host whose spec stays the same.
func (i *instance) isDue(name string, need Need) bool {
	host, now := i.Host(name), i.Settings.Host(name)
	switch {
	case now.Certainty == settings.MachineUnknown || host.Route.Replaced(now.Target):
		return true
	case !i.Settings.Reaches(name): // It is only to be marked, and that once.
		return need == Now && host.Phase == hoststate.Applied
	case host.Unreachable() && i.Settings.WarnUnreachable:
		return need == Now && !i.IsFleet()
	case host.Refused():
		return true // The plan went on because sudo or timeout has changed.
	}
	return need == Now || host.NeedsApply() || host.Drifted() || host.Route.Moved(now.Target) || i.ChangesAccount(name)
}

// sameSpec leaves out write-only values, which the state does not have.
func sameSpec(a, b schemas.Spec) bool {
	first, errFirst := schemas.Redact(a, false, schemas.Digest)
	second, errSecond := schemas.Redact(b, false, schemas.Digest)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// rewrites has the paths that a run may change, for the resources that follow them. Terraform plans
// a resource after those that it refers to, and does so again during the apply.
type rewrites struct {
	sync.Mutex
	// hosts has a list for each resource at a path. A nil one is not known yet.
	hosts map[string][][]string
}

// noteRewrite is for a resource whose work has been planned.
func (i *instance) noteRewrite() {
	if i.Values["revision"].IsKnown() || i.RunsOnce || !path.IsAbs(i.key()) {
		return
	}
	if i.Name == "dir" && i.Values["source"].IsNull() { // It changes no file's content.
		return
	}
	members, _ := i.Members() // planWork has reported the error.
	r := &i.session.rewrites
	r.Lock()
	defer r.Unlock()
	r.hosts[i.key()] = append(r.hosts[i.key()], members)
}

// sourceMayChange tells the hosts on which this run may change the file that the thing is made from, or what holds that.
func (i *instance) sourceMayChange() func(host string) bool {
	var rewritten [][]string
	if source := i.model.Follows(); source != "" {
		r := &i.session.rewrites
		r.Lock()
		defer r.Unlock()
		for _, at := range append(schemas.Above(source), source) { // It may be one of a tree's files.
			rewritten = append(rewritten, r.hosts[at]...)
		}
	}
	anywhere := slices.ContainsFunc(rewritten, func(hosts []string) bool { return hosts == nil })
	named := lists.Set(slices.Concat(rewritten...))
	return func(host string) bool { return anywhere || named[host] }
}
