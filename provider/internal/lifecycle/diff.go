package lifecycle

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/difference"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/when"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// A plan that tfsystem diff has started also says what the apply would do on each host. Only here is all of that at hand:
// each provider block's logins, each host's variant, and the sources.

// triggerAttributes are unknown whenever a resource that they list changes on any host.
var triggerAttributes = []string{"triggers", "restart_on", "reload_on"}

// differ describes one resource. It works on a copy of the private state.
type differ struct {
	*instance
	hosts map[string]difference.Host
	asked func(host string) bool
}

// tellDiff does nothing in an ordinary plan.
func (i *instance) tellDiff(describe func(*differ)) diag.Diagnostics {
	dir, key := os.Getenv(difference.DirVariable), os.Getenv(difference.KeyVariable)
	if dir == "" || i.RollsOut != nil || key != "" && key != i.key() && !strings.HasPrefix(i.key(), key+":") {
		return nil
	}
	d := &differ{instance: i.with(i.Values), hosts: map[string]difference.Host{}, asked: i.Settings.Matcher(os.Getenv(difference.HostVariable))}
	d.unset, d.Private = i.unset, new(*i.Private)
	d.Private.Hosts = map[string]*hoststate.Host{}
	for name, host := range i.Private.Hosts {
		d.Private.Hosts[name] = new(*host)
	}
	describe(d)
	members, _ := i.Members() // planWork has reported the error.
	return report.Error(difference.Write(dir, difference.Resource{
		Kind: i.Name, ID: i.Values.Text("id"), Key: i.key(), Members: lists.Filter(members, d.asked), Hosts: d.hosts,
	}))
}

func (d *differ) say(hosts []string, summary string) {
	for _, name := range lists.Filter(hosts, d.asked) {
		d.hosts[name] = difference.Host{Summary: summary}
	}
}

func (d *differ) fail(problems report.Failures) {
	for name, failure := range problems {
		if failure.Code != schemas.CodeUnreachable || !d.SkipsUnreachable() {
			d.hosts[name] = difference.Host{Summary: failure.Message, Failed: true}
		}
	}
}

func (d *differ) destroy() {
	d.say(lists.Filter(lists.Keys(d.Private.Hosts), func(name string) bool { return !d.Host(name).IsNew() }), "the resource is destroyed")
}

// change takes a prior that is nil on create.
func (d *differ) change(ctx context.Context, prior *instance) {
	members, err := d.Members()
	if err != nil {
		d.hosts["(hosts known after apply)"] = difference.Host{Summary: "it is applied"}
		return
	}
	if d.Values["revision"].IsKnown() {
		return
	}
	diff, stamps := d.Diff(members), d.stamper(members)
	d.say(diff.Leaving(), "the host leaves the resource")
	due := lists.Filter(d.dueHosts(diff, prior, stamps), d.asked)
	unknown := lists.Filter(lists.Keys(d.Attributes), func(name string) bool { return !d.Values[name].IsFullyKnown() && !d.unset[name] })
	mayFire := slices.ContainsFunc(unknown, func(name string) bool { return slices.Contains(triggerAttributes, name) })
	if unknown = lists.Without(unknown, triggerAttributes); len(unknown) > 0 || !d.Values["when"].IsFullyKnown() {
		d.say(members, "known only after apply: "+strings.Join(append(unknown, lists.Filter([]string{"when"}, d.isUnknown)...), ", "))
		return
	}
	if mayFire {
		due = lists.Filter(members, d.asked)
	}
	due = d.reachable(ctx, due)
	if _, err := d.model.LoadSource(d.Settings.DataDir); err != nil {
		d.say(due, err.Error())
		return
	}
	d.render(ctx, due, d.ToMember)
	for name, err := range d.texts.Errors {
		if errors.Is(err, settings.ErrUnknown) {
			d.say([]string{name}, string(driftUnknown))
		} else if !d.waitsForAnswer(name) {
			d.fail(report.Failures{name: schemas.AsFailure(err)})
		}
	}
	due = lists.Filter(due, func(name string) bool { return d.texts.Errors[name] == nil })
	d.observe(ctx, d.specGroups(Apply, due, stamps), mayFire)
}

func (d *differ) isUnknown(name string) bool { return !d.Values[name].IsFullyKnown() }

// reachable leaves the hosts that can be read now, and that match when.
func (d *differ) reachable(ctx context.Context, hosts []string) []string {
	problems := report.Failures{}
	hosts = lists.Filter(hosts, func(name string) bool {
		if d.Settings.Host(name).Certainty != settings.Known {
			d.say([]string{name}, "the host is known only after apply")
			return false
		}
		if d.Host(name) == nil || d.Replaced(name) {
			d.Add(name)
		}
		if problem := d.Host(name).Observed.Problem; problem != nil {
			problems[name] = problem
		}
		return problems[name] == nil
	})
	chosen, _, unchosen := when.Choose(ctx, d.Block, hosts, d.ToMember)
	maps.Copy(problems, unchosen)
	d.fail(problems)
	return chosen
}

func (d *differ) observe(ctx context.Context, groups []*specGroup, mayFire bool) {
	var drifted []string
	for _, g := range groups {
		spec, acts := g.spec, g.need == Now && (d.RunsOnce || schemas.IsForced(g.spec))
		if conditional, is := spec.(schemas.Conditional); is && conditional.Condition() != nil && g.need == Now && !mayFire {
			spec, acts = conditional.Condition(), false
		} else if d.RunsOnce || g.need == Nothing {
			spec = kinds.Ping{}
		}
		all := d.Observe(ctx, spec, g.hosts, d.ToMember)
		for _, name := range g.hosts {
			switch result := all[name]; {
			case result.Failure != nil && (result.Failure.Code.ShutsOut() || !d.Host(name).IsNew()):
				d.fail(report.Failures{name: result.Failure})
			case result.Failure != nil: // What it needs may come with the same apply.
				d.say([]string{name}, "it is applied; for now, "+result.Failure.Message)
			case len(result.Drift) > 0:
				d.say([]string{name}, schemas.JoinDrift(result.Drift, ", "))
				drifted = append(drifted, name)
			case mayFire && (!acts || !d.Host(name).IsNew()):
				d.hosts[name] = difference.Host{Summary: "it acts if its triggers change here", IfTriggered: true}
			case acts && d.RunsOnce:
				d.say([]string{name}, "it runs")
			case acts:
				d.say([]string{name}, "its triggers have changed")
			}
		}
	}
	if _, previews := d.model.unerased().(Previewer); !d.RunsOnce && !previews {
		d.addAttributes(ctx, drifted)
	}
}

func (d *differ) addAttributes(ctx context.Context, hosts []string) {
	var public map[string]bool
	if len(d.Contents) > 0 {
		public = d.readableOn(ctx, d.model.ContentFile(), hosts)
	}
	for name, attributes := range d.compareAttributes(ctx, hosts) {
		for n, a := range attributes {
			attributes[n].Private = a.Private || slices.Contains(d.Contents, a.Name) && a.Found != "" && !public[name]
		}
		d.hosts[name] = difference.Host{Summary: d.hosts[name].Summary, Attributes: attributes}
	}
}
