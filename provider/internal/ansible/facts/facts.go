// Package facts gives a host's facts the names, types and order that they have in Ansible 2.20.
//
// A fact that Ansible would have and we lack is a vars.Refused, so that no default takes its place.
package facts

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Why a fact is refused.
const (
	isVolatile    = "changes by itself, so that no plan would ever be empty"
	isUnsupported = "is not supported"
	isUnknownHere = "cannot be found on this host as Ansible finds it"
)

// dict is a mapping of facts that knows its own name, for refusals.
type dict struct {
	*vars.Dict
	prefix string
}

func (d dict) child(key string) dict {
	child := dict{&vars.Dict{}, d.prefix + key + "."}
	d.Set(key, child.Dict)
	return child
}

func (d dict) refuse(why string, keys ...string) {
	for _, key := range keys {
		d.Set(key, vars.Refused{Err: fmt.Errorf("the fact %s%s %s; pass a value in `vars`, such as one from the data source system_info or system_cmd", d.prefix, key, why)})
	}
}

// setKnown refuses an empty value, which the job could not find.
func (d dict) setKnown(key, value string) {
	if value == "" {
		d.refuse(isUnknownHere, key)
	} else {
		d.Set(key, value)
	}
}

// setIfAny leaves an empty value undefined, as it is in Ansible.
func (d dict) setIfAny(key, value string) {
	if value != "" {
		d.Set(key, value)
	}
}

// Of is ansible_facts. Its key local is the variable ansible_local, which Ansible has there under its whole name.
func Of(state kinds.FactsState) *vars.Dict {
	d := dict{&vars.Dict{}, "ansible_"}
	if state.Linux != nil {
		d.setLinux(state.Linux)
	} else {
		d.refuse("is supported only on Linux", lists.Map(state.InterfaceNames, interfaceKey)...)
		d.refuse("is supported only on Linux", append(linuxNames(), otherSystemsNames...)...)
	}
	d.setPlatform(state)
	d.setDistribution(state.Distribution)
	d.setKnown("pkg_mgr", state.PackageManager)
	d.setKnown("service_mgr", state.ServiceManager)
	d.setUser(state.User)
	d.setHostKeys(state.HostKeys)
	d.child("dns").setResolver(state.Resolver)
	if d.child("local"); state.HasLocalFacts {
		d.refuse("comes from /etc/ansible/facts.d, which is not read", "local")
	}
	local, _ := d.Get("local")
	d.Set("ansible_local", local)
	d.refuse(isVolatile, volatileNames...)
	d.refuse(isUnsupported, unsupportedNames...)
	return d.Dict
}

var intel32 = regexp.MustCompile(`i[3-6]86|i86pc`)

func (d dict) setPlatform(state kinds.FactsState) {
	hostname, _, _ := strings.Cut(state.Nodename, ".")
	d.setKnown("system", state.System)
	d.setKnown("kernel", state.Kernel)
	d.setKnown("kernel_version", state.KernelVersion)
	d.setKnown("machine", state.Machine)
	d.setKnown("nodename", state.Nodename)
	d.setKnown("hostname", hostname)
	switch {
	case state.System == "AIX", state.System == "OpenBSD":
		d.refuse(isUnknownHere, "architecture")
	case intel32.MatchString(state.Machine):
		d.Set("architecture", "i386")
	default:
		d.setKnown("architecture", state.Machine)
	}
	if state.FQDN == "" {
		d.refuse("needs getent on the host, and its name server to answer within 5 seconds", "fqdn", "domain")
		return
	}
	_, domain, _ := strings.Cut(state.FQDN, ".")
	d.Set("fqdn", state.FQDN)
	d.Set("domain", domain)
}

func (d dict) setDistribution(distribution *kinds.FactsDistribution) {
	if distribution == nil {
		d.refuse("is not supported on this host's distribution", distributionNames...)
		return
	}
	d.Set("distribution", distribution.Name)
	d.Set("distribution_version", distribution.Version)
	d.Set("distribution_major_version", distribution.Major)
	d.setIfAny("distribution_minor_version", distribution.Minor)
	d.Set("distribution_release", distribution.Release)
	d.Set("os_family", distribution.Family)
}

func (d dict) setUser(user *kinds.FactsUser) {
	if user == nil {
		d.refuse(isUnknownHere, userNames...)
		return
	}
	d.Set("user_id", user.Name)
	d.Set("user_uid", user.UID)
	d.Set("user_gid", user.GID)
	d.Set("user_gecos", user.Gecos)
	d.Set("user_dir", user.Home)
	d.Set("user_shell", user.Shell)
}

func (d dict) setHostKeys(keys map[string]kinds.FactsHostKey) {
	if len(keys) == 0 { // Ansible would look in other folders too.
		d.refuse(isUnknownHere, hostKeyNames()...)
	}
	for _, algorithm := range lists.Keys(keys) {
		d.Set("ssh_host_key_"+algorithm+"_public", keys[algorithm].Key)
		d.Set("ssh_host_key_"+algorithm+"_public_keytype", keys[algorithm].Type)
	}
}

// setResolver takes the lines of resolv.conf. Name servers add up, and of any other setting the last counts.
func (d dict) setResolver(lines []string) {
	var servers []string
	for _, line := range lines {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		switch setting, values := words[0], words[1:]; setting {
		case "nameserver":
			servers = append(servers, values...)
			d.Set("nameservers", vars.List(servers))
		case "domain":
			d.setIfAny(setting, cmp.Or(values...))
		case "search", "sortlist":
			d.Set(setting, vars.List(values))
		case "options":
			options := d.child(setting)
			for _, option := range values {
				name, value, _ := strings.Cut(option, ":")
				options.Set(name, true)
				options.setIfAny(name, value)
			}
		}
	}
}
