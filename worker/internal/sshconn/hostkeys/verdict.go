package hostkeys

import (
	"fmt"

	"terraform.local/tfsystem/schemas"
)

// Expectation is what one job knows about the machine from Terraform's state.
type Expectation struct {
	Known schemas.Machine
	// Only admits the known machine and no other.
	Only bool
}

// Verdict is what the user's settings make of the key that a host showed. It does not depend on
// any job, so jobs with different expectations can share a connection.
type Verdict struct {
	Machine schemas.Machine
	// vouched means that the user stands behind the key; it was not merely accepted as new.
	vouched bool
	// refusal is why the settings do not accept the key.
	refusal error
	// otherType means that the refusal rests only on keys of other types.
	otherType bool
	// forget is the command that takes the host out of known_hosts.
	forget string
}

// Admit says why a job with this expectation must not use the machine, if so.
func (v Verdict) Admit(expect Expectation) error {
	known := expect.Known
	switch {
	case expect.Only && v.Machine == known:
		return nil
	case expect.Only:
		return schemas.Failf(schemas.CodeHostKey,
			"%s is no longer the machine that was changed: its host key is %s, not %s; if that machine is gone, set gone = true in inventory",
			v.Machine.Address, v.Machine.HostKey, known.HostKey)
	case v.otherType && v.Machine == known:
		return nil
	case v.refusal != nil:
		return v.refusal
	case v.vouched || known.HostKey == "" || known.Address != v.Machine.Address || known.HostKey == v.Machine.HostKey:
		return nil
	}
	wayOut := "set ssh.host_key to the new key, or give it a new instance_id in inventory"
	if v.forget != "" {
		wayOut += fmt.Sprintf(", or run `%s` and log in once with ssh", v.forget)
	}
	return schemas.Failf(schemas.CodeHostKey,
		"the host key of %s is %s, but the state remembers %s; someone may be intercepting the connection. If the host was rebuilt, %s",
		v.Machine.Address, v.Machine.HostKey, known.HostKey, wayOut)
}
