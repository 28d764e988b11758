# Makes $1 the BusyBox disk, out of programs of the Debian disk $2.
debian=$2
mkdir "$1"
cd "$1"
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
