package firewall_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestFirewallRuleConforms(t *testing.T) {
	missing, notInEffect := []schemas.Drift{schemas.DriftMissing}, []schemas.Drift{"not in effect"}
	const stopUfw = "! grep -q ENABLED=yes /etc/ufw/ufw.conf || ufw disable\n"
	const ufwProbe = "cat /etc/ufw/user.rules /etc/ufw/user6.rules | grep -o '^### tuple.* 808[01] .*' | cut -d' ' -f4,6,9; knock "
	jobstest.Run(t, "firewall_rule", []jobstest.Case{{
		Name: "ufw", Needs: jobstest.Kernel,
		Given: network + startUfw,
		Spec:  rule("allow", "8080"), Drift: missing,
		Probe: ufwProbe + "near:8080 six:8080", Want: "allow 8080 0.0.0.0/0 allow 8080 ::/0 open open",
		Damage: []jobstest.Damage{
			{Script: "ip6tables -D ufw6-user-input -p tcp --dport 8080 -j ACCEPT", Drift: notInEffect},
			{Script: "ufw deny 8080/tcp", Drift: []schemas.Drift{"action"}},
		},
	}, {
		Name: "ufw, with another action", Needs: jobstest.Kernel,
		Given: network + startUfw + "ufw allow proto tcp from 192.0.2.0/24 to any port 8081 comment 'by hand'",
		Spec:  rule("reject", "8081,192.0.2.0/24"), Drift: []schemas.Drift{"action"},
		Probe: ufwProbe + "near:8081", Want: "reject 8081 192.0.2.0/24 refused",
		Damage: []jobstest.Damage{{Script: "iptables -I ufw-user-input -p tcp --dport 8081 -j ACCEPT", Drift: notInEffect}},
	}, {
		Name: "firewalld, before it starts", Needs: jobstest.Kernel,
		Given: stopUfw + trimFirewalld,
		Spec:  with(rule("deny", "8000-8100/udp,2001:db8::/32@work"), func(r *kinds.FirewallRule) { r.Manager = kinds.Firewalld }), Drift: missing,
		Probe: "grep -so -e 'address=[^/]*/..' -e 'port=.*00' -e '<drop' /etc/firewalld/zones/work.xml", Want: `address="2001:db8::/32 port="8000-8100 <drop`,
		Damage: []jobstest.Damage{{Script: "sed -i s/drop/accept/ /etc/firewalld/zones/work.xml", Drift: []schemas.Drift{"action"}}},
		Leaves: []string{"/etc/firewalld/zones"},
	}, {
		Name: "firewalld", Needs: jobstest.Kernel,
		Given: network + stopUfw + startFirewalld,
		Spec:  rule("allow", "8082"), Drift: missing,
		Probe: "grep -so 'port port=.8082' /etc/firewalld/zones/public.xml; knock far:8082", Want: `port port="8082 open`,
		Damage: []jobstest.Damage{
			{Script: "firewall-cmd --remove-port 8082/tcp", Drift: notInEffect},
			{Script: "firewall-cmd --permanent --remove-port 8082/tcp", Drift: []schemas.Drift{"not set at boot"}},
		},
		Leaves: []string{"/etc/firewalld/zones"},
	}})
}
