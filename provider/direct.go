package provider

import (
	"context"
	"encoding/json"
	"fmt"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/resources"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/strict"
	"terraform.local/tfsystem/schemas"
)

// AppliedID comes before the hosts in the import id of a resource that was applied to them before its state was lost.
const AppliedID = lifecycle.AppliedID

// RecordedID takes its place where the hosts' records know the resource, and so can tell whether it has changed since.
const RecordedID = lifecycle.RecordedID

// Kind describes a resource type, whose name is "system_" and then the kind's.
type Kind = declare.Resource

// Kinds returns every kind of resource, by name.
func Kinds() map[string]*Kind { return resources.All() }

// Direct is the provider at work for a program other than Terraform. It is safe for concurrent use.
type Direct struct{ session *lifecycle.Session }

// NewDirect takes the attributes of a provider block. It opens no queue before the first job.
func NewDirect(ctx context.Context, block map[string]any, queues Queues) (*Direct, error) {
	encoded, err := json.Marshal(block)
	if err != nil {
		return nil, err
	}
	config, err := strict.FromJSON(encoded, settings.Schema().Type().TerraformType(ctx))
	if err != nil {
		return nil, fmt.Errorf("the provider's settings: %w", err)
	}
	read, err := settings.Read(config)
	if err != nil {
		return nil, fmt.Errorf("the provider's settings: %w", err)
	}
	session := newSession(read, queues)
	return &Direct{session}, session.ReadLimit(nil)
}

// History says where the events are: on a shared queue or, if that is nil, in a folder.
func (d *Direct) History() (shared *broker.Remote, dataDir string) {
	return d.session.Settings.Queue, d.session.Settings.DataDir
}

// Members expands the groups in a list of hosts, and leaves out those that are gone.
func (d *Direct) Members(hosts []string) ([]string, error) { return d.session.Settings.Members(hosts) }

// Select reads hosts, groups and patterns as they are typed, and keeps to the limit.
func (d *Direct) Select(typed string) ([]string, error) {
	return d.session.Settings.Select(settings.SplitHosts(typed))
}

// Follow runs requests, of which no two are for the same host, and passes on each outcome as it comes.
func (d *Direct) Follow(ctx context.Context, requests []broker.Request, each func(broker.Result)) {
	d.session.Follow(ctx, requests, each)
}

// SelectAmong is Select for hosts that the provider block need not have. It also returns the entries that match none of them.
func (d *Direct) SelectAmong(typed string, hosts []string) (chosen, unmatched []string) {
	return d.session.Settings.SelectAmong(settings.SplitHosts(typed), hosts)
}

// Project names the configuration.
func (d *Direct) Project() string { return d.session.Project() }

// Lists reports whether the inventory has a host.
func (d *Direct) Lists(name string) bool { return d.session.Settings.Host(name).Listed }

// Recipient is the way to a host.
func (d *Direct) Recipient(name string) broker.Recipient {
	return d.session.Settings.Host(name).Recipient
}

// Import returns the attributes that an import of the id yields, as JSON decodes, without those that are null.
// What a host has to say comes as a *schemas.Failure. With reveal, private content is among them and not its digest.
func (d *Direct) Import(ctx context.Context, kind *Kind, id string, reveal bool) (map[string]any, error) {
	state, err := d.session.Import(ctx, kind.New(), id, reveal)
	if err != nil {
		return nil, err
	}
	return settings.Plain(state).(map[string]any), nil
}

// Run runs a request on one host.
func (d *Direct) Run(ctx context.Context, to broker.Recipient, request broker.Request) broker.Result {
	request.Recipients = []broker.Recipient{to}
	return d.session.Do(ctx, request)[to.Target.Host]
}

// Observe runs a request on one host, and decodes the state that it finds into found, unless that is nil.
func (d *Direct) Observe(ctx context.Context, to broker.Recipient, request broker.Request, found any) error {
	request.Action = schemas.Observe
	switch result := d.Run(ctx, to, request); {
	case result.Failure != nil:
		return result.Failure
	case found != nil:
		return json.Unmarshal(result.Before, found)
	}
	return nil
}
