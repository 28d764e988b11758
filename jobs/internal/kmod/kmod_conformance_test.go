package kmod_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func loaded(name kinds.ModuleName, options kinds.ModuleOptions) kinds.KernelModule {
	return kinds.KernelModule{Name: name, State: kinds.ModuleLoaded, Options: options}
}

func blocked(name kinds.ModuleName) kinds.KernelModule {
	return kinds.KernelModule{Name: name, State: kinds.ModuleBlocked}
}

func TestKernelModuleConforms(t *testing.T) {
	jobstest.Run(t, "kernel_module", []jobstest.Case{{
		Name: "loaded", Needs: jobstest.Kernel,
		Spec:  loaded("loop", kinds.ModuleOptions{"max-part": "7"}),
		Drift: []schemas.Drift{"not loaded", "not loaded at boot", "another max-part at boot"},
		Probe: "cat /sys/module/loop/parameters/max_part; grep -hx loop /etc/modules-load.d/*", Want: "7 loop",
		Damage: []jobstest.Damage{
			{Script: "rmmod loop; modprobe loop max_part=3", Drift: []schemas.Drift{"another max-part"}},
			{Script: "rm /etc/modules-load.d/*loop*", Drift: []schemas.Drift{"not loaded at boot"}},
		},
	}, {
		Name: "blocked, despite a softdep", Needs: jobstest.Kernel,
		Given: "echo 'softdep crc-itu-t pre: veth' >/etc/modprobe.d/soft.conf; modprobe crc-itu-t",
		Spec:  blocked("crc-itu-t"), Drift: []schemas.Drift{"loaded", "not blocked"},
		Probe: "grep -o ^crc_itu_t /proc/modules || modprobe crc_itu_t || echo refused", Want: "refused",
		Damage: []jobstest.Damage{{Script: "modprobe --ignore-install crc_itu_t", Drift: []schemas.Drift{"loaded"}}},
	}})
}

func TestModulesThatCannotChange(t *testing.T) {
	rig.OnVM(t, func(r rig.Rig) {
		r.Prints("modprobe veth; ip link add type veth; ip link set veth0 up; echo 'blacklist udf' >/etc/modprobe.d/site.conf", "")
		r.Refuses(blocked("virtio_net"), "drives the device")
		r.Refuses(blocked("veth"), "a network interface")
		r.Refuses(blocked("ext4"), "built into this kernel")
		r.ExpectStatus(r.Converge(loaded("ext4", nil)), schemas.Unchanged)
		r.Refuses(loaded("no_such_module", nil), "has no such module")
		r.Refuses(loaded("rtnl-link-bond", nil), `set name = "bonding"`)
		r.Refuses(loaded("udf", nil), "is blocked by /etc/modprobe.d/site.conf")
		r.Refuses(loaded("loop", kinds.ModuleOptions{"nonsense": "1"}), "has no parameter nonsense")
		r.Refuses(loaded("loop", kinds.ModuleOptions{"max_part": "many"}), "refuses its options")
		r.Prints("find /etc/mod* -name '*tfsystem*'", "")

		r.Changes(blocked("no_such_module"), blocked("nf_conntrack"))
		r.Changes(loaded("nf_conntrack", kinds.ModuleOptions{"acct": "true"}))
		r.Prints("modprobe nf_nat; cat /sys/module/nf_conntrack/parameters/acct", "Y\n")
		r.Changes(loaded("nf_conntrack", kinds.ModuleOptions{"acct": "0"}))
		r.Refuses(loaded("nf_conntrack", kinds.ModuleOptions{"acct": "0", "expect_hashsize": "4096"}), "at the next boot")
		undo := kinds.KernelModule{Name: "nf_conntrack", Ensure: schemas.Absent, Loaded: new(false)}
		if reason := undo.Leaves(rig.Before[kinds.KernelModuleState](r, r.Converge(undo))); reason == "" {
			r.T.Fatal("the undo gives no reason for leaving it")
		}
		r.Prints("cat /sys/module/nf_conntrack/parameters/acct; find /etc/mod* -name '*conntrack*'", "N\n")
	})
}

// No kernel has this module, so nothing reaches the one that the host shares.
func TestModuleOnAHostWithoutKmod(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	spec := blocked("no-such-module")
	r.As("plain").Refuses(spec, "set sudo = true")
	r.Refuses(loaded(spec.Name, nil), "install kmod")
	r.Changes(spec)
	r.Prints("grep -h ^install /etc/modprobe.d/*", "install no_such_module /bin/false\n")
	r.ExpectStatus(r.Converge(blocked("no_such_module")), schemas.Unchanged)
	r.Changes(kinds.KernelModule{Name: spec.Name, Ensure: schemas.Absent})
	r.Prints("find /etc/modprobe.d -name '*tfsystem*'", "")
}
