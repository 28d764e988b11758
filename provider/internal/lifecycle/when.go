package lifecycle

import (
	"context"
	"errors"
	"maps"

	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/when"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// refreshChoice returns the members that match when. One that was left alone is of no concern while it does not answer.
func (i *instance) refreshChoice(ctx context.Context, members []string) (chosen []string, _ report.Failures) {
	chosen, others, problems := when.Choose(ctx, i.Block, members, i.ToRefresh)
	for _, name := range chosen {
		i.Host(name).Match()
	}
	for _, name := range others {
		i.Host(name).Mismatch()
	}
	maps.DeleteFunc(problems, func(name string, _ *schemas.Failure) bool { return i.Host(name).Phase == hoststate.Excluded })
	for name, failure := range problems {
		i.Host(name).SetProblem(failure)
	}
	return chosen, problems
}

// choose takes the hosts that do not match when out of the apply. Where the resource was applied before, it lets go of its things, which stay.
func (a *apply) choose(ctx context.Context) {
	_, others, problems := when.Choose(ctx, a.Block, a.toVisit(), a.ToBootingMember)
	maps.Copy(a.failures, problems)
	held := lists.Filter(others, func(name string) bool { return a.Host(name).Record != hoststate.Untouched })
	problems = a.OnRecord(ctx, schemas.Record{Op: schemas.Forget, ID: a.Private.ID}, a.self, held, a.ToSameMachine).Failures()
	problems.TakeCode(schemas.CodeNotFound)
	maps.Copy(a.failures, problems)
	others = problems.Passed(others)
	for _, name := range others {
		if a.Moved(name) {
			a.Add(name)
		}
		a.Host(name).Exclude()
	}
	a.due = lists.Without(a.due, others)
}

// requireVariants fails the hosts that checkVariants has excused, and that are to be changed after all.
func (a *apply) requireVariants() {
	attribute, variants := a.variants()
	for _, name := range a.toVisit() {
		switch {
		case !variants.lacks(attribute, name):
		case when.IsSet(a.Block) && !a.WasUnreachable(name):
			a.failures[name] = schemas.AsFailure(errors.New(attribute + " has no entry for this host"))
		default:
			a.failures[name] = dispatch.ErrWasUnreachable
		}
	}
}
