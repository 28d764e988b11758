package kinds

import (
	"cmp"

	"terraform.local/tfsystem/schemas"
)

// ServiceSocket is a socket unit that starts a service. While it listens, the service is not really stopped.
type ServiceSocket struct {
	Unit ServiceName `json:"unit"`
	// ServiceSettings are empty in a state if another resource declares the socket. Masked always is.
	ServiceSettings
}

// drift is for one of PendingSockets.
func (s ServiceSocket) drift() (drift []schemas.Drift) {
	if s.State != "" {
		drift = append(drift, schemas.Driftf("%s not %s", s.Unit, s.State))
	}
	switch s.Enabled {
	case "":
	case SwitchOff:
		drift = append(drift, schemas.Driftf("%s enabled", s.Unit))
	default:
		drift = append(drift, schemas.Driftf("%s not enabled", s.Unit))
	}
	return drift
}

// wantedOf is how the spec wants a socket. It only ever turns one off, unless it is an undo.
func (s Service) wantedOf(socket ServiceName) (wanted ServiceSettings) {
	for _, back := range s.Sockets {
		if back.Unit == socket {
			wanted.State, wanted.Enabled = cmp.Or(wanted.State, back.State), cmp.Or(wanted.Enabled, back.Enabled)
		}
	}
	if s.State == ServiceStopped && !s.Restore {
		wanted.State = ServiceStopped
	}
	if s.Enabled == SwitchOff && !s.Restore {
		wanted.Enabled = SwitchOff
	}
	return wanted
}

// PendingSockets returns the settings that are yet to be made on the service's sockets.
func (s Service) PendingSockets(found ServiceState) (all []ServiceSocket) {
	for _, socket := range found.Sockets {
		if pending := s.wantedOf(socket.Unit).Except(socket.ServiceSettings).only(socket.ServiceSettings); pending != (ServiceSettings{}) {
			all = append(all, ServiceSocket{socket.Unit, pending})
		}
	}
	return all
}

// PendingWithSockets is Pending, where a setting also counts as not made while a socket lacks it.
func (s Service) PendingWithSockets(found ServiceState) ServiceSettings {
	pending := s.Pending(found)
	for _, socket := range s.PendingSockets(found) {
		pending.State, pending.Enabled = cmp.Or(pending.State, socket.State), cmp.Or(pending.Enabled, socket.Enabled)
	}
	return pending
}

// socketsAsFound has what the wanted settings change of the sockets, as it is before that.
func socketsAsFound(wanted ServiceSettings, found ServiceState) (all []ServiceSocket) {
	for _, socket := range found.Sockets {
		pending := Service{ServiceSettings: wanted}.PendingSockets(ServiceState{Sockets: []ServiceSocket{socket}})
		if len(pending) > 0 {
			all = append(all, ServiceSocket{socket.Unit, socket.only(pending[0].ServiceSettings)})
		}
	}
	return all
}

// only returns the state and enabled, as far as other has them too.
func (s ServiceSettings) only(other ServiceSettings) (both ServiceSettings) {
	if other.State != "" {
		both.State = s.State
	}
	if other.Enabled != "" {
		both.Enabled = s.Enabled
	}
	return both
}
