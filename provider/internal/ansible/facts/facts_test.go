package facts_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/tfsystem/provider/internal/ansible/facts"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas/kinds"
)

func show(value vars.Value) string {
	var parts []string
	switch value := value.(type) {
	case *vars.Dict:
		for key, item := range value.All() {
			parts = append(parts, fmt.Sprint(key, "=", show(item)))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []vars.Value:
		for _, item := range value {
			parts = append(parts, show(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case vars.Refused:
		return "refused"
	}
	return fmt.Sprint(value)
}

func expect(t *testing.T, state kinds.FactsState, want map[string]string) {
	t.Helper()
	all := facts.Of(state)
	for name, want := range want {
		if got, _ := all.Get(name); show(got) != want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, show(got), want)
		}
	}
}

func TestAliasesAndSecondaryAddresses(t *testing.T) {
	network := &kinds.FactsNetwork{
		Route4: kinds.FactsRoute{Gateway: "10.0.0.9", Interface: "br-a", Source: "10.0.0.1"},
		Route6: kinds.FactsRoute{Interface: "br-a", Source: "2001:db8::9"},
		Interfaces: []kinds.FactsInterface{{
			Name: "br-a", Type: "bridge", MAC: "02:01", MTU: 1400, Active: true,
			IPv4: []kinds.FactsAddress{
				{Address: "10.0.0.1", Prefix: 8, Label: "br-a"},
				{Address: "192.0.2.130", Prefix: 25, Label: "br-a:1"},
				{Address: "10.0.0.2", Prefix: 8, Label: "br-a", Secondary: true},
			},
			IPv6: []kinds.FactsAddress{{Address: "2001:db8::9", Prefix: 64, Scope: "global", Temporary: true}},
		}},
	}
	const subnet = "broadcast= netmask=255.0.0.0 network=10.0.0.0 prefix=8"
	expect(t, kinds.FactsState{Linux: &kinds.FactsLinux{Network: network}}, map[string]string{
		"interfaces":         "[br-a br-a_1]",
		"all_ipv4_addresses": "[10.0.0.1 192.0.2.130 10.0.0.2]",
		"all_ipv6_addresses": "refused",
		"default_ipv4":       "{gateway=10.0.0.9 interface=br-a address=10.0.0.1 " + subnet + " macaddress=02:01 mtu=1400 type=bridge alias=br-a}",
		"default_ipv6":       "{interface=br-a address=refused prefix=64 scope=global macaddress=02:01 mtu=1400 type=bridge}",
		"br_a_1":             "{ipv4={address=192.0.2.130 broadcast= netmask=255.255.255.128 network=192.0.2.128 prefix=25}}",
		"br_a": "{device=br-a macaddress=02:01 mtu=1400 active=true type=bridge interfaces=refused id=refused stp=refused promisc=false " +
			"ipv4={address=10.0.0.1 " + subnet + "} ipv6=refused ipv4_secondaries=[{address=10.0.0.2 " + subnet + "}]}",
	})
}

func TestWhatIsNotKnownIsRefused(t *testing.T) {
	want := map[string]string{"hostname": "{{ a }}"}
	for name := range strings.FieldsSeq(`fqdn domain os_family distribution_minor_version pkg_mgr default_ipv4 memtotal_mb processor_vcpus
		virtualization_type product_name user_id local ansible_local date_time env`) {
		want[name] = "refused"
	}
	state := kinds.FactsState{Nodename: "{{ a }}.b", HasLocalFacts: true, Linux: &kinds.FactsLinux{}}
	expect(t, state, want)

	state.Linux, state.InterfaceNames = nil, []string{"en0"}
	want["en0"], want["selinux"] = "refused", "refused"
	expect(t, state, want)

	refused, _ := facts.Of(state).Get("date_time")
	if got := refused.(vars.Refused).Err.Error(); !strings.HasPrefix(got, "the fact ansible_date_time changes by itself") {
		t.Errorf("got %s", got)
	}
}

func TestIsName(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "os_family hostname user_id eth0 enp3s0f1_1 local distribution_major_version ssh_host_key_rsa_public",
		false: "host user port become become_user ssh_port ssh_private_key_file python_interpreter managed facts play_hosts check_mode role_names",
	} {
		for name := range strings.FieldsSeq(names) {
			if facts.IsName(name) != want {
				t.Errorf("IsName(%s) is not %v", name, want)
			}
		}
	}
}
