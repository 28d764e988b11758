# The first process of a rooted host, run in new namespaces from the folder that holds its key and
# sshd_config. It prints "ready", and exits, taking the host with it, when its input ends.
name=$1 address=$2 layers=$3 authorized_key=$4 init=$5 setup=$6
umask 022

mkdir disk
mount -t tmpfs tmpfs disk
mkdir disk/upper disk/work disk/root
mount -t overlay overlay -o "lowerdir=$layers,upperdir=disk/upper,workdir=disk/work" disk/root
mkdir -p disk/root/etc/ssh
cp host_key sshd_config disk/root/etc/ssh
cd disk/root

echo "$name" >/proc/sys/kernel/hostname
echo "$name" >etc/hostname
printf '%s\n' '127.0.0.1 localhost' '::1 localhost' "$address $name" >etc/hosts
for file in root/.ssh/authorized_keys home/*/.ssh/authorized_keys; do
	echo "$authorized_key" >"$file"
done
[ -z "$setup" ] || chroot . /bin/sh -ec "$setup" setup "$address"

if [ "$init" = systemd ]; then
	mount -t proc proc /proc
	mount -t tmpfs tmpfs /run
	# Hosts that shared a control group would stop each other's services.
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	parent=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
	boot() (
		mkdir -p "$parent/$name/$1" && echo 0 >"$parent/$name/$1/cgroup.procs" || exit
		export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1
		exec systemd-nspawn --quiet --register=no --keep-unit --boot --console=passive \
			--resolv-conf=off --timezone=off --link-journal=no --machine="$name" --directory="$PWD"
	)
	# systemd-nspawn exits with 133 when the host asks for a reboot. Each boot has an id of its own.
	for count in $(seq 100); do
		boot "$count" && break
		[ $? = 133 ] || break
	done >&2 &
	echo ready
	read -r _ || :
	# This shell is process 1 of the host's namespace, so -1 is the host and nothing else.
	[ $$ = 1 ] && kill -KILL -1
	for _ in $(seq 100); do
		find "$parent/$name" -type d -delete && break
		sleep 0.05
	done
	exit
fi

mount -t proc proc proc
# Kernel settings are the real machine's.
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev
mkdir -p dev/pts run/sshd
mkdir -m 1777 dev/shm
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
ln -s pts/ptmx /proc/self/fd dev
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

pivot_root . mnt
# While it waits for the subshell, the shell also reaps the host's orphans.
exec /bin/sh -ec 'cd /; umount -l /mnt; echo ready; (read -r _); exit'
