# As on a minimal Red Hat: dnf 5 and cronie, bash as sh, no tar, and nothing runs from /tmp.
ln -sf dnf5 /usr/bin/dnf
ln -sf dnf5 /usr/bin/yum
mv /usr/bin/tar /usr/lib/lab # Tests may still make archives.
rm /etc/dnf/libdnf5-plugins/local.conf /usr/bin/apt /usr/bin/apt-* /usr/bin/dpkg /usr/bin/dpkg-* /var/lib/dpkg/status /etc/os-release
printf '%s\n' 'NAME="Red Hat-like"' ID=redhatlike 'ID_LIKE="rhel fedora"' VERSION_ID=10 >/etc/os-release
printf '%s\n' '[Service]' Type=oneshot 'ExecStart=/usr/bin/mount -o remount,bind,noexec /tmp' >/usr/lib/systemd/system/noexec-tmp.service
ln -s ../noexec-tmp.service /usr/lib/systemd/system/multi-user.target.wants
ln -sf bash /usr/bin/sh
