package kinds

import (
	"terraform.local/tfsystem/schemas"
)

// DriftNoLinger is that of a user's service which would end with the user's last login.
const DriftNoLinger schemas.Drift = "the user does not linger"

// NeedsLinger reports whether the spec is for a user's service that is to run without a login.
func (s Service) NeedsLinger() bool {
	return s.User != "" && !s.Restore && (s.State == ServiceRunning || s.Enabled == SwitchOn)
}

// Thing names a unit of the same manager. Those of a user are parts of the account, which outlasts them.
func (s Service) Thing(unit string) string {
	if s.User == "" {
		return schemas.ThingIn("", "service", unit)
	}
	return schemas.ThingIn(userThing(s.User), "service", unit)
}

// withLinger adds the thing that all of a user's services share. It is undone after them.
func (s Service) withLinger(all []schemas.Declaration, enables bool) []schemas.Declaration {
	if s.User == "" {
		return all
	}
	linger := userThing(s.User) + "//linger"
	for n := range all {
		all[n].Needs = []string{linger}
	}
	if !s.NeedsLinger() {
		return all
	}
	end := Service{Name: "default.target", User: s.User, Restore: true, EndLinger: true}
	return append(all, schemas.Declaration{Thing: linger, Undo: stepIf(enables, end)})
}
