package dispatch

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// maxDescription is in characters. Each event repeats the text.
const maxDescription = 200

// HostText describes the attribute host.
const HostText = "The target, `[user@]name[:port]` or `local`. Default: the provider's `host`."

// Attributes are those that a Block reads and writes. The texts end the descriptions of host and hosts.
func Attributes(ofHost, ofHosts string) map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"id":   schema.StringAttribute{Computed: true, MarkdownDescription: "`HOST:KEY`, or with `hosts` the key alone."},
		"host": schema.StringAttribute{Optional: true, Computed: true, Validators: check.String(check.Host), MarkdownDescription: HostText + ofHost},
		"hosts": schema.ListAttribute{
			Optional: true, ElementType: types.StringType, MarkdownDescription: "Targets and `@groups`, in place of `host`." + ofHosts,
			Validators: check.Each(check.HostOrGroup, listvalidator.ConflictsWith(check.Siblings("host")...), listvalidator.SizeAtMost(schemas.MaxHosts)),
		},
		"description": schema.StringAttribute{
			Optional: true, Validators: []validator.String{stringvalidator.UTF8LengthAtMost(maxDescription)},
			MarkdownDescription: "What to call it in `tfsystem watch`, the web page and the history, where it is not encrypted. Changing it changes no host.",
		},
		"sudo": schema.BoolAttribute{Optional: true, MarkdownDescription: "Overrides the provider's `sudo`."},
		"timeout": schema.StringAttribute{
			Optional: true, Validators: check.String(check.Duration),
			MarkdownDescription: "Bounds the job on each host, dialling included, such as `5m`. By default there is no bound.",
		},
	}
}

// Block sends the jobs of one block, as its host, hosts, sudo and timeout say.
type Block struct {
	*Session
	// Values are all of the block's attributes.
	Values tfvalue.Values
	// ResourceID names the block in the history.
	ResourceID func() string
}

// Block is for the block that has these attributes. Its ResourceID is new, as a data source has no state to keep one.
func (s *Session) Block(values tfvalue.Values) Block {
	return Block{s, values, sync.OnceValue(func() string { return rand.Text()[:12] })}
}

// Purpose is that of the block's own jobs.
func (b Block) Purpose() schemas.Purpose {
	return schemas.Purpose{ResourceID: b.ResourceID(), Description: b.Values.Text("description"), OneHost: !b.IsFleet()}
}

// IsFleet reports whether the block has hosts, in place of host.
func (b Block) IsFleet() bool { return !b.Values["hosts"].IsNull() }

// SingleHost is empty for a fleet.
func (b Block) SingleHost() string { return b.Values.Text("host") }

// UseDefaultHost fills in the provider's host where the block names none.
func (b Block) UseDefaultHost() diag.Diagnostics {
	host := b.Settings.DefaultHost
	switch {
	case !b.Values["host"].IsNull() || b.IsFleet() && (b.Values["hosts"].IsKnown() || host.IsNull()):
	case host.IsNull():
		return report.Invalid("host", errors.New(`set host or hosts, here or as the provider's host; for the machine that runs Terraform, say host = "local"`))
	case host.IsUnknown() || b.IsFleet(): // An unknown list may yet turn out to be null.
		b.Values.SetUnknown("host")
	default:
		b.Values.SetText("host", host.ValueString())
	}
	return nil
}

// SetID sets the attribute id.
func (b Block) SetID(key string, known bool) {
	switch {
	case !known || !b.Values["host"].IsKnown():
		b.Values.SetUnknown("id")
	case b.IsFleet():
		b.Values.SetText("id", key)
	default:
		b.Values.SetText("id", b.SingleHost()+":"+key)
	}
}

// Selectors are the hosts and groups as written.
func (b Block) Selectors() []string {
	if !b.IsFleet() {
		return []string{b.SingleHost()}
	}
	return lists.Map(tfvalue.As[[]tftypes.Value](b.Values["hosts"]), tfvalue.As[string])
}

// Members expands the Selectors. It fails with settings.ErrUnknown if only the apply can tell.
func (b Block) Members() ([]string, error) {
	if !b.Values["host"].IsKnown() || !b.Values["hosts"].IsFullyKnown() {
		return nil, settings.ErrUnknown
	}
	return b.Settings.Members(b.Selectors())
}

// To is the Route that the provider's settings and the block's sudo give.
func (b Block) To(name string) broker.Recipient {
	host := b.Settings.Host(name)
	if sudo, has := b.Values["sudo"]; has && !sudo.IsNull() {
		host.Target.Sudo = tfvalue.As[bool](sudo)
	}
	return host.Recipient
}

// Timeout is zero for no bound.
func (b Block) Timeout() time.Duration {
	timeout, _ := time.ParseDuration(b.Values.Text("timeout")) // It is valid, or null.
	return timeout
}

// Request asks the same of each host.
func (b Block) Request(action schemas.Action, spec schemas.Spec, hosts []string, route Route) broker.Request {
	request := broker.Request{Action: action, Spec: spec, Purpose: b.Purpose(), Timeout: b.Timeout(), Recipients: make([]broker.Recipient, len(hosts))}
	for i, host := range hosts {
		request.Recipients[i] = route(host)
	}
	return request
}

// Observe runs a job that changes nothing on each host.
func (b Block) Observe(ctx context.Context, spec schemas.Spec, hosts []string, route Route) Results {
	return b.Do(ctx, b.Request(schemas.Observe, spec, hosts, route))
}

// OnRecord runs an operation on each host's record, in the name of a resource.
func (b Block) OnRecord(ctx context.Context, spec schemas.Record, resource schemas.Resource, hosts []string, route Route) Results {
	request := b.Request(schemas.Observe, spec, hosts, route)
	request.Resource = &resource
	if spec.Changes() {
		request.Action = schemas.Converge
	}
	return b.Do(ctx, request)
}

// SkipsUnreachable reports whether a host that does not answer is left for later.
func (b Block) SkipsUnreachable() bool { return b.IsFleet() && b.Settings.WarnUnreachable }

// HoldBack is for a host that a resource goes on without. The rest of the apply must leave it alone, or it would build on what did not arrive.
func (s *Session) HoldBack(host string, reason *schemas.Failure) {
	s.heldBack.LoadOrStore(host, reason)
}

// HeldBack gives the reason for each of hosts that this block must leave alone.
func (b Block) HeldBack(hosts []string) report.Failures {
	reasons := report.Failures{}
	for _, name := range hosts {
		if stored, is := b.heldBack.Load(name); is {
			// A resource that cannot go on without an unreachable host may as well try it.
			if reason := stored.(*schemas.Failure); reason.Code != schemas.CodeUnreachable || b.SkipsUnreachable() {
				reasons[name] = reason
			}
		}
	}
	return reasons
}
