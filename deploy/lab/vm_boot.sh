# Makes $1 the image of a virtual machine whose root folder is $2: its disk, and its state once it has booted.
mkdir "$1"
cd "$1"
image=$1 snapshot=off forwards=
cp -a "$2" root
mv root/boot/vmlinuz-* vmlinuz
mv root/boot/initrd.img-* initrd
mount -t proc proc root/proc

chroot root /bin/sh -e <<'SCRIPT'
export PATH=/usr/sbin:/usr/bin LC_ALL=C
sed -i 's/^SELINUX=.*/SELINUX=enforcing/' /etc/selinux/config
: >/etc/default/ssh
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
rm -f /etc/systemd/system/timers.target.wants/*
ln -s /dev/null /etc/systemd/system/serial-getty@ttyS0.service

# The policy knows a server's keys by their names.
cd /etc/ssh
ssh-keygen -q -t ed25519 -N '' -f ssh_host_control_key
install -m 600 /dev/null host_key
printf '%s\n' 'ListenAddress 10.0.2.16:22' 'HostKey /etc/ssh/ssh_host_control_key' 'PidFile none' 'MaxSessions 100' \
	'AuthorizedKeysFile /etc/ssh/ssh_host_control_key.pub' 'GatewayPorts clientspecified' >control_config
cat >/usr/lib/systemd/system/lab-control.service <<'UNIT'
[Service]
Type=notify
ExecStartPre=/usr/sbin/ip address add 10.0.2.15/24 dev eth0
ExecStartPre=/usr/sbin/ip address add 10.0.2.16/24 dev eth0
ExecStartPre=/usr/sbin/ip link set eth0 up
ExecStart=/usr/sbin/sshd -D -f /etc/ssh/control_config
RuntimeDirectory=sshd
RuntimeDirectoryPreserve=yes
[Unit]
Requires=sys-subsystem-net-devices-eth0.device
After=sys-subsystem-net-devices-eth0.device
Before=ssh.service
UNIT
mkdir /usr/lib/systemd/system/ssh.service.d
printf '%s\n' '[Service]' RuntimeDirectoryPreserve=yes >/usr/lib/systemd/system/ssh.service.d/lab.conf
printf '%s\n' '[Unit]' After=multi-user.target '[Service]' Type=oneshot 'ExecStart=/bin/echo lab-has-booted' StandardOutput=tty \
	>/usr/lib/systemd/system/lab-booted.service
ln -s ../lab-control.service ../lab-booted.service /usr/lib/systemd/system/multi-user.target.wants
SCRIPT

cp root/etc/ssh/ssh_host_control_key control_key
umount root/proc
mount --bind root root
mkdir root/.whole
mount --bind root root/.whole
mount -t proc proc root/proc
chroot root setfiles -F -m -r /.whole /etc/selinux/default/contexts/files/file_contexts /.whole
umount root/proc root/.whole root
rmdir root/.whole
mkfs.ext4 -q -d root disk 3G
rm -rf root

{
	for _ in $(seq 600); do
		grep -qs lab-has-booted console.log && echo 'migrate_set_parameter max-bandwidth 10G' && echo 'migrate "exec:cat >state"' && break
		sleep 1
	done
	echo quit
} | (machine -monitor stdio >/dev/null)
[ -s state ] || { tail -n 30 console.log; exit 1; }
