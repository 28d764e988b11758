package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/check"
)

// AppliedID is the first word of an import id that lists the hosts and groups on which a block was applied before its state
// was lost. It serves what no host can tell: that a command has run, or that a service has seen its configuration.
const AppliedID = "applied"

// RecordedID is like AppliedID, but each host's record says which command has run there, and for which triggers.
const RecordedID = "recorded"

// importApplied leaves the state blank, for only the apply has the configuration.
func (m *managed) importApplied(ctx context.Context, word, list string, resp *resource.ImportStateResponse) {
	l, blank := newLedger(), nulls(m.wholeType)
	var err error
	if l.Applied = strings.Fields(list); len(l.Applied) == 0 {
		err = errors.New("it names no host")
	}
	for _, name := range l.Applied {
		err = errors.Join(err, check.HostOrGroup(name))
	}
	if err != nil {
		resp.Diagnostics.Append(failed(fmt.Errorf("cannot import %q: %w", word+" "+list, err))...)
		return
	}
	blank.setText("id", word)
	resp.State.Raw = blank.object(m.wholeType)
	resp.Diagnostics.Append(l.save(ctx, resp.Private)...)
}

// takeOver is a Create that, on the hosts that are applied already, runs no command and fires no trigger.
func (m *managed) takeOver(ctx context.Context, blank *instance, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	hosts, err := m.session.settings.Members(blank.ledger.Applied)
	if err != nil {
		resp.Diagnostics.Append(failed(fmt.Errorf("the hosts of the import id: %w", err))...)
		return
	}
	a := m.begin(ctx, req.Plan.Raw, req.Config.Raw, nil, &resp.Diagnostics)
	if a == nil {
		return
	}
	hosts = keep(hosts, func(name string) bool { return a.ledger.Hosts[name] != nil })
	var past pastCauses
	if blank.values.text("id") == RecordedID {
		if past = a.recallCauses(ctx, hosts); resp.Diagnostics.HasError() {
			return
		}
	}
	if err := a.catchUp(hosts, past); err != nil {
		resp.Diagnostics.Append(failed(err)...)
		return
	}
	if a.run(ctx); resp.Diagnostics.HasError() && !a.isFleet() {
		return // The blank state stays, and the next apply tries again.
	}
	a.finish(ctx)
	resp.State.Raw = a.object()
	resp.Diagnostics.Append(a.ledger.save(ctx, resp.Private)...)
}

// catchUp gives hosts the memo of an apply that has succeeded.
func (a *application) catchUp(hosts []string, past pastCauses) error {
	if a.RunsOnce {
		hosts = keep(hosts, func(name string) bool { return !past.lacks(name, a.own.Cause) })
	}
	triggered, hasTriggers := a.subject.model().(Triggered)
	for _, name := range hosts {
		a.ledger.Hosts[name].Adopt()
	}
	if !hasTriggers && !a.RunsOnce {
		return nil
	}
	var fired [][]func(string) bool
	if hasTriggers {
		fired = a.firings(triggered.Triggers())
	}
	seen := func(host string) []string {
		stamps := a.stamps(host)
		for n, list := range fired {
			if past.differs(host, a.own.Cause, n) || slices.ContainsFunc(list, func(fires func(string) bool) bool { return fires(host) }) {
				stamps[n] = ""
			}
		}
		return stamps
	}
	for _, e := range a.errands(Apply, hosts, seen) {
		memo, err := a.subject.remember(e.on, e.spec, broker.Result{})
		if err != nil {
			return err
		}
		for _, name := range e.hosts {
			a.ledger.Hosts[name].Memo = memo
		}
	}
	return nil
}

// firings tells, for each revision in the lists, on which hosts its resource has changed something since it entered the state.
func (a *application) firings(lists [][]string) [][]func(host string) bool {
	fired := make([][]func(string) bool, len(lists))
	for n, list := range lists {
		for _, value := range list {
			fields := strings.Split(value, ":")
			if !isRevision(value) || len(fields) < 4 || len(fields) == 4 && fields[2] == "0" {
				continue
			}
			token, untouched := readTrigger(value, a.members, a.session.settings), fields[1]+"0"
			fired[n] = append(fired[n], func(host string) bool { return token(host) != "" && token(host) != untouched })
		}
	}
	return fired
}
