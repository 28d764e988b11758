# Makes $1 a layer that adds OpenRC to the Debian disk, with the help of the bootstrapped tree $2.
# Installed in the disk itself, OpenRC would take part in every change to a service under systemd.
mount -t tmpfs tmpfs "$2/tmp"
chroot "$2" /bin/sh -e <<'SCRIPT'
export PATH=/usr/sbin:/usr/bin LC_ALL=C
cd /tmp
mkdir -p layer/usr/bin layer/usr/sbin layer/usr/lib
for dir in bin sbin lib; do ln -s usr/$dir layer/$dir; done
options='-q -o Dir::Cache=/tmp -o APT::Sandbox::User=root'
# The index that came with the tree may be older than the mirror.
apt-get $options download openrc librc1 libeinfo1 || {
	mkdir -p lists/partial
	options="$options -o Dir::State::Lists=/tmp/lists"
	apt-get $options update
	apt-get $options download openrc librc1 libeinfo1
}
for deb in *.deb; do dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C layer; done

# The host counts as booted, with no service in any runlevel.
find layer/etc/runlevels -type l -delete
for state in daemons exclusive failed hotplugged inactive options scheduled started starting stopping tmp wasinactive; do
	mkdir -p layer/run/openrc/$state
done
: >layer/etc/insserv.conf
printf default >layer/run/openrc/softlevel
SCRIPT
cp -a "$2/tmp/layer" "$1"
