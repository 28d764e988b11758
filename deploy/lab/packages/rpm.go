package packages

import (
	"cmp"
	"strings"
)

func buildRPM(p Package) string {
	spec, version := "Name: "+p.Name+"\n", p.Version
	if epoch, rest, has := strings.Cut(version, ":"); has {
		spec, version = spec+"Epoch: "+epoch+"\n", rest
	}
	version, release, _ := strings.Cut(version, "-")
	// The host's shell does not come from an RPM, so nothing may require it.
	spec += "Version: " + version + "\nRelease: " + cmp.Or(release, "1") + "\n" +
		"Summary: a test package\nLicense: none\nBuildArch: noarch\nAutoReqProv: no\n" +
		header("Requires", p.Depends) + header("Provides", p.Provides) + header("Conflicts", p.Conflicts) + header("Obsoletes", p.Obsoletes) +
		"%description\n%install\ncp -a %{work}/root/. %{buildroot}\n"
	if p.AfterInstall != "" {
		spec += "%post -p <lua>\nassert(os.execute([==[" + strings.ReplaceAll(p.AfterInstall, "%", "%%") + "]==]))\n"
	}
	spec += "%files\n"
	for file := range p.Files {
		if isConfig(file) {
			spec += "%config(noreplace) "
		}
		spec += `"` + file + "\"\n"
	}
	return write("spec", spec) + `rpmbuild --quiet -bb -D "work $work" -D "_topdir $work/top" -D "_rpmdir $dir" -D '__os_install_post %{nil}' spec
createrepo_c --quiet --no-database "$dir"
mkdir -p /etc/yum.repos.d /etc/dnf/vars
echo 1 >/etc/dnf/vars/releasever
source=/etc/yum.repos.d/lab-$repository.repo
[ -e "$source" ] || printf '%s\n' "[lab-$repository]" "name=$repository" "baseurl=file://$dir" gpgcheck=0 >"$source"`
}
