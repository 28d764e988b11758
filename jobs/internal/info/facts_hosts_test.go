package info_test

import (
	"reflect"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas/kinds"
)

// Ansible cannot run on BusyBox. The provider's tests compare it with Debian, which has the same kernel.
func TestAnsibleFactsOnBusyBox(t *testing.T) {
	t.Parallel()
	ask := func(r rig.Rig) kinds.FactsState {
		return rig.Before[kinds.FactsState](r, r.As("plain").Observe(kinds.Facts{}))
	}
	debian := rig.Start(t, lab.Options{})
	full, box := ask(debian), ask(rig.Start(t, lab.Options{Flavor: lab.BusyBox}))
	shared := func(s kinds.FactsState) []any {
		return []any{s.KernelVersion, s.User.Name, s.User.UID, s.Linux.MemoryMB, *s.Linux.Processors, s.Linux.Network.Route4, len(s.Linux.Network.Interfaces)}
	}
	if !reflect.DeepEqual(shared(full), shared(box)) {
		t.Errorf("Debian has %+v, BusyBox %+v", shared(full), shared(box))
	}
	if box.Distribution != nil || box.FQDN != "" {
		t.Errorf("without a known ID and getent, got %+v and %q", box.Distribution, box.FQDN)
	}

	// 124 is what timeout ends with.
	for status, want := range map[string]string{"2": debian.Host.Name, "124": ""} {
		debian.Prints(`printf '#!/bin/sh\nexit `+status+`\n' >/usr/bin/getent`, "")
		if got := ask(debian).FQDN; got != want {
			t.Errorf("when getent ends with %s, the full name is %q, want %q", status, got, want)
		}
	}
}
