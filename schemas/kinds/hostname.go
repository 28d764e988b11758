package kinds

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// The files that hold a host's own name.
const (
	HostnameFile = "/etc/hostname"
	HostsFile    = "/etc/hosts"
)

// maxHostname is Linux's limit.
const maxHostname = 64

// Hostname is a host's name for itself, both now and after a boot.
type Hostname struct {
	// Name is empty for the one that the host has.
	Name string `json:"name,omitempty"`
	// Restore makes the job an undo: it brings back these names, and takes its line out of HostsFile.
	Restore *Hostnames `json:"restore,omitempty"`
}

// Hostnames are the kernel's name, and the one in HostnameFile, if any.
type Hostnames struct {
	Live string `json:"live"`
	Boot string `json:"boot,omitempty"`
}

// HostnameState is what a host says of a Hostname.
type HostnameState struct {
	Hostnames
	// Listed is the name on the line that a job has added to HostsFile.
	Listed string `json:"listed,omitempty"`
	// Resolves says that the wanted name has an address without that line.
	Resolves bool `json:"resolves,omitempty"`
}

// Kind implements Spec.
func (Hostname) Kind() string { return "hostname" }

// Key implements Spec. A host has only one.
func (Hostname) Key() string { return "hostname" }

// Locks implements Spec.
func (Hostname) Locks() []string { return []string{HostnameFile, HostsFile} }

// Validate implements Spec. Names to restore need not be ones that could be asked for.
func (h Hostname) Validate() error {
	if h.Restore != nil && strings.ContainsAny(h.Restore.Live+h.Restore.Boot, "\n\x00") {
		return schemas.Field("restore", fmt.Errorf("must hold names of one line, not %q", *h.Restore))
	}
	return schemas.Optional("name", h.Name, CheckHostname)
}

var hostnameLabel = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

// CheckHostname accepts a short or a fully qualified name.
func CheckHostname(name string) error {
	if len(name) > maxHostname {
		return fmt.Errorf("is %d bytes long; the limit is %d", len(name), maxHostname)
	}
	for label := range strings.SplitSeq(name, ".") {
		if !hostnameLabel.MatchString(label) {
			return fmt.Errorf(`must be letters, digits and inner hyphens, as in "web-1" or "web-1.example.com", not %q`, name)
		}
	}
	return nil
}

// Wanted is the state to reach. A line that was once needed stays.
func (h Hostname) Wanted(found HostnameState) (names Hostnames, listed string) {
	if h.Restore != nil {
		return *h.Restore, ""
	}
	name := cmp.Or(h.Name, found.Live)
	if !found.Resolves || found.Listed == name {
		listed = name
	}
	return Hostnames{name, name}, listed
}

// Drift implements Wanted.
func (h Hostname) Drift(found HostnameState) (drift []string) {
	names, listed := h.Wanted(found)
	if found.Live != names.Live {
		drift = append(drift, "name")
	}
	if found.Boot != names.Boot {
		drift = append(drift, "another name at boot")
	}
	if found.Listed != listed {
		drift = append(drift, "its line in "+HostsFile)
	}
	return drift
}

// Effects implements Settling. The name that one machine had before is nothing to bring to another.
func (h Hostname) Effects(any, func([]byte) string) []schemas.Effect {
	effect := schemas.Effect{Verb: schemas.Sets, Thing: schemas.ThingIn("", "hostname", "")}
	if h.Restore != nil {
		effect.Verb = schemas.Releases
	}
	return []schemas.Effect{effect}
}
