package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// These words start an import id that lists the hosts and groups on which a block was applied before its state was lost.
// Such an import serves what no host can show: that a command has run, or that a service has seen its configuration.
const (
	// AppliedID takes the block as applied just as it is now.
	AppliedID = "applied"
	// RecordedID asks each host's record which command has run there, and for which triggers.
	RecordedID = "recorded"
)

// importApplied leaves the state blank, for only the apply has the configuration.
func (m *managed) importApplied(ctx context.Context, word, list string, resp *resource.ImportStateResponse) {
	private, blank := privatestate.New(), tfvalue.Nulls(m.wholeType)
	private.Applied = strings.Fields(list)
	var err error
	if len(private.Applied) == 0 {
		err = errors.New("it names no host")
	}
	for _, name := range private.Applied {
		err = errors.Join(err, check.HostOrGroup(name))
	}
	if err != nil {
		resp.Diagnostics.Append(report.Errorf("cannot import %q: %v", word+" "+list, err)...)
		return
	}
	blank.SetText("id", word)
	resp.State.Raw = blank.Object(m.wholeType)
	resp.Diagnostics.Append(private.Save(ctx, resp.Private)...)
}

// recoverState is a Create that, on the hosts that are applied already, runs no command and fires no trigger.
func (m *managed) recoverState(ctx context.Context, blank *instance, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	hosts, err := blank.Settings.Members(blank.Private.Applied)
	if err != nil {
		resp.Diagnostics.Append(report.Errorf("the hosts of the import id: %v", err)...)
		return
	}
	a := m.begin(ctx, req.Plan.Raw, req.Config.Raw, nil, &resp.Diagnostics)
	if a == nil {
		return
	}
	defer a.handOver()
	hosts = lists.Filter(hosts, func(name string) bool { return a.Host(name) != nil })
	var past pastCauses
	if blank.Values.Text("id") == RecordedID && a.self.Cause != nil {
		past = a.recallCauses(ctx, hosts)
		if resp.Diagnostics.HasError() {
			return
		}
	}
	if resp.Diagnostics.Append(report.Error(a.assumeApplied(hosts, past))...); resp.Diagnostics.HasError() {
		return
	}
	a.run(ctx)
	if resp.Diagnostics.HasError() && !a.IsFleet() {
		return // The blank state stays, and the next apply tries again.
	}
	a.finish()
	resp.Diagnostics.Append(a.save(ctx, &resp.State, resp.Private)...)
}

// assumeApplied gives hosts the memo of an apply that has succeeded, but for the triggers that have fired since.
func (a *apply) assumeApplied(hosts []string, past pastCauses) error {
	if a.RunsOnce {
		hosts = lists.Filter(hosts, func(name string) bool { return !past.lacks(name) })
	}
	for _, name := range hosts {
		a.Host(name).Adopt()
	}
	triggers := a.model.Triggers()
	if triggers == nil && !a.RunsOnce {
		return nil
	}
	changed := make([]map[string]bool, len(triggers))
	for n, list := range triggers {
		changed[n] = revision.Changed(list, a.diff.Members, a.Settings)
	}
	seen := func(host string) []string {
		stamps := a.stamps(host)
		for n := range triggers {
			if past.differs(host, a.self.Cause, n) || changed[n][host] {
				stamps[n] = ""
			}
		}
		return stamps
	}
	for _, g := range a.specGroups(Apply, hosts, seen) {
		memo, err := a.model.remember(g.on, g.spec, broker.Result{})
		if err != nil {
			return err
		}
		for _, name := range g.hosts {
			a.Host(name).Memo = memo
		}
	}
	return nil
}

// cause is what the host's record keeps of the triggers, or nil for a kind that has none.
// It leaves out revisions, which do not outlast their state.
func (i *instance) cause() *schemas.Cause {
	triggers := i.model.Triggers()
	if triggers == nil {
		return nil
	}
	cause := &schemas.Cause{Act: revision.Digest(i.fullKey())}
	for _, list := range triggers {
		plain := lists.Except(list, revision.Is)
		cause.Triggers = append(cause.Triggers, revision.Digest(strings.Join(plain, "\x00")))
	}
	return cause
}

// pastCauses has, by host, the triggers for which the resources of a lost state did what this one does.
// A host whose record knows no act of this kind at all has no entry.
type pastCauses map[string][]schemas.Cause

func (a *apply) recallCauses(ctx context.Context, hosts []string) pastCauses {
	all := a.OnRecord(ctx, schemas.Record{Op: schemas.Recall}, schemas.Resource{ResourceName: a.self.ResourceName}, hosts, a.ToBootingMember)
	past := pastCauses{}
	for name, result := range all {
		if result.Standing != nil && len(result.Standing.Causes) > 0 {
			past[name] = slices.DeleteFunc(slices.Clone(result.Standing.Causes), func(cause schemas.Cause) bool { return cause.Act != a.self.Cause.Act })
		} else if a.RunsOnce {
			a.warnings.Note(name, "the host's record does not say whether it has run, so it counts as done; -replace runs it")
		}
	}
	problems := all.Failures()
	if a.SkipsUnreachable() {
		problems.TakeCode(schemas.CodeUnreachable)
	}
	a.diagnostics.Append(problems.Errors(a.key(), "")...)
	return past
}

// lacks reports whether the host's record knows acts of this kind, and not this one.
func (p pastCauses) lacks(host string) bool {
	causes, known := p[host]
	return known && len(causes) == 0
}

// differs reports whether the act was last done for other values of a list.
func (p pastCauses) differs(host string, now *schemas.Cause, list int) bool {
	return len(p[host]) > 0 && !slices.ContainsFunc(p[host], func(past schemas.Cause) bool {
		return list < len(past.Triggers) && past.Triggers[list] == now.Triggers[list]
	})
}
