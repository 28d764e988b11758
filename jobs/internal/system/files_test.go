package system

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	spec := kinds.Sysctl{Name: "net/ipv4/conf/eth0.100/rp_filter"}
	for _, text := range []string{
		"net.ipv4.conf.eth0/100.rp_filter=1 2",
		"# net/ipv4/conf/eth0.100/rp_filter = 3\r\n  -net/ipv4/conf/eth0.100/rp_filter =\t1\t2 \r\n\r\n",
		assignment(spec, "0") + assignment(spec, "1 2") + "; other = 4\n",
	} {
		if value, sets := lastValue(text, spec); !sets || value != "1 2" {
			t.Errorf("%q sets %q, %v", text, value, sets)
		}
	}
}

func TestTheOrderOfABoot(t *testing.T) {
	var order []string
	for _, file := range inBootOrder([]string{"/etc/sysctl.d/9.conf", "", "/usr/lib/sysctl.d/1.conf", "", "/usr/lib/sysctl.d/9.conf", "", kinds.SysctlConf, ""}) {
		order = append(order, file.name)
	}
	if want := []string{"/usr/lib/sysctl.d/1.conf", "/etc/sysctl.d/9.conf", kinds.SysctlConf}; !slices.Equal(order, want) {
		t.Errorf("got %q", order)
	}
}

func FuzzSysctlFile(f *testing.F) {
	f.Add("vm.swappiness = 1\r\n# vm.swappiness=2\nvm/swappiness=3")
	f.Fuzz(func(t *testing.T, text string) {
		spec := kinds.Sysctl{Name: "vm.swappiness"}
		disabled := disable(text, spec)
		if _, sets := lastValue(disabled, spec); sets {
			t.Errorf("%q still sets it", disabled)
		}
		if back := enable(disabled, spec); back != text && !strings.Contains(text, disabledMark) {
			t.Errorf("came back as %q", back)
		}
	})
}

func FuzzHostsFile(f *testing.F) {
	f.Add("127.0.0.1 localhost\r\n127.0.1.1 old" + hostsMark + "\n::1 WEB.example # why")
	f.Fuzz(func(t *testing.T, text string) {
		edited := withListed(text, "web.example")
		if listed, _ := readHosts(edited, "web.example"); listed != "web.example" {
			t.Errorf("%q lists %q", edited, listed)
		}
		if back := withListed(edited, ""); !strings.Contains(text, hostsMark) && back != text && back != text+"\n" {
			t.Errorf("came back as %q", back)
		}
	})
}
