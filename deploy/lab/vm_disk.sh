# Makes $1 the root folder of a virtual machine: the disk $3 with a kernel, SELinux and two firewalls. $2 is the tree that $3 came from.
cp -a "$3" "$1"
cp "$2/etc/apt/sources.list" "$1/etc/apt"
for file in resolv.conf hosts nsswitch.conf; do mount --bind "/etc/$file" "$1/etc/$file"; done
mount -t proc proc "$1/proc"

chroot "$1" /bin/sh -e <<'SCRIPT'
export PATH=/usr/sbin:/usr/bin LC_ALL=C DEBIAN_FRONTEND=noninteractive
apt() { apt-get -qy --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@" </dev/null; }
apt update
apt install linux-image-cloud-amd64 selinux-policy-default policycoreutils-python-utils libpam-systemd \
	kmod e2fsprogs ufw firewalld iptables nftables

# Both firewalls are off. Ufw comes so.
systemctl disable firewalld

# A web server is on offer, and is not installed.
apt clean
apt install --download-only nginx
mkdir -p /usr/share/lab
cd /usr/share/lab
mv /var/cache/apt/archives/*.deb .
for deb in *.deb; do
	dpkg-deb --field "$deb"
	printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$deb" "$(wc -c <"$deb")" "$(sha256sum <"$deb")"
done >Packages
: >/etc/apt/sources.list
rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin
SCRIPT
