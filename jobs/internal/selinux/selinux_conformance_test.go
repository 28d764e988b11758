package selinux_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var missing = []schemas.Drift{schemas.DriftMissing}

func TestBooleanConforms(t *testing.T) {
	jobstest.Run(t, "selinux_boolean", []jobstest.Case{{
		Name: "the policy's default", Needs: jobstest.Kernel,
		Spec: kinds.SELinuxBoolean{Name: "httpd_can_network_connect", Value: new(true)}, Drift: []schemas.Drift{"value"},
		Probe:  "getsebool httpd_can_network_connect; grep -h ^httpd /var/lib/selinux/*/active/booleans.local",
		Want:   "httpd_can_network_connect --> on httpd_can_network_connect=1",
		Damage: []jobstest.Damage{{Script: "setsebool httpd_can_network_connect off", Drift: []schemas.Drift{"value"}}},
	}})
}

func TestContextConforms(t *testing.T) {
	jobstest.Run(t, "selinux_context", []jobstest.Case{{
		Name: "above a narrower one", Needs: jobstest.Kernel,
		Given: `mkdir -p /var/site/uploads /var/site-old; touch /var/site/page; chcon -t etc_t /var/site-old; chcon -t container_file_t /var/site/page
semanage fcontext -a -t httpd_sys_rw_content_t '/var/site/uploads(/.*)?'; restorecon /var/site/uploads`,
		Spec: kinds.SELinuxContext{Pattern: "/var/site(/.*)?", Type: "httpd_sys_content_t"}, Drift: missing,
		Probe:  "stat -c %C /var/site /var/site/page /var/site/uploads /var/site-old | cut -d: -f3",
		Want:   "httpd_sys_content_t httpd_sys_content_t httpd_sys_rw_content_t etc_t",
		Damage: []jobstest.Damage{{Script: "chcon -R -t etc_t /var/site", Drift: []schemas.Drift{schemas.DriftLabel}}},
		Undone: "var_t var_t httpd_sys_rw_content_t etc_t",
	}})
}

func TestPortConforms(t *testing.T) {
	jobstest.Run(t, "selinux_port", []jobstest.Case{{
		Name: "one that the policy assigns", Needs: jobstest.Kernel,
		Spec: kinds.SELinuxPort{Protocol: "tcp", Port: "8080", Type: "ssh_port_t"}, Drift: missing,
		Probe:  "grep -h ^portcon /var/lib/selinux/*/active/ports.local",
		Want:   "portcon tcp 8080 system_u:object_r:ssh_port_t:s0",
		Damage: []jobstest.Damage{{Script: "semanage port -m -p tcp -t http_port_t 8080", Drift: []schemas.Drift{"type"}}},
	}})
}

func TestWhatThePolicyLacks(t *testing.T) {
	rig.OnVM(t, func(r rig.Rig) {
		r.Refuses(kinds.SELinuxBoolean{Name: "nonsense", Value: new(true)}, "no such boolean")
		r.Refuses(kinds.SELinuxPort{Protocol: "udp", Port: "9000-9010", Type: "etc_t"}, "no such type for ports")
		r.Refuses(kinds.SELinuxContext{Pattern: "/srv/x", Type: "nonsense_t"}, "no such type for files")
		ports := kinds.SELinuxPort{Protocol: "udp", Port: "9000-9010", Type: "http_port_t"}
		r.Changes(ports)
		r.As("plain").Refuses(ports, "set sudo = true")
	})
}

func TestWhereSELinuxIsOff(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Prints("[ ! -e /sys/fs/selinux/enforce ]", "")
	r.Refuses(kinds.SELinuxBoolean{Name: "httpd_can_network_connect", Value: new(false)}, "SELinux is disabled")
	r.Refuses(kinds.SELinuxPort{Protocol: "tcp", Port: "8080", Type: "http_port_t"}, "SELinux is disabled")
	r.Refuses(kinds.SELinuxContext{Pattern: "/srv(/.*)?", Type: "var_t"}, "SELinux is disabled")
	r.ExpectStatus(r.Converge(kinds.SELinuxContext{Pattern: "/srv(/.*)?", Ensure: schemas.Absent}), schemas.Unchanged)
}
