package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab/labtest"
)

// packStandIns packs stand-ins for the program and its completions, which have the given mode and time.
func packStandIns(t *testing.T, mode os.FileMode, modified time.Time) string {
	r := release{version: "7.8.9-rc.1", dir: t.TempDir(), scratch: t.TempDir()}
	for _, name := range append([]string{companion}, shells...) {
		path := filepath.Join(r.scratch, name)
		if err := errors.Join(os.WriteFile(path, []byte(name), mode), os.Chtimes(path, modified, modified)); err != nil {
			t.Fatal(err)
		}
	}
	deb, err := r.debian("arm64", filepath.Join(r.scratch, companion))
	if err != nil {
		t.Fatal(err)
	}
	return deb
}

const packagedFiles = `-rw-r--r-- root/root ./etc/tfsystem/broker.env
-rw-r--r-- root/root ./etc/tfsystem/drift.env
drwxr-xr-x root/root ./etc/tfsystem/keys/
-rw-r--r-- root/root ./etc/tfsystem/worker.env
-rw-r--r-- root/root ./lib/systemd/system/tfsystem-broker.service
-rw-r--r-- root/root ./lib/systemd/system/tfsystem-drift.service
-rw-r--r-- root/root ./lib/systemd/system/tfsystem-worker.service
-rwxr-xr-x root/root ./usr/bin/tfsystem
-rw-r--r-- root/root ./usr/lib/sysusers.d/tfsystem.conf
-rw-r--r-- root/root ./usr/share/bash-completion/completions/tfsystem
-rw-r--r-- root/root ./usr/share/doc/tfsystem/cluster.md
-rw-r--r-- root/root ./usr/share/doc/tfsystem/monitoring.md
-rw-r--r-- root/root ./usr/share/fish/vendor_completions.d/tfsystem.fish
-rw-r--r-- root/root ./usr/share/tfsystem/alerts.yml
-rw-r--r-- root/root ./usr/share/zsh/vendor-completions/_tfsystem
`

func TestDebianPackage(t *testing.T) {
	_, err := exec.LookPath("dpkg-deb")
	labtest.Require(t, err == nil, "needs dpkg-deb")
	t.Chdir("../../..")
	deb := packStandIns(t, 0o600, time.Now())
	first, errFirst := os.ReadFile(deb)
	second, errSecond := os.ReadFile(packStandIns(t, 0o777, time.Now().Add(-time.Hour)))
	if err := errors.Join(errFirst, errSecond); err != nil || !bytes.Equal(first, second) {
		t.Errorf("the package depends on the modes or times of its sources (%v)", err)
	}

	day := epoch.UTC().Format(time.DateOnly)
	for script, want := range map[string]string{
		`dpkg-deb -c "$DEB" | awk '/^-|keys/ { print $1, $2, $6 }' | sort -k3`: packagedFiles,
		// Nothing has the time of the build.
		`{ dpkg-deb -c "$DEB"; dpkg-deb --ctrl-tarfile "$DEB" | tar tv; } | awk '{ print $4 }' | sort -u`: day + "\n",
		`dpkg-deb -f "$DEB" Version Architecture`:                                                         "Version: 7.8.9~rc.1\nArchitecture: arm64\n",
		`dpkg-deb -I "$DEB" conffiles`:                                                                    "/etc/tfsystem/broker.env\n/etc/tfsystem/drift.env\n/etc/tfsystem/worker.env\n",
		`for s in postinst prerm postrm; do dpkg-deb -I "$DEB" $s | cmp - deploy/debian/$s; done`:         "",
	} {
		got := sh(t, ".", []string{"DEB=" + deb, "PATH=" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC"}, script)
		if strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Errorf("%s printed\n%s\nwant\n%s", script, got, want)
		}
	}
}
