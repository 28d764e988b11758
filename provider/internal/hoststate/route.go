package hoststate

import "terraform.local/tfsystem/schemas"

// Route is how a host was reached, remembered for an undo that comes when the provider block no longer has it.
type Route struct {
	// Machine answered last, when the inventory gave Address and InstanceID.
	Machine    schemas.Machine `json:"machine,omitzero"`
	Address    string          `json:"address,omitempty"`
	InstanceID string          `json:"instance_id,omitempty"`
	// Sudo says whose record has the resource.
	Sudo bool `json:"sudo,omitempty"`
	// Entry is set if the inventory gave more than an address.
	Entry *Entry `json:"entry,omitempty"`
}

// Entry is the part of an inventory entry that is no secret.
type Entry struct {
	Pool    string   `json:"pool,omitempty"`
	User    string   `json:"user,omitempty"`
	KeyFile string   `json:"key_file,omitempty"`
	Jump    []string `json:"jump,omitempty"`
}

// New is a host that has yet to answer.
func New(target schemas.Target) *Host {
	return &Host{Route: Route{Address: target.Address, InstanceID: target.InstanceID}}
}

// Replaced reports whether the inventory says outright that the name now stands for another machine.
func (r Route) Replaced(now schemas.Target) bool {
	return r.InstanceID != "" && now.InstanceID != "" && r.InstanceID != now.InstanceID
}

// Moved reports whether the name might stand for another machine. Only the host key can tell.
func (r Route) Moved(now schemas.Target) bool {
	return r.Address != now.Address || r.InstanceID != now.InstanceID
}

// SetMachine notes which machine answered, and starts afresh if it is a new one, which it reports.
// A new key at the old address is one that the user vouched for, not a new machine.
func (h *Host) SetMachine(target schemas.Target, machine schemas.Machine) (isNew bool) {
	if machine == (schemas.Machine{}) {
		return false
	}
	was := h.Route
	elsewhere := was.Machine.Address != machine.Address || was.InstanceID != target.InstanceID
	isNew = was.Machine != (schemas.Machine{}) && was.Machine.HostKey != machine.HostKey && elsewhere
	if isNew {
		*h = Host{Phase: NewMachine}
	}
	h.Route.Machine, h.Route.Address, h.Route.InstanceID = machine, target.Address, target.InstanceID
	return isNew
}
