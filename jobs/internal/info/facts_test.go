package info

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// printed is the script's output on a Linux host with these files, and with these paths that have no text.
func printed(machine string, files map[string]string) string {
	exists, lines := "", "/proc/self/status:Cpus_allowed_list:\t0-1,3\n"
	for file, text := range files {
		exists += file + "\n"
		for line := range strings.SplitSeq(text, "\n") {
			lines += file + ":" + line + "\n"
		}
	}
	return "\x00uname\nLinux a 6 " + machine + "\n\x00exists\n" + exists + "\x00files\n" + lines
}

func TestDistributionsHaveAnsiblesNames(t *testing.T) {
	const redHat = "/etc/redhat-release"
	for _, c := range []struct{ osRelease, file, text, want string }{
		{`ID=debian|VERSION_ID="12"|PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"`, "/etc/debian_version", "12.5", "Debian Debian 12.5 12 5 bookworm"},
		{`ID=ubuntu|NAME="Ubuntu"|VERSION_ID="24.04"|VERSION_CODENAME=noble`, "/etc/debian_version", "trixie/sid", "Ubuntu Debian 24.04 24  noble"},
		{`ID="rhel"|VERSION_ID="9.4"|VERSION="9.4 (Plow)"`, redHat, "Red Hat Enterprise Linux release 9.4 (Plow)", "RedHat RedHat 9.4 9  Plow"},
		{`ID="rocky"|VERSION_ID="9.4"|VERSION="9.4 (Blue Onyx)"`, redHat, "Rocky Linux release 9.4 (Blue Onyx)", "Rocky RedHat 9.4 9  Blue Onyx"},
		{`ID="almalinux"|VERSION_ID="9.4"`, redHat, "AlmaLinux release 9.4 (Seafoam Ocelot)", "AlmaLinux RedHat 9.4 9  Seafoam Ocelot"},
		{`ID="centos"|VERSION_ID="7"`, redHat, "CentOS Linux release 7.9.2009 (Core)", "CentOS RedHat 7.9 7  Core"},
		{`ID="centos"|VERSION_ID="9"`, "/etc/centos-release", "CentOS Stream release 9", "CentOS RedHat 9 9  Stream"},
		{`ID="ol"|VERSION_ID="9.4"`, "/etc/oracle-release", "Oracle Linux Server release 9.4", "OracleLinux RedHat 9.4 9  NA"},
		{`ID=fedora|VERSION_ID=40|VERSION_CODENAME=""`, redHat, "Fedora release 40 (Forty)", "Fedora RedHat 40 40  "},
		{`ID="amzn"|NAME="Amazon Linux"|VERSION_ID="2023"`, "/etc/system-release", "Amazon Linux release 2023 (Amazon Linux)", "Amazon RedHat 2023 2023 NA NA"},
		{`ID="sles"|NAME="SLES"|VERSION_ID="15.5"|PRETTY_NAME="SUSE Linux Enterprise Server"`, "", "", "SLES Suse 15.5 15  5"},
		{`ID="opensuse-leap"|NAME="openSUSE Leap"|VERSION_ID="15.6"`, "", "", "openSUSE Leap Suse 15.6 15  6"},
		{`ID=arch|NAME="Arch Linux"`, "/etc/arch-release", "", "Archlinux Archlinux NA NA  NA"},
		{`ID=alpine|VERSION_ID=3.20.1`, "/etc/alpine-release", "3.20.1", "Alpine Alpine 3.20.1 3  NA"},
		{`ID=linuxmint|ID_LIKE=ubuntu|NAME="Linux Mint"`, "", "", "unknown"},
		{`ID=debian|NAME="Debian"`, "/etc/gentoo-release", "Gentoo", "unknown"},
	} {
		got := "unknown"
		files := map[string]string{"/etc/os-release": strings.ReplaceAll(c.osRelease, "|", "\n"), c.file: c.text}
		if d := parseFacts(printed("x86_64", files)).Distribution; d != nil {
			got = strings.Trim(fmt.Sprint(*d), "{}")
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.osRelease, got, c.want)
		}
	}
}

