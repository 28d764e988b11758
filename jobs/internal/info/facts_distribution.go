package info

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

var (
	// knownIDs are the IDs of os-release whose facts were compared with Ansible's. It has rules of its own for many others.
	knownIDs = []string{
		"debian", "raspbian", "ubuntu", "rhel", "centos", "rocky", "almalinux", "ol", "fedora", "amzn",
		"sles", "sled", "sles_sap", "opensuse", "opensuse-leap", "opensuse-tumbleweed", "arch", "alpine",
	}
	// foreignFiles make Ansible take a host for a distribution that is not among them.
	foreignFiles = []string{"/etc/altlinux-release", "/etc/slackware-version", "/etc/openwrt_release", "/etc/gentoo-release"}

	ansibleFamilies = map[string][]string{
		"Debian":    {"Debian", "Ubuntu"},
		"RedHat":    {"RedHat", "CentOS", "Rocky", "AlmaLinux", "OracleLinux", "Fedora", "Amazon"},
		"Suse":      {"SLES", "SLED", "SLES_SAP", "openSUSE", "openSUSE Leap", "openSUSE Tumbleweed"},
		"Archlinux": {"Archlinux"},
		"Alpine":    {"Alpine"},
	}

	releaseFile    = regexp.MustCompile(`^/etc/(\w+)[-_](release|version)$`)
	noReleaseFiles = []string{"debian", "lsb", "oem", "os", "system", "plesk", "iredmail", "board", "ec2"}
	// releaseLine is as in "Rocky Linux release 9.4 (Blue Onyx)".
	releaseLine     = regexp.MustCompile(`^.+?(\d[\d.+a-z-]*)(?: LTS)? *(?:\((.*)\)[^)]*)?$`)
	versionCodename = regexp.MustCompile(`\((\D+)\)|,\s*(\D+)`)
	dottedVersion   = regexp.MustCompile(`\d+\.(\d+)`)
	suseVersion     = regexp.MustCompile(`^(\d+\.?(\d*))`)
)

// submatch is empty if the text does not match.
func submatch(form *regexp.Regexp, text string, group int) string {
	if match := form.FindStringSubmatch(text); match != nil {
		return match[group]
	}
	return ""
}

func major(version string) string {
	first, _, _ := strings.Cut(version, ".")
	return first
}

// distribution is nil for one that is not known.
func (s survey) distribution() *kinds.FactsDistribution {
	release := parseAssignments(cmp.Or(s.files["/etc/os-release"], s.files["/usr/lib/os-release"]))
	isForeign := s.exists("/etc/vmware-release") || slices.ContainsFunc(foreignFiles, func(file string) bool { return s.files[file] != "" })
	if isForeign || !slices.Contains(knownIDs, release["ID"]) {
		return nil
	}
	d := &kinds.FactsDistribution{Version: s.version(release), Release: s.codename(release)}
	d.Major = major(d.Version)
	s.identify(d, release)
	for family, names := range ansibleFamilies {
		if slices.Contains(names, d.Name) {
			d.Family = family
			return d
		}
	}
	return nil
}

// identify goes by the first file that is there or has a telling word, and not by the ID.
func (s survey) identify(d *kinds.FactsDistribution, release map[string]string) {
	osRelease, oracle, redHat := s.files["/etc/os-release"], s.files["/etc/oracle-release"], s.files["/etc/redhat-release"]
	switch {
	case oracle != "":
		if strings.Contains(oracle, "Oracle Linux") {
			d.Name = "OracleLinux"
		}
	case strings.Contains(s.files["/etc/centos-release"], "CentOS Stream"):
		d.Name, d.Release = "CentOS", "Stream"
	case strings.Contains(redHat, "Red Hat"):
		d.Name = "RedHat"
	case redHat != "":
		d.Name = strings.Fields(redHat)[0]
	case strings.Contains(osRelease, "Amazon"):
		_, minor, _ := strings.Cut(d.Version, ".")
		d.Name, d.Minor = "Amazon", cmp.Or(minor, "NA")
	case s.files["/etc/alpine-release"] != "":
		d.Name, d.Version = "Alpine", s.files["/etc/alpine-release"]
	case s.exists("/etc/arch-release"), strings.Contains(osRelease, "Arch Linux"):
		d.Name = "Archlinux"
	case strings.Contains(strings.ToLower(osRelease), "suse"):
		s.identifySUSE(d, release)
	case strings.Contains(osRelease, "Debian"), strings.Contains(osRelease, "Raspbian"):
		d.Name, d.Minor = "Debian", submatch(dottedVersion, s.files["/etc/debian_version"], 1)
		d.Release = cmp.Or(submatch(parenthesised, release["PRETTY_NAME"], 1), d.Release)
	case strings.Contains(osRelease, "Ubuntu"):
		d.Name = "Ubuntu"
	}
}

