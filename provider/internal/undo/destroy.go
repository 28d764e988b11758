package undo

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/rollout"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/recheck"
)

const (
	listedAdvice = "The host's record still lists the resource. Remove it with: tfsystem managed HOST --forget "
	goneAdvice   = "If the machine no longer exists, mark it gone = true in the provider's inventory."
)

// Retry reports whether the retry of a create that failed will declare a thing on a host.
type Retry func(host, thing string) bool

// Destroy undoes a resource on all its hosts. retry is nil unless Terraform destroys it only to create it again after a failure.
// After an error the private state has just the hosts that are left, so that the next try is for those alone.
func Destroy(ctx context.Context, res Resource, retry Retry) diag.Diagnostics {
	w, key, retries := newWithdrawal(res), res.Self.Key, retry != nil
	w.retry, w.purges, w.byLineage = retry, !retries, res.Private.Guessed && !retries

	hosts := Affected(res.Fleet, lists.Keys(res.Private.Hosts))
	problems := w.withdraw(ctx, hosts, rollout.New(res.Fleet, key, len(res.Private.Hosts)), false)
	maps.Copy(problems, w.Run(ctx, problems.Passed(hosts)))
	diagnostics := append(w.Warnings(), res.QueueErrors(problems, key)...)

	unfinished := maps.Clone(problems)
	// With nothing to undo, a failure is only a warning.
	stillListed := problems.Take(func(name string, failure *schemas.Failure) bool {
		m, host := w.messages[name], res.Host(name)
		return m != nil && (m.spared || w.keeps || !m.undoes && !host.Drained && host.Record != hoststate.Recorded) && failure.Code != schemas.CodeCanceled
	})
	// What stays in a record would keep the things of others, and pass for work done. The rest is not worth a warning.
	maps.DeleteFunc(stillListed, func(name string, _ *schemas.Failure) bool {
		return w.messages[name].spared || res.Host(name).HasLeft() || res.Host(name).Record != hoststate.Recorded
	})
	unreached := problems.TakeCode(connectCodes...)
	forgotten := unreached.Take(func(name string, _ *schemas.Failure) bool {
		// Without its private state, a retry cannot know which hosts the create never reached.
		return res.Host(name).HasLeft() || res.IsFleet() && res.Settings.ForgetDropped || retries && res.Private.Guessed
	})
	diagnostics = slices.Concat(diagnostics,
		stillListed.Warnings(key, listedAdvice+res.Private.ID), forgotten.Warnings(key, forgottenAdvice),
		unreached.Errors(key, goneAdvice), problems.Errors(key, keepAdvice))
	if diagnostics.HasError() {
		visited := lists.Set(hosts)
		maps.DeleteFunc(res.Private.Hosts, func(name string, _ *hoststate.Host) bool {
			return !visited[name] || unfinished[name] == nil && w.standings[name] != nil && !retries
		})
	} else if !retries {
		w.noteUnmanaged(ctx, recheck.Unmanaged{}, lists.Keys(res.Private.Hosts))
	}
	return diagnostics
}
