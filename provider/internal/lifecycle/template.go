package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/when"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// A refresh renders with the attributes of the state, and the files, inventory and facts of today. So it fails nothing: it calls a
// host drifted whose text it cannot make. The plan then renders for the hosts that are due, and reports what is wrong with the configuration.
const (
	driftUnknown schemas.Drift = "its text is known only after apply"
	driftFails   schemas.Drift = "its template fails"
)

const peerAdvice = "It is left as it is until that host answers."

func (i *instance) hasTemplate() bool { return i.Rendered != "" && render.IsSet(i.Values) }

// render sets the texts, in place of any earlier ones. Only members have their machine checked and their boot awaited, by ofMember.
func (i *instance) render(ctx context.Context, hosts []string, ofMember dispatch.Route) {
	if !i.hasTemplate() {
		return
	}
	if !render.IsKnown(i.Values, i.Rendered) {
		i.texts = render.Texts{Errors: map[string]error{}}
		for _, name := range hosts {
			i.texts.Errors[name] = settings.ErrUnknown
		}
		return
	}
	route := func(name string) broker.Recipient {
		if host := i.Host(name); host == nil || host.HasLeft() || i.Replaced(name) {
			return i.To(name)
		}
		return ofMember(name)
	}
	i.texts = i.session.templates.Render(ctx, render.Request{Block: i.Block, Attribute: i.Rendered, Hosts: hosts, Route: route})
	if i.configKnown() {
		i.validateTexts()
	}
}

// validateTexts holds a text to the rules of its attribute, such as that a line is one line.
func (i *instance) validateTexts() {
	checked := map[string]error{}
	for name, text := range i.texts.ByHost {
		if _, done := checked[text]; !done {
			spec, _ := i.model.toSpec(rawOn{Unset: i.unset, Variant: &text})
			checked[text] = field.Validate(spec)
		}
		if err := checked[text]; err != nil {
			i.texts.Errors[name] = fmt.Errorf("as rendered, %w", err)
			delete(i.texts.ByHost, name)
		}
	}
}

// waitsForAnswer reports whether a host lacks its text only until some host answers, and may be left so.
func (i *instance) waitsForAnswer(name string) bool {
	return i.Settings.WarnUnreachable && render.IsUnanswered(i.texts.Errors[name])
}

// refreshTexts returns the members that can be looked at, and the failures of the rest.
func (i *instance) refreshTexts(ctx context.Context, members []string) (rest []string, problems report.Failures) {
	if i.RunsOnce && i.model.Check(nil) == nil {
		return members, nil
	}
	i.render(ctx, members, i.ToRefresh)
	problems = report.Failures{}
	for name, err := range i.texts.Errors {
		if failure, is := errors.AsType[*schemas.Failure](err); is {
			problems[name] = failure
			i.Host(name).SetProblem(failure)
		}
	}
	return problems.Passed(members), problems
}

// noteUnrendered follows the look at a host that has no text to compare with.
func (i *instance) noteUnrendered(name string) {
	switch err := i.texts.Errors[name]; {
	case err == nil || i.waitsForAnswer(name):
	case errors.Is(err, settings.ErrUnknown):
		i.Host(name).SetDrift([]schemas.Drift{driftUnknown})
	default:
		i.Host(name).SetDrift([]schemas.Drift{driftFails})
	}
}

// warnOfPeers names the hosts that are left as they are, since a host that their template reads does not answer.
func (i *instance) warnOfPeers() diag.Diagnostics {
	waiting := report.Failures{}
	for name, err := range i.texts.Errors {
		if _, is := errors.AsType[*render.PeerError](err); is && i.waitsForAnswer(name) {
			waiting.Note(name, err.Error())
		}
	}
	return waiting.Warnings(i.key(), peerAdvice)
}

// renderForPlan leaves out the hosts that cannot be due for their text. Whether a command is due follows from that.
func (i *instance) renderForPlan(ctx context.Context, prior *instance) {
	members, err := i.Members() // planWork reports the error.
	if !i.hasTemplate() || err != nil {
		return
	}
	if !i.RunsOnce {
		members = i.dueHosts(i.Diff(members), prior, i.stamper(members))
	}
	i.render(ctx, lists.Filter(members, func(name string) bool {
		host := i.Host(name)
		return i.Settings.Reaches(name) && (host == nil || host.Phase != hoststate.Excluded && host.Observed.Problem == nil)
	}), i.ToMember)
}

// planTexts reports the faults of a template. A host that cannot be asked for its facts is left to the apply, which may be what lets us in.
func (i *instance) planTexts(ctx context.Context, prior *instance) diag.Diagnostics {
	if diagnostics := render.Check(i.Values); diagnostics != nil {
		return diagnostics
	}
	i.renderForPlan(ctx, prior)
	faults := report.Failures{}
	for name, err := range i.texts.Errors {
		_, ofHost := errors.AsType[*schemas.Failure](err)
		_, ofPeer := errors.AsType[*render.PeerError](err)
		if !ofHost && !errors.Is(err, settings.ErrUnknown) && !i.waitsForAnswer(name) && (!ofPeer || i.Host(name) != nil) {
			faults.Note(name, err.Error())
		}
	}
	if len(faults) == 0 || !i.Values["when"].IsFullyKnown() {
		return nil
	}
	chosen, _, _ := when.Choose(ctx, i.Block, lists.Keys(faults), i.To)
	isChosen := lists.Set(chosen)
	return faults.Take(func(name string, _ *schemas.Failure) bool { return isChosen[name] }).Errors(i.key(), "")
}

// isDueForText decides for a host whose text may have changed without a refresh seeing it.
func (i *instance) isDueForText(prior *instance) func(host string) bool {
	if i.RunsOnce {
		return func(name string) bool { return i.texts.Errors[name] != nil && !i.waitsForAnswer(name) }
	}
	edited := (i.hasTemplate() || prior.hasTemplate()) && !i.sameOwn(i.Values, prior.Values)
	return func(string) bool { return edited }
}

// requireTexts renders for the hosts to visit, and fails those that get no text.
func (a *apply) requireTexts(ctx context.Context) {
	a.render(ctx, a.toVisit(), a.ToBootingMember)
	a.diagnostics.Append(a.warnOfPeers()...)
	for name, err := range a.texts.Errors {
		if _, ofPeer := errors.AsType[*render.PeerError](err); ofPeer && a.waitsForAnswer(name) && a.IsFleet() {
			a.due = lists.Without(a.due, []string{name}) // It stays marked as due.
		} else {
			a.failures[name] = schemas.AsFailure(err)
		}
	}
}

// factFiles are the files that facts are read from.
var factFiles = []string{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/os-release", "/etc/lsb-release", "/etc/machine-id"}

// mayAlterFacts spares a host with many files a gathering for each.
func (i *instance) mayAlterFacts() bool {
	key := i.key()
	return !path.IsAbs(key) || slices.Contains(factFiles, key)
}
