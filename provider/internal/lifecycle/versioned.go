package lifecycle

import (
	"fmt"
	"slices"
)

// Secret is the write-only value of a Versioned model, and what one host has of it. It is zero if the value is not set or not known.
type Secret struct {
	Attribute, Digest string
	// Witness recognises the value that the host was given. It is empty unless that had the configured version.
	Witness string
	// Drift is what a refresh calls a change of the value on the host.
	Drift string
}

// checkVersion refuses to give a host another value than was written under the same version.
// Where nothing is to be written the value may differ, as an ephemeral one does in every run.
func (i *instance) checkVersion(hosts []string) error {
	wanted := i.subject.secret(nil)
	if wanted.Attribute == "" || !slices.ContainsFunc(hosts, i.needsSecret) {
		return nil
	}
	for _, host := range i.ledger.Hosts {
		if held := i.subject.secret(host.Memo).Witness; !host.Left() && held != "" && held != Witness(i.ledger.ID, wanted.Digest) {
			return fmt.Errorf("%[1]s has changed, but %[1]s_version has not, so one version would stand for two secrets; "+
				"raise %[1]s_version to write the new value to every host, or bring back the old value", wanted.Attribute)
		}
	}
	return nil
}

func (i *instance) needsSecret(name string) bool {
	host := i.ledger.Hosts[name]
	if host == nil || host.Left() || host.Route.Replaced(i.session.settings.Host(name).Target) {
		return true
	}
	secret := i.subject.secret(host.Memo)
	return secret.Witness == "" || slices.Contains(host.Sight.Drift, secret.Drift) || slices.Contains(host.Sight.Drift, "missing")
}
