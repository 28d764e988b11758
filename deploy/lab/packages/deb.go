package packages

func buildDeb(p Package) string {
	script := write("root/DEBIAN/control", "Package: "+p.Name+"\nVersion: "+p.Version+"\n"+
		"Architecture: all\nMaintainer: lab\nDescription: a test package\n"+
		header("Depends", p.Depends)+header("Recommends", p.Recommends)+header("Provides", p.Provides)+header("Conflicts", p.Conflicts))
	config := ""
	for file := range p.Files {
		if isConfig(file) {
			config += file + "\n"
		}
	}
	if config != "" {
		script += write("root/DEBIAN/conffiles", config)
	}
	if p.AfterInstall != "" {
		script += write("root/DEBIAN/postinst", "#!/bin/sh\nset -e\n"+p.AfterInstall+"\n")
	}
	// With file: in place of copy:, apt would read the index where it lies, and never need a refresh.
	return script + `deb=${name}_${version#*:}.deb
dpkg-deb -Znone --build root "$dir/$deb"
{
	cat root/DEBIAN/control
	printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$deb" "$(wc -c <"$dir/$deb")" "$(sha256sum <"$dir/$deb")"
} >"$dir/$deb.entry"
cat "$dir"/*.entry >"$dir/Packages"
source=/etc/apt/sources.list.d/lab-$repository.list
[ -e "$source" ] || echo "deb [trusted=yes] copy:$dir ./" >"$source"`
}
