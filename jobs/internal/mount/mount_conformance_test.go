package mount_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestMountConforms(t *testing.T) {
	missing := []schemas.Drift{schemas.DriftMissing}
	jobstest.Run(t, "mount", []jobstest.Case{{
		Name:  "only in fstab",
		Given: `printf '# static\r\n/dev/x /srv/a\\040b/inner ext4 ro\r\n' >/etc/fstab`,
		Spec:  kinds.Mount{Path: "/srv/a b", Device: "LABEL=my disk", Type: "xfs", Options: []string{"noatime"}, Pass: new(kinds.MountPass(2)), Mounted: new(false)},
		Drift: missing,
		Probe: "grep -v '^#' /etc/fstab; ls -d /srv/a*",
		Want:  `LABEL=my\040disk /srv/a\040b xfs noatime,noauto,nofail 0 2 /dev/x /srv/a\040b/inner ext4 ro /srv/a b`,
		Damage: []jobstest.Damage{
			{Script: "sed -i 's/xfs noatime/ext4 ro/' /etc/fstab", Drift: []schemas.Drift{"type", "options"}},
			{Script: "sed -i s/,noauto// /etc/fstab", Drift: []schemas.Drift{"the entry in /etc/fstab"}},
			{Script: `printf '%s\n' 'other /srv/a\040b/ xfs' >>/etc/fstab`, Drift: []schemas.Drift{"the entry in /etc/fstab"}},
		},
	}, {
		Name: "a disk", Needs: jobstest.Kernel,
		Given: disk("data"),
		Spec:  mount("/mnt/new/data", "LABEL=data", "ext4", "noatime", "nodev"), Drift: missing,
		Probe: "findmnt -no VFS-OPTIONS /mnt/new/data; grep data /etc/fstab; ls /mnt", Want: "rw,nodev,noatime LABEL=data /mnt/new/data ext4 noatime,nodev 0 0 new",
		Damage: []jobstest.Damage{
			{Script: "umount /mnt/new/data", Drift: []schemas.Drift{"mounted"}},
			{Script: "mount -o remount,ro,dev /mnt/new/data", Drift: []schemas.Drift{"mounted without nodev,rw"}},
			{Script: "mount -t tmpfs other /mnt/new/data", Drift: []schemas.Drift{"something else is mounted"}},
		},
	}, {
		Name: "the options of /proc", Needs: jobstest.Kernel,
		Spec: mount("/proc", "", "", "nosuid", "nodev", "noexec", "hidepid=2"), Drift: missing,
		Probe:  "findmnt -no OPTIONS /proc; grep proc /etc/fstab",
		Want:   "rw,nosuid,nodev,noexec,relatime,hidepid=invisible proc /proc proc nosuid,nodev,noexec,hidepid=2 0 0",
		Damage: []jobstest.Damage{{Script: "mount -o remount,hidepid=0 /proc", Drift: []schemas.Drift{"mounted without hidepid=2"}}},
	}, {
		Name: "swap", Needs: jobstest.Kernel,
		Given: "head -c 2M /dev/zero >/var/swap; chmod 600 /var/swap; chcon -t swapfile_t /var/swap; mkswap /var/swap",
		Spec:  mount("/var/swap", "", "swap", "pri=7"), Drift: missing,
		Probe: "swapon --show=NAME,PRIO --noheadings; grep swap /etc/fstab", Want: "/var/swap 7 /var/swap none swap pri=7 0 0",
		Damage: []jobstest.Damage{{Script: "swapoff /var/swap", Drift: []schemas.Drift{"mounted"}}},
	}})
}
