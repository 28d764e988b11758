package service_test

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// userPrelude's own is the systemctl of plain, and user_unit gives that the service $1, which runs $2.
// The lab lacks pam_systemd, so a drop-in does its one job here.
const userPrelude = `uid=$(id -u plain) units=/home/plain/.config/systemd/user
as_plain() { setpriv --reuid plain --regid plain --clear-groups env HOME=/home/plain XDG_RUNTIME_DIR=/run/user/$uid "$@"; }
own() { as_plain systemctl --user "$@"; }
user_unit() {
	mkdir -p /etc/systemd/system/user@.service.d
	printf '[Service]\nEnvironment=XDG_RUNTIME_DIR=/run/user/%%i\n' >/etc/systemd/system/user@.service.d/lab.conf
	systemctl daemon-reload
	as_plain mkdir -p $units
	printf '[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=%s\n[Install]\nWantedBy=default.target\n' "$2" | as_plain tee $units/$1.service >/dev/null
}
`

func TestServicesOfAUser(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{Flavor: lab.Systemd})
	of := func(name kinds.ServiceName, settings kinds.ServiceSettings) kinds.Service {
		return kinds.Service{Name: name, User: "plain", ServiceSettings: settings}
	}
	running := kinds.ServiceSettings{State: kinds.ServiceRunning}
	r.Prints(`printf '[Service]\nExecStart=/bin/sleep 1d\n[Install]\nWantedBy=default.target\n' >/usr/lib/systemd/user/vendor.service`, "")
	r.Refuses(kinds.Service{Name: "app", User: "nobody-here", ServiceSettings: running}, "no user named")
	r.As("deploy").Refuses(of("vendor", running), "set sudo = true")
	r.Refuses(of("nothing", running), "has no unit nothing.service")

	// What needs no systemd starts none.
	r.Prints(userPrelude+"as_plain SYSTEMD_OFFLINE=1 systemctl -q --user enable vendor", "")
	r.Changes(of("vendor", kinds.ServiceSettings{State: kinds.ServiceStopped, Enabled: kinds.SwitchOff, Masked: kinds.SwitchOn}))
	r.Prints(userPrelude+"ls /var/lib/systemd/linger /run/user 2>/dev/null | grep -v -e : -e '^$'; find $units -type l -printf '%f %l %u'", "vendor.service /dev/null plain")
	r.Refuses(of("vendor", running), "libpam-systemd")

	r.Prints(userPrelude+`user_unit app "/bin/sh -c 'echo one >>/tmp/app'"; user_unit broken "/bin/sh -c 'echo its last words; sleep 0.2; false'"`, "")
	app := of("app", running)
	app.Restart = true
	r.Changes(app)
	r.Prints(userPrelude+"sed -i s/one/two/ $units/app.service", "")
	if drift := r.Observe(app).Drift; schemas.JoinDrift(drift, "") != "unit files changed" {
		t.Errorf("got the drift %q", drift)
	}
	r.As("plain").Changes(app)
	r.Prints("cat /tmp/app; stat -c %U /tmp/app", "one\ntwo\nplain\n")
	if detail := r.Refuses(of("broken", running), "cannot start it"); !strings.Contains(detail, "its last words\n") {
		t.Errorf("the error lacks the journal: %s", detail)
	}
	r.Refuses(kinds.Service{Name: "app", ServiceSettings: running}, "has no unit app.service")
}
