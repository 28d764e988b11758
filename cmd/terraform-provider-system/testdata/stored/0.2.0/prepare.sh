# Gives a new host a name that is the same in every run, and a package source, a wheel and a web server of its own.
mkdir -p /var/origin/deb/DEBIAN /var/origin/wheel/lib-1.0.dist-info
cd /var/origin
printf 'Package: tool\nVersion: 1.0\nArchitecture: all\nMaintainer: none\nDescription: A tool\n' >deb/DEBIAN/control
dpkg-deb --build deb tool.deb
{
	cat deb/DEBIAN/control
	printf 'Filename: tool.deb\nSize: %s\nSHA256: %.64s\n' "$(wc -c <tool.deb)" "$(sha256sum tool.deb)"
} >Packages

printf 'Metadata-Version: 2.1\nName: lib\nVersion: 1.0\n' >wheel/lib-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >wheel/lib-1.0.dist-info/WHEEL
: >wheel/lib-1.0.dist-info/RECORD
python3 -m zipfile -c lib-1.0-py3-none-any.whl wheel/lib-1.0.dist-info

echo fetched >fetched
echo "$(hostname -i) origin.test bare" >>/etc/hosts
echo bare >/etc/hostname
hostname bare
systemd-run python3 -m http.server --bind origin.test --directory /var/origin 8080
until curl -s http://origin.test:8080; do sleep 0.1; done

printf 'level = 1\n' >/srv/settings
echo red >/srv/colours
echo theirs >/var/overwritten

git init -qb main code
GIT_AUTHOR_DATE=2026-01-01T00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00Z git -C code -c user.name=a -c user.email=a@example.com commit -qm one --allow-empty
