package batch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// withUnits starts a host with disabled units, whose systemctl is slow enough for jobs to meet.
func withUnits(t *testing.T) rig.Rig {
	r := rig.Start(t, lab.Options{Flavor: lab.Systemd})
	r.Prints(`cd /etc/systemd/system; for n in $(seq 0 19); do
printf '[Service]\nExecStart=/bin/sleep 1d\n[Install]\nWantedBy=multi-user.target\n' >unit$n.service; done; systemctl daemon-reload`, "")
	logCalls(r, "systemctl", `case "$*" in *daemon-reload) sleep 2 ;; show*) sleep 0.2 ;; esac`)
	return r
}

func enabled(name string) kinds.Service {
	return kinds.Service{Name: kinds.ServiceName(name), ServiceSettings: kinds.ServiceSettings{Enabled: kinds.SwitchOn}}
}

func TestServicesShareAReload(t *testing.T) {
	t.Parallel()
	r := withUnits(t)
	var requests []rig.Request
	for n := range jobs {
		requests = append(requests, r.Request(schemas.Converge, enabled(fmt.Sprint("unit", n))))
	}
	expectOutcomes(r, r.DoAll(requests...), jobs, 0, 0)
	expectFewWrites(r, "daemon-reload")
	r.Prints("systemctl show -p Wants --value multi-user.target | grep -o 'unit[0-9]*.service' | wc -l", "20\n")
}

func TestUnitsLookTheSameTogetherAsAlone(t *testing.T) {
	t.Parallel()
	r := withUnits(t)
	r.Prints(`cd /etc/systemd/system
sed s/multi-user/graphical/ unit0.service >each@.service
printf '[Service]\nExecStart=/bin/sleep 1d\n' >static.service
printf '[Install]\nAlso=unit1.service\n' | cat static.service - >indirect.service
echo Alias=other.service >>unit2.service
mkdir unit3.service.d; printf '[Install]\nWantedBy=timers.target\n' >unit3.service.d/more.conf
systemctl -q enable unit1 unit2 unit3 unit4 each@a; systemctl start unit4 unit5; systemctl -q mask masked
sed -i s/multi-user/graphical/ unit4.service`, "")
	plain := []string{"unit0", "unit1", "unit2", "unit3", "unit4", "unit5", "each@a", "each@b", "static", "indirect", "other", "unit6"}
	for name, units := range map[string][]string{"plain": plain, "odd": append([]string{"unit7", "missing", "masked"}, plain...)} {
		var requests []rig.Request
		for _, unit := range units {
			requests = append(requests, r.Request(schemas.Observe, enabled(unit)))
		}
		r.Prints("rm -f /tmp/calls", "")
		results := r.DoAll(requests...)
		if name == "plain" {
			expectFewWrites(r, "show ")
		}
		var found []string
		for _, result := range results {
			found = append(found, fmt.Sprint(result.Status, string(result.Before)))
		}
		for _, unit := range units {
			if alone := r.Observe(enabled(unit)); !slices.Contains(found, fmt.Sprint(alone.Status, string(alone.Before))) {
				t.Errorf("%s alone is %s %s, but the %s units are:\n%s", unit, alone.Status, alone.Before, name, strings.Join(found, "\n"))
			}
		}
	}
}
