package lifecycle

import (
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// cause is nil for a kind without triggers. A revision does not outlast its state, so firings speaks for those.
func (i *instance) cause() *schemas.Cause {
	triggered, hasTriggers := i.subject.model().(Triggered)
	if !hasTriggers {
		return nil
	}
	act := i.thing()
	if identified, is := i.subject.model().(Identified); is {
		act += "\x00" + identified.Identity()
	}
	cause := &schemas.Cause{Act: fingerprint(act)}
	for _, list := range triggered.Triggers() {
		plain := slices.DeleteFunc(slices.Clone(list), isRevision)
		cause.Triggers = append(cause.Triggers, fingerprint(strings.Join(plain, "\x00")))
	}
	return cause
}

// pastCauses has, by host, what the resources of a lost state last acted on. A host whose record cannot tell has none.
type pastCauses map[string][]schemas.Cause

func (a *application) recallCauses(ctx context.Context, hosts []string) pastCauses {
	if a.own.Cause == nil {
		return nil
	}
	request := a.request(schemas.Observe, schemas.Record{Op: schemas.Recall}, hosts, a.toBootingMember)
	request.Resource = &schemas.Resource{ResourceName: a.own.ResourceName}
	all, past := a.session.do(ctx, request), pastCauses{}
	for name, result := range all {
		if result.Standing != nil {
			past[name] = result.Standing.Causes
		}
		if a.RunsOnce && len(past[name]) == 0 {
			a.remarks.remark(name, "the host's record does not say whether it has run, so it counts as done; -replace runs it")
		}
	}
	problems := all.failures()
	if a.skipsSilent() {
		problems.extract(isUnreachable)
	}
	a.diagnostics.Append(problems.errors(a.thing(), "")...)
	return past
}

// alike are the past causes of the same act.
func (p pastCauses) alike(host string, now *schemas.Cause) []schemas.Cause {
	return slices.DeleteFunc(slices.Clone(p[host]), func(past schemas.Cause) bool { return past.Act != now.Act })
}

// lacks reports whether the host's record knows acts of this kind, and not this one.
func (p pastCauses) lacks(host string, now *schemas.Cause) bool {
	return len(p[host]) > 0 && len(p.alike(host, now)) == 0
}

// differs reports whether the act was last done for other values of a list.
func (p pastCauses) differs(host string, now *schemas.Cause, list int) bool {
	alike := p.alike(host, now)
	return len(alike) > 0 && !slices.ContainsFunc(alike, func(past schemas.Cause) bool {
		return list < len(past.Triggers) && past.Triggers[list] == now.Triggers[list]
	})
}
