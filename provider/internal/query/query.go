// Package query makes the blocks that only read hosts: data sources, and the list resources of terraform query.
package query

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// session is the provider's data.
type session interface {
	Block(values tfvalue.Values) dispatch.Block
}

// observation is one spec that is observed on all hosts of a block.
type observation struct {
	dispatch.Block
	spec                 schemas.Spec
	members, beyondLimit []string
	problems, warnings   report.Failures
}

// prepare checks a block's spec, and finds its hosts.
func prepare(b dispatch.Block, spec schemas.Spec) (*observation, diag.Diagnostics) {
	o := &observation{Block: b, spec: spec, warnings: report.Failures{}}
	return o, slices.Concat(o.findMembers(), report.Validate(spec))
}

// findMembers refuses what is not known yet, since a data source cannot put off its own read.
func (o *observation) findMembers() diag.Diagnostics {
	if diagnostics := o.UseDefaultHost(); diagnostics != nil {
		return diagnostics
	}
	members, err := o.Members()
	unknown := func(name string) bool { return o.Settings.Host(name).Certainty != settings.Known }
	switch {
	case errors.Is(err, settings.ErrUnknown) || slices.ContainsFunc(members, unknown):
		return report.Errorf("the provider's settings for this data source's hosts are known only after apply; " +
			"give it depends_on for the resources that they come from")
	case err != nil:
		return report.Invalid("hosts", err)
	case len(members) == 0 && !o.IsFleet():
		return report.Errorf("%s: the inventory says that this host is gone; remove the data source", o.SingleHost())
	}
	if o.members = members; o.IsFleet() {
		o.members = lists.Filter(members, o.Settings.Reaches)
		o.beyondLimit = lists.Without(members, o.members)
	}
	return nil
}

// route waits for a booting host only if the user has said how long: a read is most often part of a plan.
func (o *observation) route(name string) broker.Recipient {
	recipient := o.To(name)
	recipient.Target.AwaitBoot = recipient.Access.SSH.ConnectTimeout > 0 && !o.SkipsUnreachable()
	return recipient
}

// observe passes what each host has to use, in the order of the members.
func observe[State any](ctx context.Context, o *observation, decode func(json.RawMessage) (State, error), use func(host string, found State, warn func(message string)) error) {
	all := o.Observe(ctx, o.spec, o.members, o.route)
	o.problems = all.Failures()
	for _, name := range o.problems.Passed(o.members) {
		found, err := decode(all[name].Before)
		if err == nil {
			err = use(name, found, func(message string) { o.warnings.Note(name, message) })
		}
		if err != nil {
			o.problems[name] = schemas.AsFailure(err)
		}
	}
}

// diagnostics takes the advice for a host that is skipped since it does not answer.
func (o *observation) diagnostics(skipped string) diag.Diagnostics {
	key := o.spec.Key()
	diagnostics := o.QueueErrors(o.problems, key)
	if o.SkipsUnreachable() {
		diagnostics.Append(o.NoteUnreachable(o.problems.TakeCode(schemas.CodeUnreachable)).Warnings(key, skipped)...)
	}
	if len(o.beyondLimit) > 0 {
		diagnostics.AddWarning(report.Summary(o.beyondLimit, key, "outside the limit"), skipped+" Check what is made of the answers before you apply.")
	}
	return slices.Concat(diagnostics, o.warnings.Warnings(key, ""), o.problems.Errors(key, ""))
}
