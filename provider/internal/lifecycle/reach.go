package lifecycle

import (
	"errors"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// reach reads the attributes that say where a block's jobs go and how:
// host, hosts, sudo and timeout.
type reach struct {
	session *Session
	values  values
}

var errNoHost = errors.New(`set host or hosts, here or as the provider's host; for the machine that runs Terraform, say host = "local"`)

func (r reach) isFleet() bool { return !r.values["hosts"].IsNull() }

// useDefaultHost fills in the provider's host where the block names none.
func (r reach) useDefaultHost() error {
	usual := r.session.settings.DefaultHost
	switch {
	case !r.values["host"].IsNull() || r.isFleet() && (r.values["hosts"].IsKnown() || usual.IsNull()):
	case usual.IsNull():
		return errNoHost
	case usual.IsUnknown() || r.isFleet(): // An unknown list may yet turn out to be null.
		r.values.setUnknown("host")
	default:
		r.values.setText("host", usual.ValueString())
	}
	return nil
}

// selectors are the hosts and groups as written.
func (r reach) selectors() []string {
	if r.isFleet() {
		return r.values.texts("hosts")
	}
	return []string{r.values.text("host")}
}

// members fails with settings.ErrUnknown if only the apply can tell.
func (r reach) members() ([]string, error) {
	if !r.values["host"].IsKnown() || !r.values["hosts"].IsFullyKnown() {
		return nil, settings.ErrUnknown
	}
	return r.session.settings.Members(r.selectors())
}

func (r reach) recipient(name string) broker.Recipient {
	host := r.session.settings.Host(name)
	if sudo, has := r.values["sudo"]; has && !sudo.IsNull() {
		host.Target.Sudo = as[bool](sudo)
	}
	return broker.Recipient{Target: host.Target, Access: host.Access}
}

func (r reach) timeout() time.Duration {
	timeout, _ := time.ParseDuration(r.values.text("timeout")) // It is valid, or null and so no bound.
	return timeout
}

func (r reach) request(action schemas.Action, spec schemas.Spec, hosts []string, route func(string) broker.Recipient) broker.Request {
	request := broker.Request{Action: action, Spec: spec, Timeout: r.timeout(), Recipients: make([]broker.Recipient, len(hosts))}
	for i, host := range hosts {
		request.Recipients[i] = route(host)
	}
	return request
}

// skipsSilent reports whether a host that does not answer is left for later.
func (r reach) skipsSilent() bool { return r.isFleet() && r.session.settings.WarnUnreachable }
