has() { command -v "$1" >/dev/null; }
section uname; echo "$@"

# A dead name server or directory costs the facts that need it, and not the job.
ask() { if has timeout; then timeout 5 getent "$@"; else getent "$@"; fi; }
section names
if has getent; then
	# Python asks for addresses of every family, which needs an option that older systems lack. 2 is for "not found".
	found=$(ask -A ahosts "$2")
	status=$?
	case $status in 1 | 64) found=$(ask ahosts "$2"); status=$? ;; esac
	[ $status != 0 ] || { ask hosts "${found%%[% ]*}"; status=$?; }
	[ $status != 2 ] || echo "- $2"
fi
user=${LOGNAME:-${USER:-$(id -un)}}
section passwd
if has getent; then ask passwd "$user"; else grep -e "^$user:" /etc/passwd; fi

section exists
for path in /etc/ansible/facts.d/*.fact /etc/arch-release /etc/vmware-release /etc/init /etc/init.d /etc/dinit.d /sbin/openrc \
	/run/systemd/system /run/ostree-booted /usr/bin/dnf /usr/bin/microdnf /usr/bin/zypper /usr/bin/pacman /sbin/apk \
	/opt/local/bin/port /usr/local/bin/brew /opt/homebrew/bin/brew /.dockerenv /.dockerinit /dev/kvm /proc/vz /proc/xen /rhev \
	/sys/kernel/security/apparmor /lib*/libselinux.so.1 /lib/*/libselinux.so.1; do
	[ ! -e "$path" ] || echo "$path"
done
section programs
for program in systemctl initctl ethtool ip; do ! has $program || echo $program; done

# Each line of these two sections starts with the path of its file.
section files
grep -a -H '' /etc/resolv.conf /etc/ssh/ssh_host_*_key.pub /etc/*[-_]release /etc/*[-_]version /usr/lib/os-release \
	/etc/machine-id /var/lib/dbus/machine-id \
	/etc/selinux/config /sys/fs/selinux/enforce /sys/fs/selinux/policyvers /proc/sys/kernel/version /proc/sys/crypto/fips_enabled \
	/proc/1/comm /proc/1/cgroup /run/systemd/container /proc/xen/capabilities /sys/hypervisor/type /sys/devices/virtual/dmi/id/*_*
if [ "$1" != Linux ]; then
	section interface-names; ifconfig -l
	[ "$1" != Darwin ] || { section sw_vers; sw_vers -productVersion; }
	exit 0
fi
section excerpts
grep -H -E -e '^([Pp]rocessor|model name|vendor_id|Vendor|cpu|machine|physical id|cpu cores|siblings|ncpus active)[[:space:]]*:' \
	-e '^(MemTotal|SwapTotal|Cpus_allowed_list|VxID):' -e '^(kvm|vboxdrv|virtio) ' /proc/cpuinfo /proc/meminfo /proc/self/status /proc/modules
section mounts; grep -E '^([/\\]|[^ ]*:/)| selinuxfs rw' /proc/self/mounts
section cpu-flags; [ ! -e /proc/xen ] && [ ! -e /sys/hypervisor/type ] || grep -m 1 ^flags /proc/cpuinfo
section container; [ ! -r /proc/1/environ ] || tr '\000' '\n' </proc/1/environ | grep ^container=
section lsb_release; ! has lsb_release || lsb_release -a
section init; [ ! -L /sbin/init ] || readlink /sbin/init
section suse-product; [ ! -L /etc/products.d/baseproduct ] || readlink -f /etc/products.d/baseproduct
section dnf5; for path in /usr/bin/dnf /usr/bin/microdnf; do [ ! $path -ef /usr/bin/dnf5 ] || echo $path; done

has ip || exit 0
# These two look in the routing table, for the addresses that Ansible looks for. Nothing is sent.
section route4; ip -4 route get 8.8.8.8
section route6; ip -6 route get 2404:6800:400a:800::1012
section address; ip -o address show
section busybox-ip; [ ! "$(command -v ip)" -ef /bin/busybox ] || echo yes
section interfaces
# A glob would sort them, and Ansible does not.
find /sys/class/net -mindepth 1 -maxdepth 1 | while read -r path; do
	[ -d "$path" ] || continue
	printf %s "${path##*/}"
	for file in type address mtu operstate flags speed; do
		value=
		read -r value <"$path/$file"
		printf '\t%s' "$value"
	done
	for link in device device/driver/module bridge bonding bonding_slave; do
		if cd -P "$path/$link"; then printf '\t%s' "${PWD##*/}"; else printf '\t'; fi
	done
	echo
done
exit 0
