package kinds

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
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
	Name DNSName `json:"name,omitempty" attr:"optional,by_host,rendered,one_of=name_by_host"`
	// Restore makes the job an undo: it brings back these names, and takes its line out of HostsFile.
	Restore *Hostnames `json:"restore,omitempty"`
}

// Hostnames are the kernel's name, and the one in HostnameFile, if any.
type Hostnames struct {
	Live string `json:"live" attr:"reports=name"`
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

var _ = catalog.Register[Hostname, HostnameState](catalog.Resource{
	Doc: "A Linux host's name for itself, both now and, through `/etc/hostname`, after a boot. A plan shows a difference in either.\n\n" +
		"sudo and other programs need the name to have an address. If neither `/etc/hosts` nor DNS gives it one, `/etc/hosts` gets the line `127.0.1.1 " +
		"NAME # tfsystem[hostname]`; its other lines stay. Only a name that is set both ways and has an address can be imported. " +
		"cloud-init or a DHCP client that is told to set the name will fight over it.\n\n" +
		"Destroy brings back the name that the resource found, if it changed that, and takes its line out.",
	ImportKey: "hostname",
	Attributes: catalog.Docs{
		"name":         "A short or fully qualified name of up to 64 bytes.",
		"name_by_host": "In place of `name`: one for each host, by what `hosts` or the group calls it. Every member needs one.",
	},
})

var _ interface {
	catalog.Custom[HostnameState]
	schemas.CrossChecker
} = Hostname{}

func (Hostname) Kind() string { return "hostname" }

// Key is constant, since a host has only one.
func (Hostname) Key() string { return "hostname" }

func (Hostname) Locks() []string { return []string{HostnameFile, HostsFile} }

// CrossCheck is lenient, since names to restore need not be ones that could be asked for.
func (h Hostname) CrossCheck() error {
	if h.Restore != nil && strings.ContainsAny(h.Restore.Live+h.Restore.Boot, "\n\x00") {
		return schemas.Invalidf("restore", "must hold names of one line, not %q", *h.Restore)
	}
	return nil
}

var hostnameLabel = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

// DNSName is a short or a fully qualified name.
type DNSName string

func (n DNSName) Check() error {
	if len(n) > maxHostname {
		return fmt.Errorf("is %d bytes long; the limit is %d", len(n), maxHostname)
	}
	for label := range strings.SplitSeq(string(n), ".") {
		if !hostnameLabel.MatchString(label) {
			return fmt.Errorf(`must be letters, digits and inner hyphens, as in "web-1" or "web-1.example.com", not %q`, n)
		}
	}
	return nil
}

// Wanted is the state to reach. A line that was once needed stays.
func (h Hostname) Wanted(found HostnameState) (names Hostnames, listed string) {
	if h.Restore != nil {
		return *h.Restore, ""
	}
	name := cmp.Or(string(h.Name), found.Live)
	if !found.Resolves || found.Listed == name {
		listed = name
	}
	return Hostnames{name, name}, listed
}

func (h Hostname) Drift(found HostnameState) []schemas.Drift {
	names, listed := h.Wanted(found)
	var drift drifts
	drift.note(found.Live != names.Live, "name")
	drift.note(found.Boot != names.Boot, "another name at boot")
	drift.note(found.Listed != listed, "its line in "+HostsFile)
	return drift
}

func (h Hostname) Declare(change catalog.Change[HostnameState]) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	name := schemas.Declaration{Thing: "hostname", Wants: wants(map[string]string{"name": string(h.Name)}), Opaque: true}
	if looked && len(h.Drift(found)) > 0 {
		name.Undo, name.Amends = schemas.StepOf(Hostname{Restore: &found.Hostnames}), change.Earlier(name.Thing) == nil
	}
	return []schemas.Declaration{name}
}

// Effects leaves out the name that one machine had before, which is nothing to bring to another.
func (h Hostname) Effects(HostnameState, catalog.Digester) []schemas.Effect {
	effect := schemas.Effect{Verb: schemas.Sets, Thing: schemas.ThingIn("", "hostname", "")}
	if h.Restore != nil {
		effect.Verb = schemas.Releases
	}
	return []schemas.Effect{effect}
}
