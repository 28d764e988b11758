package packages

import "strings"

// buildPacman writes what makepkg and repo-add would.
func buildPacman(p Package) string {
	if !strings.Contains(p.Version, "-") {
		p.Version += "-1"
	}
	info := "pkgname = " + p.Name + "\npkgver = " + p.Version + "\npkgdesc = a test package\narch = any\n"
	description := "%NAME%\n" + p.Name + "\n\n%VERSION%\n" + p.Version + "\n\n%ARCH%\nany\n\n"
	relate := func(key, heading string, names []string) {
		for _, name := range names {
			info += key + " = " + name + "\n"
		}
		if len(names) > 0 {
			description += heading + "\n" + strings.Join(names, "\n") + "\n\n"
		}
	}
	relate("depend", "%DEPENDS%", p.Depends)
	relate("provides", "%PROVIDES%", p.Provides)
	relate("conflict", "%CONFLICTS%", p.Conflicts)
	for file := range p.Files {
		if isConfig(file) {
			info += "backup = " + file[1:] + "\n"
		}
	}
	script := assign("version", p.Version) + write("root/.PKGINFO", info) + write("desc", description)
	if p.AfterInstall != "" {
		script += write("root/.INSTALL", "post_install() {\n"+p.AfterInstall+"\n}\npost_upgrade() { post_install; }\n")
	}
	return script + keyScript + `file=$name-$version-any.pkg.tar
(cd root && tar --mtime=@0 -cf "$dir/$file" $(ls -A))
sign "$dir/$file" "$dir/$file.sig"
printf '%%FILENAME%%\n%s\n\n%%CSIZE%%\n%s\n\n%%SHA256SUM%%\n%.64s\n\n' "$file" "$(wc -c <"$dir/$file")" "$(sha256sum <"$dir/$file")" >>desc
rm -rf "$dir/entries/$name"
install -D -m 644 desc "$dir/entries/$name/$name-$version/desc"
mkdir db
cp -R "$dir"/entries/*/* db
(cd db && tar -cf "$dir/lab-$repository.db" *)
sign "$dir/lab-$repository.db" "$dir/lab-$repository.db.sig"

mkdir -p /var/lib/pacman/local /var/cache/pacman/pkg
if [ ! -e /etc/pacman.d/gnupg/trustdb.gpg ]; then
	printf '%s\n' '[options]' 'SigLevel = Required DatabaseOptional' VerbosePkgLists >/etc/pacman.conf
	pacman-key --init >/dev/null 2>&1
fi
if ! grep -qF "[lab-$repository]" /etc/pacman.conf; then
	printf '%s\n' '' "[lab-$repository]" "Server = file://$dir" >>/etc/pacman.conf
	pacman-key --add ` + Key + ` >/dev/null 2>&1
	pacman-key --lsign-key "$(gpg --with-colons --list-keys | awk -F: '$1 == "fpr" { print $10 }')" >/dev/null 2>&1
fi`
}
