package system_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestLocaleConforms(t *testing.T) {
	jobstest.Run(t, "locale", []jobstest.Case{{
		// A locale of one byte for each character is much quicker to generate.
		Name: "generated, and the default", Needs: jobstest.Apt,
		Spec:  kinds.Locale{Name: "de_de.ISO-8859-1", Default: true},
		Drift: []schemas.Drift{schemas.DriftMissing, "default"},
		Probe: "locale -a | grep ^de_; grep ^de /etc/locale.gen; . /etc/default/locale; LC_ALL=$LANG locale yesstr",
		Want:  "de_DE de_DE.iso88591 de_DE ISO-8859-1 ja",
		Damage: []jobstest.Damage{
			{Script: "sed -i 's/^de/# de/' /etc/locale.gen", Drift: []schemas.Drift{"not in /etc/locale.gen"}},
			{Script: "rm /usr/lib/locale/locale-archive", Drift: []schemas.Drift{schemas.DriftMissing}},
		},
	}, {
		Name: "built in, over another default in both files", Needs: jobstest.Apt,
		Given: `rm -f /etc/default/locale; printf 'LANG="C"\nLC_TIME=C\nLC_ALL=C\r\n' >/etc/default/locale; echo LANG=C >/etc/locale.conf`,
		Spec:  kinds.Locale{Name: "C.utf8", Default: true},
		Drift: []schemas.Drift{"default"},
		Probe: "cat /etc/default/locale /etc/locale.conf", Want: "LANG=C.UTF-8 LC_TIME=C LC_ALL=C.UTF-8 LANG=C.UTF-8",
		Damage: []jobstest.Damage{{Script: "echo LANG=POSIX >/etc/locale.conf", Drift: []schemas.Drift{"default"}}},
	}})
}

func TestLocaleRefusals(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Refuses(kinds.Locale{Name: "xx_YY.UTF-8", Default: true}, "knows no such locale")
	r.Refuses(kinds.Locale{Name: "C.UTF-8", Ensure: schemas.Absent}, "comes with a package")
	r.As("plain").Refuses(kinds.Locale{Name: "de_DE"}, "set sudo = true")
	r.Prints("rm /usr/sbin/locale-gen; ! grep -s LANG /etc/default/locale", "")
	r.Refuses(kinds.Locale{Name: "de_DE.UTF-8"}, "install the package locales")

	r.Prints("rm /etc/debian_version /etc/default/locale", "")
	r.Refuses(kinds.Locale{Name: "de_DE.UTF-8"}, "install the package glibc-langpack-de")
	r.Changes(kinds.Locale{Name: "C.UTF-8", Default: true})
	r.Prints("cat /etc/locale.conf; test ! -e /etc/default/locale", "LANG=C.UTF-8\n")
	r.Refuses(kinds.Locale{Name: "C.UTF-8", Ensure: schemas.Absent}, "is the host's default")
}
