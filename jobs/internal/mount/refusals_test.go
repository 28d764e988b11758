package mount_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func mount(path kinds.MountPath, device kinds.MountDevice, fsType kinds.MountType, options ...string) kinds.Mount {
	return kinds.Mount{Path: path, Device: device, Type: fsType, Options: options, Mounted: new(true)}
}

func absent(path kinds.MountPath) kinds.Mount { return kinds.Mount{Path: path, Ensure: schemas.Absent} }

// disk makes a block device with a label.
func disk(label string) string {
	return "mkfs.ext4 -q -L " + label + " /var/" + label + ".img 8M >/dev/null; losetup -f /var/" + label + ".img\n"
}

func TestAFailedMountChangesNothing(t *testing.T) {
	rig.OnVM(t, func(r rig.Rig) {
		const state = "cat /etc/fstab /mnt/a/file; findmnt -no SOURCE,VFS-OPTIONS /mnt/a"
		r.Prints(disk("one")+disk("two"), "")
		r.Changes(mount("/mnt/a", "LABEL=one", "ext4", "noexec"))
		want := "/dev/vda / ext4 defaults 0 0\nLABEL=one /mnt/a ext4 noexec 0 0\nkept\n/dev/loop0 rw,noexec,relatime\n"
		r.Prints("echo kept >/mnt/a/file; "+state, want)
		r.Refuses(mount("/mnt/b", "UUID=0000", "ext4", "nofail"), "the device does not exist")
		r.Refuses(mount("/mnt/a", "LABEL=one", "ext4", "nonsense"), "the kernel refuses it")
		r.Refuses(mount("/mnt/a", "LABEL=two", "ext4", "nonsense"), "the kernel refuses it")
		r.Refuses(mount("/mnt", "tmpfs", "tmpfs"), "it would hide /mnt/a")
		r.Refuses(mount("/home", "LABEL=two", "ext4"), "the home of the account")
		r.Refuses(mount("/", "LABEL=two", "ext4"), "only its options can change")
		r.Refuses(mount("/", "", "", "noauto"), "only its options can change")
		r.Refuses(absent("/"), "only its options can change")
		r.Prints("mkdir /mnt/a/inner; mount -t tmpfs inner /mnt/a/inner; echo only here >/mnt/a/inner/file", "")
		r.Refuses(absent("/mnt/a"), "it is busy")
		r.Refuses(absent("/mnt/a/inner"), "exist only in memory")
		r.Refuses(mount("/mnt/a/inner", "LABEL=two", "ext4"), "with no entry")
		found := rig.Before[kinds.MountState](r, r.Converge(kinds.Mount{Path: "/mnt/a/inner", Restore: new(field.Content), Mounted: new(false)}))
		if found.Stays == "" {
			r.T.Fatalf("the undo found %+v", found)
		}
		r.Prints("grep -q only /mnt/a/inner/file; umount /mnt/a/inner; "+state, want)

		// A read-only bind leaves its source writable. An option that goes from an entry goes from the mount.
		r.Changes(mount("/mnt/view", "/mnt/a", "", "bind"))
		r.Changes(mount("/mnt/view", "/mnt/a", "", "bind", "ro"))
		r.Changes(mount("/mnt/a", "/dev/loop0", "", "nodev"))
		r.Changes(mount("/", "", "", "noatime"))
		r.Changes(mount("/mnt/loop", "/var/two.img", "", "loop"))
		r.Changes(mount("/dev/shm", "", "", "noexec", "size=100m"))
		r.Prints("for at in / /mnt/a /mnt/view /dev/shm; do findmnt -no VFS-OPTIONS $at; done; touch /mnt/a/new; cat /etc/fstab",
			"rw,noatime\nrw,nodev,relatime\nro,noexec,relatime\nrw,nosuid,nodev,noexec\n"+
				"/dev/vda / ext4 noatime 0 0\n/dev/loop0 /mnt/a ext4 nodev 0 0\n/mnt/a /mnt/view none bind,ro 0 0\n"+
				"/var/two.img /mnt/loop auto loop 0 0\ntmpfs /dev/shm tmpfs noexec,size=100m 0 0\n")
	})
}

// None of these gets as far as the kernel, which is not the host's own.
func TestMountRefusals(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	unmounted := func(path kinds.MountPath, device kinds.MountDevice) kinds.Mount {
		return kinds.Mount{Path: path, Device: device, Mounted: new(false)}
	}
	const fstab = "/dev/a /boot ext4 defaults 0 2\n/dev/b /home ext4 defaults 0 2\n"
	r.Prints("ln -s /boot /srv/link; mkdir -p /boot; printf '"+fstab+"' >/etc/fstab", "")
	r.Refuses(absent("/boot"), "the system needs what is there")
	r.Refuses(absent("/srv/link"), "the system needs what is there")
	r.Refuses(unmounted("/home", ""), "the home of the account")
	r.Refuses(unmounted("/srv/new", ""), "set device")
	r.As("plain").Refuses(unmounted("/srv/new", "/dev/c"), "set sudo = true")
	r.Prints("cat /etc/fstab", fstab)

	r.Changes(unmounted("/srv/new", "/dev/c"))
	r.Changes(kinds.Mount{Path: "/srv/new", Restore: new(field.Content("/dev/gone /srv/new ext4 ro\n")), Mounted: new(false)})
	r.Prints("cat /etc/fstab", fstab+"/dev/gone /srv/new ext4 ro,nofail 0 0\n")

	r.Prints("touch /var/swap; ln -s /var/swap /srv/alias; echo /srv/alias none swap sw >>/etc/fstab", "")
	r.Changes(absent("/var/swap"), absent("/srv/new"))
	r.Prints("cat /etc/fstab", fstab)
}
