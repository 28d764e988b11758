package system_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// withZones adds two zones that are always 3 and 5 hours east, since BusyBox has none, and takes the host's own away.
const withZones = `mkdir -p /usr/share/zoneinfo/Lab; cd /usr/share/zoneinfo/Lab; rm -f /etc/localtime /etc/timezone
zone() { printf TZif; head -c 32 /dev/zero; printf '\0\0\0\1\0\0\0\4\0\0'"$1"'\0\0LAB\0'; }
zone '\52\60' >Three; zone '\106\120' >Five
`

func TestTimezoneConforms(t *testing.T) {
	const (
		// The date of uutils cannot read so plain a zone.
		probe  = `readlink /etc/localtime; date +%z || python3 -c 'import time; print(time.strftime("%z"))'; cat /etc/timezone`
		linked = "/usr/share/zoneinfo/Lab/Three +0300"
		noLink = "/etc/localtime is no link to a zone"
		stale  = "another name in /etc/timezone"
	)
	spec := kinds.Timezone{Name: "Lab/Three"}
	moved := jobstest.Damage{Script: "ln -sf /usr/share/zoneinfo/Lab/Five /etc/localtime", Drift: []schemas.Drift{"name"}}
	jobstest.Run(t, "timezone", []jobstest.Case{{
		Name:  "a relative link, and /etc/timezone",
		Given: withZones + "ln -s ../usr/share/zoneinfo/Lab/Five /etc/localtime; echo Lab/Five >/etc/timezone",
		Spec:  spec, Drift: []schemas.Drift{"name", stale},
		Probe: probe, Want: linked + " Lab/Three",
		Damage: []jobstest.Damage{
			moved,
			{Script: "echo UTC >/etc/timezone", Drift: []schemas.Drift{stale}},
			{Script: "ln -sf /usr/share/zoneinfo/Lab /etc/localtime", Drift: []schemas.Drift{noLink}},
			{Script: "ln -sf localtime /etc/localtime", Drift: []schemas.Drift{noLink}},
		},
	}, {
		Name:  "a copy, and an empty /etc/timezone",
		Given: withZones + "cp Five /etc/localtime; chown 0:1 /etc/localtime; chmod 444 /etc/localtime; : >/etc/timezone",
		Spec:  spec, Drift: []schemas.Drift{noLink, stale},
		Probe: probe, Want: linked + " Lab/Three",
		Damage: []jobstest.Damage{moved},
	}, {
		Name:  "neither file",
		Given: withZones,
		Spec:  spec, Drift: []schemas.Drift{noLink},
		Probe: probe, Want: linked,
		Damage: []jobstest.Damage{{Script: "rm /etc/localtime", Drift: []schemas.Drift{noLink}}},
	}, {
		Name: "as timedatectl sees it", Needs: jobstest.Systemd,
		Given: "timedatectl set-timezone Asia/Tokyo; echo Asia/Tokyo >/etc/timezone",
		Spec:  kinds.Timezone{Name: "Europe/Berlin"}, Drift: []schemas.Drift{"name", stale},
		Probe: "timedatectl show -p Timezone --value", Want: "Europe/Berlin",
		Damage: []jobstest.Damage{{Script: "timedatectl set-timezone Asia/Seoul; echo Asia/Seoul >/etc/timezone", Drift: []schemas.Drift{"name", stale}}},
	}})
}

func TestTimezoneRefusals(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	for _, name := range []kinds.ZoneName{"Europe/Atlantis", "Europe", "leapseconds"} {
		r.Refuses(kinds.Timezone{Name: name}, "install the package tzdata")
	}
	r.Prints("readlink /etc/localtime; cat /etc/timezone", "/usr/share/zoneinfo/Etc/UTC\nEtc/UTC\n")
	r.Prints("rm /etc/localtime; mkdir /etc/localtime", "")
	r.Refuses(kinds.Timezone{Name: "UTC"}, "move it away")
}
