package pkg

import (
	"maps"
	"regexp"
	"strings"
	"testing"
)

const aptPlan = `Inst libc6 [2.36-9] (2.36-9+deb12u3 Debian:12.5/stable, Debian-Security:12/stable-security [amd64]) [libc-bin:amd64 ]
Inst libssl3:i386 [3.0.2-0ubuntu1] (3.0.2-0ubuntu1.15 Ubuntu:22.04/jammy-updates, Ubuntu:22.04/jammy-security [i386])
Inst tzdata [2023c-5] (1:2024a-0 Debian:12.5/stable [all]) [modsecurity-security:amd64 ]
Inst linux-image-6.1.0-18-amd64 (6.1.76-1 Debian-Security:12/stable-security [amd64])
Conf libc6 (2.36-9+deb12u3 Debian:12.5/stable [amd64])
`

const apkPlan = "( 1/12) Upgrading musl (1.2.4-r2 -> 1.2.5-r0)\n( 2/12) Installing zstd-libs (1.5.6-r0)\nOK: 7 MiB in 15 packages\n"

func TestVersionsInPlans(t *testing.T) {
	secure := versions{"libc6": "2.36-9+deb12u3", "libssl3:i386": "3.0.2-0ubuntu1.15"}
	if got := versionsIn(aptSecures, aptPlan); !maps.Equal(got, secure) {
		t.Errorf("the security updates are %v", got)
	}
	if got := versionsIn(aptInstalls, aptPlan); len(got) != 4 || got["tzdata"] != "1:2024a-0" || len(versionsIn(aptUpgrades, aptPlan)) != 3 {
		t.Errorf("apt installs %v", got)
	}
	if got := versionsIn(apkInstalls, apkPlan); !maps.Equal(got, versions{"musl": "1.2.5-r0", "zstd-libs": "1.5.6-r0"}) {
		t.Errorf("apk installs %v", got)
	}
}

func FuzzVersionsIn(f *testing.F) {
	for _, seed := range []string{aptPlan, apkPlan, "comes a 0:1-1\n", " a\n    noarch 1-1 main 1 k\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, printed string) {
		for _, pattern := range []*regexp.Regexp{aptInstalls, aptSecures, apkInstalls, nameAndVersion, dnfRow} {
			for name, version := range versionsIn(pattern, printed) {
				if name == "" || strings.ContainsAny(name+version, " \n") {
					t.Errorf("%v found %q at %q", pattern, name, version)
				}
			}
		}
	})
}
