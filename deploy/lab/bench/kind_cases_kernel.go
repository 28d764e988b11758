package main

import (
	"fmt"

	"terraform.local/tfsystem/deploy/lab"
)

// kernelCases need the virtual machine, and so exist only with TFSYSTEM_TEST_HOSTS=all.
func kernelCases() []benchCase {
	if !lab.Everywhere() {
		return nil
	}
	return vmCases
}

// vmCases have no task, since Ansible's modules for them are not in its core.
var vmCases = []benchCase{
	vmCase("firewall", "rules of ufw, which runs", kindWork{
		each:     5,
		prepare:  "{ ufw allow 22/tcp; ufw --force enable; } >/dev/null",
		resource: "system_firewall_rule", attributes: `port = 8000 + count.index; action = ["allow", "deny"][@V - 1]`,
		create: "ufw allow 800$n/tcp", change: "ufw deny 800$n/tcp", removal: "ufw delete deny 800$n/tcp",
		count:       `iptables -S ufw-user-input | grep -c "800. -j $([ @V = 1 ] && echo ACCEPT || echo DROP)"`,
		fingerprint: "stat -c '%i %z' /etc/ufw/user.rules",
	}),
	vmCase("mount", "mounts", kindWork{
		each:     3,
		resource: "system_mount", attributes: `path = "/mnt/${count.index}"; type = "tmpfs"; options = ["size=@Vm"]`,
		create:      `mkdir /mnt/$n; echo "tmpfs /mnt/$n tmpfs size=@Vm 0 0" >>/etc/fstab; systemctl daemon-reload; mount /mnt/$n`,
		change:      `sed -i "\| /mnt/$n |s/size=.m/size=@Vm/" /etc/fstab; systemctl daemon-reload; mount -o remount /mnt/$n`,
		removal:     `umount /mnt/$n; rmdir /mnt/$n; sed -i "\| /mnt/$n |d" /etc/fstab; systemctl daemon-reload`,
		count:       `grep -c " /mnt/.*size=$((@V * 1024))k" /proc/mounts`,
		fingerprint: "stat -c '%i %z' /etc/fstab",
	}),
	vmCase("module", "kernel modules, loaded and then blocked", kindWork{
		each:     3,
		resource: "system_kernel_module", attributes: `name = ["crc_itu_t", "veth", "loop"][count.index]; state = ["loaded", "blocked"][@V - 1]`,
		create:      `set -- crc_itu_t veth loop; shift $n; modprobe $1; echo $1 >/etc/modules-load.d/$1.conf`,
		change:      `set -- crc_itu_t veth loop; shift $n; rmmod $1; rm /etc/modules-load.d/$1.conf; echo "install $1 /bin/false" >/etc/modprobe.d/$1.conf`,
		removal:     `set -- crc_itu_t veth loop; shift $n; rm /etc/modprobe.d/$1.conf`,
		count:       `if [ @V = 1 ]; then cat /proc/modules; else cat /etc/modprobe.d/* 2>/dev/null | sed -n 's/^install //p'; fi | grep -cE '^(crc_itu_t|veth|loop) '`,
		fingerprint: "stat -c '%i %z' /etc/modules-load.d/*",
	}),
	vmCase("boolean", "SELinux boolean", kindWork{
		each:     1,
		resource: "system_selinux_boolean", attributes: `name = "httpd_can_network_connect"; value = @V == 1`,
		create:      "setsebool -P httpd_can_network_connect $((2 - @V))",
		count:       `grep -c "^httpd_can_network_connect=$((2 - @V))" ` + policyStore + "booleans.local",
		fingerprint: "cksum " + policyStore + "commit_num",
	}),
	vmCase("context", "SELinux file context", kindWork{
		each:     1,
		prepare:  "mkdir /var/site; touch /var/site/page",
		resource: "system_selinux_context", attributes: `pattern = "/var/site(/.*)?"; type = ["etc_t", "usr_t"][@V - 1]`,
		create:      "semanage fcontext -a -t etc_t '/var/site(/.*)?'; restorecon -R /var/site",
		change:      "semanage fcontext -m -t usr_t '/var/site(/.*)?'; restorecon -R /var/site",
		removal:     "semanage fcontext -d '/var/site(/.*)?'; restorecon -R /var/site",
		count:       `ls -Z /var/site | grep -c "$([ @V = 1 ] && echo etc_t || echo usr_t)"`,
		fingerprint: "cksum " + policyStore + "commit_num",
	}),
	vmCase("port", "SELinux port", kindWork{
		each:     1,
		resource: "system_selinux_port", attributes: `port = 8099; type = ["http_port_t", "ssh_port_t"][@V - 1]`,
		create: "semanage port -a -p tcp -t http_port_t 8099", change: "semanage port -m -p tcp -t ssh_port_t 8099", removal: "semanage port -d -p tcp 8099",
		count:       `grep -c "8099 .*$([ @V = 1 ] && echo http || echo ssh)_port_t" ` + policyStore + "ports.local",
		fingerprint: "cksum " + policyStore + "commit_num",
	}),
}

const policyStore = "/var/lib/selinux/default/active/"

func vmCase(name, things string, work kindWork) benchCase {
	work.hosts, work.options = 1, lab.Options{Flavor: lab.VM}
	return bulkCase(name, fmt.Sprintf("1 emulated host × %d %s", work.each, things), work, nil)
}
