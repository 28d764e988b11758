package info

import (
	"net/netip"
	"strings"
	"testing"
)

func FuzzFacts(f *testing.F) {
	f.Add("uname\nLinux a 6 x86_64\x00hosts\n::1 a.b a\x00os-release\nID=\"a\"\nVERSION=(b)\x00passwd\na:x:1:1::/:/\x00group\na:x:1:a\x00block\na 1 b\x00mounts\na / b c 0 0" +
		"\x00link\n1: a@b: <UP> mtu 1 link/ether c\x00address\n1: a inet 10.0.0.1 peer 10.0.0.2/8\x00route4\ndefault via 10.0.0.2 dev a metric 1")
	f.Add("sw_vers\n14.1\x00ifconfig\na: flags=1<UP> mtu 1\n\tinet 10.0.0.1 netmask 0xff000000\n\tinet6 fe80::1%a prefixlen 64\x00route4\ninterface: a" +
		"\x00mount\na on / (b, c)\x00diskutil\nDevice Identifier: a\nDisk Size: (1 Bytes)\x00Users UniqueID\na 1\x00Users PrimaryGroupID\na 1")
	f.Fuzz(func(t *testing.T, printed string) {
		facts := parse(printed)
		for _, primary := range []string{facts.PrimaryIPv4, facts.PrimaryIPv6} {
			if _, err := netip.ParseAddr(primary); primary != "" && err != nil {
				t.Fatalf("the primary address is %q", primary)
			}
		}
		for _, user := range facts.Users {
			if user.UID < 0 || user.GID < 0 || !strings.Contains(printed, user.Name) {
				t.Fatalf("there is a user %+v", user)
			}
		}
	})
}
