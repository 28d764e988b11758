package packages

import (
	"os"
	"slices"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
)

// InstallAPK gives a host a statically linked apk, version 3 or later, and an empty database.
func InstallAPK(host *lab.Host, program string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	if err := host.WriteFile("/usr/sbin/apk", content, 0o755); err != nil {
		return err
	}
	_, err = host.Run("mkdir -p /etc/apk /var/cache/apk && echo allow-untrusted >/etc/apk/config && : >/etc/apk/repositories && apk add --initdb")
	return err
}

func buildAPK(p Package) string {
	depends := slices.Clone(p.Depends)
	for _, name := range p.Conflicts {
		depends = append(depends, "!"+name)
	}
	script := assign("depends", strings.Join(depends, " ")) + assign("provides", strings.Join(p.Provides, " "))
	if p.AfterInstall != "" {
		script += write("after", "#!/bin/sh\nset -e\n"+p.AfterInstall+"\n") + "set -- --script post-install:after --script post-upgrade:after\n"
	}
	return script + `apk mkpkg --files root --output "$dir/$name-$version.apk" -I "name:$name" -I "version:$version" -I arch:noarch \
	${depends:+-I "depends:$depends"} ${provides:+-I "provides:$provides" -I provider-priority:1} "$@"
apk mkndx --output "$dir/index.adb" "$dir"/*.apk
grep -q "$dir/" /etc/apk/repositories || echo "$dir/index.adb" >>/etc/apk/repositories`
}
