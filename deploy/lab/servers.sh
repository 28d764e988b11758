# Makes $1 a flat repository of the servers that the worked examples install, with the help of the bootstrapped tree $2.
mount -t tmpfs tmpfs "$2/tmp"
chroot "$2" /bin/sh -e <<'SCRIPT'
export PATH=/usr/sbin:/usr/bin LC_ALL=C
mkdir -p /tmp/lists/partial /tmp/archives/partial
cd /tmp/archives
options='-qy --no-install-recommends -o Dir::Cache=/tmp -o Dir::State::Lists=/tmp/lists -o APT::Sandbox::User=root -o Debug::NoLocking=true'
apt-get $options update </dev/null
apt-get $options install --download-only haproxy postgresql </dev/null
rm -rf partial lock
for deb in *.deb; do
	name=$(printf %s "$deb" | tr % _) # apt would read a percent sign as an escape.
	[ "$name" = "$deb" ] || mv "$deb" "$name"
	dpkg-deb --field "$name"
	printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$name" "$(wc -c <"$name")" "$(sha256sum <"$name")"
done >Packages
SCRIPT
cp -a "$2/tmp/archives" "$1"