func TestProcessorsAreCountedAsAnsibleDoes(t *testing.T) {
	var intel string
	for n := range 8 {
		intel += fmt.Sprintf("processor\t: %d\nvendor_id\t: V\nmodel name\t: M\nphysical id\t: %d\nsiblings\t: 4\ncpu cores\t: 2\n", n, n/4)
	}
	for _, c := range []struct{ machine, cpuinfo, want string }{
		{"x86_64", intel, "2 2 2 8 3"},
		{"aarch64", "processor\t: 0\nmodel name\t: M\nprocessor\t: 1\nmodel name\t: M", "2 1 1 2 2"},
		{"s390x", "vendor_id : IBM/S390", "unknown"},
	} {
		got := "unknown"
		if p := parseFacts(printed(c.machine, map[string]string{"/proc/cpuinfo": c.cpuinfo})).Linux.Processors; p != nil {
			got = fmt.Sprint(p.Sockets, p.CoresPerSocket, p.ThreadsPerCore, p.VCPUs, p.Usable)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.machine, got, c.want)
		}
	}
}

func TestTheFirstSignOfVirtualizationDecides(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"NA NA":        {dmiFolder + "sys_vendor": "Dell Inc."},
		"kvm host":     {dmiFolder + "sys_vendor": "Dell Inc.", "/proc/modules": "kvm 1 0 - Live"},
		"kvm guest":    {dmiFolder + "sys_vendor": "Amazon EC2", "/proc/modules": "kvm 1 0 - Live"},
		"VMware guest": {dmiFolder + "product_name": "VMware7,1"},
		"docker guest": {dmiFolder + "sys_vendor": "QEMU", "/.dockerenv": ""},
		"wsl guest":    {systemdContainer: "wsl", "/dev/kvm": ""},
		" ":            {"/proc/vz": "", "/dev/kvm": ""},
	} {
		if linux := parseFacts(printed("x86_64", files)).Linux; linux.VirtualizationType+" "+linux.VirtualizationRole != want {
			t.Errorf("%v: got %s %s, want %s", files, linux.VirtualizationType, linux.VirtualizationRole, want)
		}
	}
}

const networkSample = "\x00uname\nLinux a 6 x86_64\n\x00programs\nip\n\x00route4\n8.8.8.8 via 192.0.2.1 dev e0 src 192.0.2.5 uid 0\n    cache\n" +
	"\x00route6\nunreachable 2404:6800:400a:800::1012 dev lo\n\x00interfaces\ne0\t1\t02:00:00:00:00:01\t1400\tup\t0x1103\t-1\t\t\t\t\t\ngone\t\t\t\t\t\t\t\t\t\t\t\n" + "\x00address\n" +
	`2: e0    inet 192.0.2.6/24 brd 192.0.2.255 scope global secondary e0:s\       valid_lft forever
2: e0    inet 192.0.2.5/24 metric 100 brd 192.0.2.255 scope global e0\       valid_lft forever
2: e0    inet 10.8.0.1 peer 10.8.0.2/30 scope global e0\       valid_lft forever
2: e0    inet6 2001:db8::9/64 scope global temporary dynamic \       valid_lft 1sec
2: e0    inet6 2001:db8::1 peer 2001:db8::2/127 scope global \       valid_lft forever
`

func TestAddressesAreReadAsAnsibleDoes(t *testing.T) {
	n := parseFacts(networkSample).Linux.Network
	got := fmt.Sprint(len(n.Interfaces), n.Route4, n.Route6, n.Interfaces[0].IPv4, n.Interfaces[0].IPv6)
	want := "1 {192.0.2.1 e0 192.0.2.5} {  } [{192.0.2.5 24  e0  false false} {10.8.0.1 32  e0  false false} {192.0.2.6 24 192.0.2.255 e0:s  true false}] " +
		"[{2001:db8::1 127   global false false} {2001:db8::9 64   global false true}]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func FuzzAnsibleFacts(f *testing.F) {
	f.Add(networkSample)
	f.Add(printed("x86_64", map[string]string{"/etc/os-release": "ID=centos", "/etc/redhat-release": "CentOS 7.9.1 (Core)", "/proc/cpuinfo": "processor: 0\ncpu cores: 0"}))
	f.Fuzz(func(t *testing.T, printed string) {
		state := parseFacts(printed)
		if state.Linux == nil || state.Linux.Network == nil {
			return
		}
		for _, link := range state.Linux.Network.Interfaces {
			for _, a := range slices.Concat(link.IPv4, link.IPv6) {
				if _, err := netip.ParsePrefix(fmt.Sprint(a.Address, "/", a.Prefix)); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}
