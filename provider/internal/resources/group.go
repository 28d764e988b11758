package resources

import (
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

type group struct {
	account[kinds.Group, kinds.GroupState, accountMemo]
}

func (g *group) Plan(plan *lifecycle.Planning) {
	g.Base.Plan(plan)
	if g.fills(plan) {
		g.planFilled(plan, "gid", g.continues(plan, "gid"))
	}
}

func (g *group) ToSpec(on lifecycle.On[accountMemo]) (kinds.Group, lifecycle.Need) {
	if g.IsAbsent() {
		return kinds.Group{Account: g.Spec.Account}, lifecycle.IfDifferent
	}
	spec, need := g.Base.ToSpec(on)
	if on.Purpose == lifecycle.Apply {
		g.prepare(&spec.Account, on.Memo, g.Spec.GID)
		spec.Dropped = on.Memo.dropped(spec.Members)
	}
	return spec, need
}

func (*group) Remember(on lifecycle.On[accountMemo], done lifecycle.Done[kinds.Group, kinds.GroupState]) accountMemo {
	snapshot := func(found kinds.GroupState) accountSnapshot {
		return accountSnapshot{exists: found.Exists, external: found.External, id: found.GID, memberships: found.Members}
	}
	listed := done.Spec.Members
	if on.Purpose == lifecycle.Import {
		listed = done.After.Members
	}
	return on.Memo.after(snapshot(done.Before), snapshot(done.After), listed, done.Failed)
}

func (g *group) FromState(on lifecycle.On[accountMemo], found kinds.GroupState) {
	if g.show(on.Purpose, &g.Spec.Account, found.Exists, found.GID) {
		g.Spec.GID = new(field.ID(found.GID))
		g.Spec.Members = shownMemberships(g.Spec.Members, found.Members, found.Members, on.Purpose == lifecycle.Import || g.Spec.ExclusiveMembers)
	}
}

func (g *group) Report(report lifecycle.Report[kinds.GroupState]) {
	if found, _ := report.Single(); found.Exists && !g.IsKnown("gid") {
		g.Spec.GID = new(field.ID(found.GID))
	}
}

type groupAnswer struct {
	kinds.GroupState
	Local bool `json:"local"`
}

var groupData = query.Data[accountQuestion, kinds.Group, kinds.GroupState, *groupAnswer]{
	Name: "group",
	DataSource: accountData("group", "gid", catalog.Docs{
		"members": "The users that the group lists, sorted. It need not list those whose primary group it is.",
	}),
	Ask: func(q accountQuestion) kinds.Group { return kinds.Group{Account: q.account(), GID: q.GID} },
	Answer: func(_ accountQuestion, found kinds.GroupState, _ func(string)) (*groupAnswer, error) {
		if !found.Exists {
			return nil, nil
		}
		return &groupAnswer{found, !found.External}, nil
	},
}
