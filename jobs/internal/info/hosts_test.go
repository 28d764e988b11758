package info_test

import (
	"reflect"
	"slices"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestInfoOnRealHosts(t *testing.T) {
	ask := func(r rig.Rig) kinds.InfoState {
		return rig.Before[kinds.InfoState](r, r.As("plain").Observe(kinds.Info{}))
	}
	debian := rig.Start(t, lab.Options{})
	name := debian.Host.Name
	debian.Prints("echo 127.0.1.1 "+name+".example.test "+name+" >>/etc/hosts", "")
	full, box := ask(debian), ask(rig.Start(t, lab.Options{Flavor: lab.BusyBox}))
	for _, found := range []kinds.InfoState{full, box} {
		if found.CPUs < 1 || found.MemoryBytes < 1<<20 || found.Kernel == "" || found.Arch == "" || found.Groups[0].Name != "root" ||
			!slices.ContainsFunc(found.Mounts, func(m kinds.InfoMount) bool { return m.Path == "/" && m.Type == "overlay" }) ||
			len(found.Interfaces) == 0 || !slices.Contains(found.Interfaces[0].IPv4, "127.0.0.1/8") {
			t.Errorf("got %+v", found)
		}
	}
	// The two share a kernel, so their different tools must agree.
	shared := func(s kinds.InfoState) []any { return []any{s.PrimaryIPv4, s.PrimaryIPv6, s.Interfaces[0], s.Disks} }
	if t.Log(shared(full)); !reflect.DeepEqual(shared(full), shared(box)) || full.FQDN != name+".example.test" || box.FQDN != box.Hostname {
		t.Errorf("Debian is %s with %+v, BusyBox %s with %+v", full.FQDN, shared(full), box.FQDN, shared(box))
	}

	debian.Prints("rm /usr/bin/ip /usr/lib/os-release", "")
	if bare := ask(debian); bare.Interfaces != nil || bare.PrimaryIPv4 != "" || bare.OS.ID != "" || bare.CPUs != full.CPUs {
		t.Errorf("without ip and os-release, got %+v", bare)
	}
}

// The host only claims to be FreeBSD, which cannot run here.
func TestAnotherSystemGetsNoFacts(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Prints(`printf '#!/bin/sh\necho FreeBSD box 14.2-RELEASE amd64\n' >/usr/bin/uname`, "")
	r.ExpectFailure(r.Observe(kinds.Info{}), schemas.CodeUnsupported)
	r.ExpectFailure(r.Observe(kinds.Timezone{Name: "UTC"}), schemas.CodeUnsupported)
}
