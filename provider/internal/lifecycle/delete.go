package lifecycle

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/schemas"
)

const (
	forgottenAdvice = "The resource was not undone there, and the host is now forgotten."
	listedAdvice    = "The host's record still lists the resource. Remove it with: tfsystem managed HOST --forget "
	keepAdvice      = `This is the undo of the resource. To go on without it, first apply on_destroy = "keep".`
	goneAdvice      = "If the machine no longer exists, mark it gone = true in the provider's inventory."
)

// Delete keeps the hosts that it could not undo in the ledger, so that the next try is for those alone.
func (m *managed) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	i, diagnostics := m.load(ctx, req.State.Raw, req.Private)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	i.plan = m.session.plans.Applying(getPrivate[string](ctx, req.Private, planKey), planned.Resource{ID: i.ledger.ID})
	// A destroy that the user asked for was planned, and so has the ledger. Without it, this precedes the retry of a create.
	retries := i.ledger.guessed && i.ledger.Unfinished
	if kept, err := decodeLedger(i.plan.Unfinished(i.ledger.ID), i.subject); retries && err == nil && kept != nil {
		i.ledger = kept
	}
	w := i.newWithdrawal(ctx, &resp.Diagnostics)
	if w.purges, w.byLineage = !retries, i.ledger.guessed && !retries; retries {
		w.wanted = i.wantedBy(getPrivate[successor](ctx, req.Private, successorKey))
	}
	if i.RunsOnce {
		m.session.outputs.Store(i.signature(), i.values)
	}

	hosts := w.concerned(slices.Sorted(maps.Keys(i.ledger.Hosts)))
	problems := w.run(ctx, hosts, i.readRollout(len(i.ledger.Hosts)), false)
	maps.Copy(problems, w.undo(ctx, problems.spare(hosts), w.standings, freedThings))
	w.report(w.standings)

	resp.Diagnostics.Append(m.session.outages.errors(problems, i.thing())...)
	unfinished := maps.Clone(problems)
	listed := problems.extract(func(name string, failure *schemas.Failure) bool {
		// What stays in a record would keep the things of others, and pass for work done.
		f, host := w.farewells[name], i.ledger.Hosts[name]
		return f != nil && (f.spared || w.keeps || !f.undoes && !host.Drained && host.Trace != hoststate.Recorded) && failure.Code != schemas.CodeCanceled
	})
	maps.DeleteFunc(listed, func(name string, _ *schemas.Failure) bool {
		return w.farewells[name].spared || i.ledger.Hosts[name].Left() || i.ledger.Hosts[name].Trace != hoststate.Recorded
	})
	lost := problems.extract(cannotConnect)
	forgotten := lost.extract(func(name string, _ *schemas.Failure) bool {
		// Without its ledger, a retry cannot know which hosts the create never reached.
		return i.ledger.Hosts[name].Left() || i.isFleet() && m.session.settings.ForgetDropped || retries && i.ledger.guessed
	})
	resp.Diagnostics.Append(slices.Concat(
		listed.warnings(i.thing(), listedAdvice+i.ledger.ID), forgotten.warnings(i.thing(), forgottenAdvice),
		lost.errors(i.thing(), goneAdvice), problems.errors(i.thing(), keepAdvice))...)
	if resp.Diagnostics.HasError() {
		visited := setOf(hosts)
		maps.DeleteFunc(i.ledger.Hosts, func(name string, _ *hostState) bool {
			return !visited[name] || unfinished[name] == nil && w.standings[name] != nil && !retries
		})
		resp.Diagnostics.Append(i.ledger.save(ctx, resp.Private)...)
	}
}

// wantedBy tells what the retry of a create will declare. What it does not know yet, it may.
func (i *instance) wantedBy(next successor) func(host, thing string) bool {
	members, err := i.session.settings.Members(next.Selectors)
	isMember, declared := setOf(members), setOf(next.Things)
	return func(host, thing string) bool {
		return next.Selectors == nil || err != nil || isMember[host] && declared[thing]
	}
}

// unfinishedPrefix starts the revision of a create that failed. The resource's id follows, since a retry gets no private state.
const unfinishedPrefix = "unfinished:"

// guessLedger stands in for the private state that Terraform withholds from the destroy of a tainted resource.
func (i *instance) guessLedger() error {
	members, err := i.members()
	if err != nil {
		return err
	}
	i.ledger = newLedger()
	i.ledger.guessed = true
	if revision := i.values.text("revision"); revision != "" {
		i.ledger.ID, i.ledger.Unfinished = strings.CutPrefix(origin(revision), unfinishedPrefix)
	}
	for _, name := range members {
		i.enter(name).Assume()
	}
	return nil
}