// identifySUSE takes the service pack for the release.
func (s survey) identifySUSE(d *kinds.FactsDistribution, release map[string]string) {
	d.Name, d.Version = release["NAME"], cmp.Or(submatch(suseVersion, d.Version, 1), d.Version)
	switch text, pack := strings.ToLower(s.files["/etc/os-release"]), submatch(suseVersion, d.Version, 2); {
	case strings.Contains(text, "open"):
		d.Release = pack
	case strings.Contains(text, "enterprise"):
		d.Release = cmp.Or(pack, "0")
	}
	variant, hasVariant := release["VARIANT_ID"]
	product := firstLine(s.sections["suse-product"])
	switch {
	case variant == "server-sap", variant == "sles-sap", !hasVariant && strings.HasSuffix(product, "SLES_SAP.prod"):
		d.Name = "SLES_SAP"
	case variant == "transactional", !hasVariant && strings.HasSuffix(product, "SL-Micro.prod"):
		d.Name = "SL-Micro"
	}
}

// version is the first that any source gives, but on Debian and CentOS the most precise.
func (s survey) version(release map[string]string) string {
	id := release["ID"]
	versions := []string{
		release["VERSION_ID"], s.lsbRelease("Release"), submatch(releaseLine, s.releaseLine(), 1),
		submatch(releaseLine, release["PRETTY_NAME"], 1), submatch(releaseLine, s.lsbRelease("Description"), 1),
	}
	if id == "debian" {
		versions = append(versions, firstLine(s.files["/etc/debian_version"]))
	}
	best := cmp.Or(cmp.Or(versions...), "NA")
	if id == "debian" || id == "centos" {
		for _, version := range versions {
			if strings.Count(version, ".") > strings.Count(best, ".") {
				best = version
			}
		}
	}
	if parts := strings.Split(best, "."); id == "centos" && len(parts) > 2 {
		return parts[0] + "." + parts[1]
	}
	return best
}

func (s survey) codename(release map[string]string) string {
	for _, key := range []string{"VERSION_CODENAME", "UBUNTU_CODENAME"} {
		if codename, isDeclared := release[key]; isDeclared {
			return codename
		}
	}
	own := cmp.Or(submatch(versionCodename, release["VERSION"], 1), submatch(versionCodename, release["VERSION"], 2))
	if release["ID"] == "ubuntu" {
		own = cmp.Or(s.lsbRelease("Codename"), own)
	}
	return cmp.Or(own, s.lsbRelease("Codename"), submatch(releaseLine, s.releaseLine(), 2), "NA")
}

// releaseLine is the start of the first file such as /etc/rocky-release.
func (s survey) releaseLine() string {
	for _, file := range lists.Keys(s.files) {
		if name := submatch(releaseFile, file, 1); name != "" && !slices.Contains(noReleaseFiles, name) {
			return strings.TrimSpace(firstLine(s.files[file]))
		}
	}
	return ""
}

// lsbRelease is a field of what the program printed.
func (s survey) lsbRelease(label string) string {
	_, rest, _ := strings.Cut("\n"+s.sections["lsb_release"], "\n"+label+":")
	return strings.TrimSpace(firstLine(rest))
}

// lsbNames has the labels of lsb_release and the keys of /etc/lsb-release.
var lsbNames = map[string]string{
	"LSB Version": "release", "Distributor ID": "id", "Description": "description", "Release": "release", "Codename": "codename",
	"DISTRIB_ID": "id", "DISTRIB_DESCRIPTION": "description", "DISTRIB_RELEASE": "release", "DISTRIB_CODENAME": "codename",
}

func (s survey) lsb() (fields []kinds.FactsLSBField) {
	text, separator := s.sections["lsb_release"], ":"
	if text == "" {
		text, separator = s.files["/etc/lsb-release"], "="
	}
	for line := range strings.Lines(text) {
		if label, value, _ := strings.Cut(line, separator); lsbNames[label] != "" {
			fields = append(fields, kinds.FactsLSBField{Name: lsbNames[label], Value: strings.Trim(strings.TrimSpace(value), `'"\`)})
		}
	}
	return fields
}
