package packages

import (
	"cmp"
	"strings"
)

// buildRPM leaves the package in the folder "built".
func buildRPM(p Package) string {
	spec, version := "Name: "+p.Name+"\n", p.Version
	if epoch, rest, has := strings.Cut(version, ":"); has {
		spec, version = spec+"Epoch: "+epoch+"\n", rest
	}
	version, release, _ := strings.Cut(version, "-")
	// The host's shell does not come from an RPM, so nothing may require it.
	spec += "Version: " + version + "\nRelease: " + cmp.Or(release, "1") + "\n" +
		"Summary: a test package\nLicense: none\nBuildArch: noarch\nAutoReqProv: no\n" +
		header("Requires", p.Depends) + header("Recommends", p.Recommends) +
		header("Provides", p.Provides) + header("Conflicts", p.Conflicts) + header("Obsoletes", p.Obsoletes) +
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
	return write("spec", spec) + `rpmbuild --quiet -bb -D "work $work" -D "_topdir $work/top" -D "_rpmdir $work/built" -D '__os_install_post %{nil}' spec` + "\n"
}

const (
	signRPM  = keyScript + `rpmsign -D '_gpg_name lab' -D '_openpgp_sign_id lab' --addsign built/*/*.rpm >/dev/null` + "\n"
	indexRPM = `cp -R built/. "$dir"; createrepo_c --quiet --no-database "$dir"` + "\n"
)

func buildForDNF(p Package) string {
	return buildRPM(p) + "trust=gpgcheck=0\nif command -v dnf5 >/dev/null; then\n" + signRPM + "trust='gpgcheck=1 gpgkey=file://" + Key + "'\nfi\n" +
		indexRPM + `mkdir -p /etc/yum.repos.d /etc/dnf/vars
echo 1 >/etc/dnf/vars/releasever
source=/etc/yum.repos.d/lab-$repository.repo
[ -e "$source" ] || printf '%s\n' "[lab-$repository]" "name=$repository" "baseurl=file://$dir" $trust >"$source"`
}

func buildForZypper(p Package) string {
	return buildRPM(p) + signRPM + indexRPM + `sign "$dir/repodata/repomd.xml" "$dir/repodata/repomd.xml.asc" --armor
mkdir -p /etc/zypp/repos.d
source=/etc/zypp/repos.d/lab-$repository.repo
if [ ! -e "$source" ]; then
	printf '%s\n' "[lab-$repository]" "baseurl=file://$dir" >"$source"
	rpm --import ` + Key + `
fi
# zypper fails on a database with no package at all.
rpm --quiet -q lab-base || {
	printf '%s\n' 'Name: lab-base' 'Version: 1' 'Release: 1' 'Summary: none' 'License: none' %description %files >spec
	rpmbuild --quiet -bb -D "_topdir $work/top" spec
	rpm -i top/RPMS/*/*.rpm
}`
}
