# Derives the lab's two disks, $1/debian and $1/busybox, from the bootstrapped tree $2.
# $3 is the password of the account "careful".
debian=$1/debian busybox=$1/busybox
mkdir "$1" "$busybox"
cp -a "$2" "$debian"

chroot "$debian" /bin/sh -es "$3" <<'SCRIPT'
export PATH=/usr/sbin:/usr/bin LC_ALL=C

# With no package source and no name server, nothing on a host has a way off the machine.
: >/etc/apt/sources.list
: >/etc/resolv.conf
sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf
rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* /etc/update-motd.d/*
: >/etc/machine-id

for user in deploy careful plain; do
	useradd --create-home --shell /bin/bash --password '*' $user
done
echo "careful:$1" | chpasswd --crypt-method SHA512
for user in root deploy careful plain; do
	home=$(getent passwd $user | cut -d: -f6)
	install -d -m 700 -o $user -g $user "$home/.ssh"
	install -m 600 -o $user -g $user /dev/null "$home/.ssh/authorized_keys"
done
printf '%s\n' 'deploy ALL=(ALL:ALL) NOPASSWD: ALL' 'careful ALL=(ALL:ALL) ALL' >/etc/sudoers.d/lab
chmod 440 /etc/sudoers.d/lab

# Host.Command switches user with this copy, which is off the PATH so that BusyBox hosts stay pure.
install -D /usr/bin/setpriv /usr/lib/lab/setpriv

echo 'SSHD_OPTS="-E /var/log/sshd.log"' >/etc/default/ssh
rm -f /etc/systemd/system/multi-user.target.wants/ssh.service /etc/systemd/system/timers.target.wants/*
ln -s /dev/null /etc/systemd/system/console-getty.service
SCRIPT

cd "$busybox"
mkdir -p usr/bin usr/sbin usr/lib usr/lib64 etc/pam.d dev proc sys run tmp var/log var/tmp var/spool/cron/crontabs opt srv mnt
chmod 1777 tmp var/tmp
for dir in bin sbin lib lib64; do ln -s usr/$dir $dir; done
ln -s ../run var/run

chroot "$debian" /bin/sh -e <<'SCRIPT' | tar -xp --keep-directory-symlink
export PATH=/usr/sbin:/usr/bin LC_ALL=C
programs=$(echo /usr/bin/sudo /usr/sbin/dropbear /usr/lib/lab/setpriv /usr/libexec/sudo/sudoers.so /usr/lib/*/security/pam_unix.so)
libraries=$(ldd $programs | grep -o '/[^ ]* (' | tr -d ' (' | sort -u)
cd /
printf '%s\n' $programs $libraries /usr/bin/busybox /etc/passwd /etc/shadow /etc/group /etc/nsswitch.conf \
	/etc/sudoers /etc/sudoers.d/lab /root/.ssh /home/*/.ssh | cut -c2- | tar -ch --hard-dereference -T -
SCRIPT

chroot . /bin/busybox --install -s
for user in deploy careful plain; do chroot . chown $user:$user /home/$user; done
sed -i 's|/bin/bash$|/bin/sh|' etc/passwd
echo /bin/sh >etc/shells
printf '%s required pam_unix.so\n' auth account session | tee etc/pam.d/other >etc/pam.d/sudo
printf '%s\n' ID=busybox NAME=BusyBox >etc/os-release
