package service_test

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// servicePrelude's unit writes the service $1 into the folder $2, with the lines $3.
const servicePrelude = `etc=/etc/systemd/system lib=/lib/systemd/system
install='[Install]\nWantedBy=multi-user.target'
unit() { printf "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n$3\n" >"$2/$1.service"; }
sysv() {
	printf '%s\n' '#!/bin/sh' '### BEGIN INIT INFO' "# Provides: $1" '# Default-Start: 2 3 4 5' '### END INIT INFO' \
		'. /lib/lsb/init-functions' "pid=/run/$1.pid" 'case $1 in' \
		'start) start-stop-daemon -S -b -m -p $pid -x /bin/sleep -- $(cat /srv/lifetime) ;;' 'stop) start-stop-daemon -K -p $pid ;;' \
		"$2" '*) echo "Usage: $0 start|stop|status"; exit 3 ;;' esac >/etc/init.d/$1
	chmod +x /etc/init.d/$1
}
die() { kill $(cat /run/$1.pid); until [ $(systemctl show --value -p SubState $1) = exited ]; do sleep 0.1; done; }
`

func TestServiceUnits(t *testing.T) {
	type settings = kinds.ServiceSettings
	const on, off = kinds.SwitchOn, kinds.SwitchOff
	t.Parallel()
	r := rig.Start(t, lab.Options{Flavor: lab.Systemd}).As("root")
	up, down := settings{State: kinds.ServiceRunning, Enabled: on}, settings{State: kinds.ServiceStopped, Enabled: off}
	running, enabled := settings{State: kinds.ServiceRunning}, settings{Enabled: on}
	for _, c := range []struct {
		name, given      string
		want             settings
		restart, restore bool
		// quiet says that nothing is to change.
		quiet bool
		// fails is part of the error, and then is a script that must succeed afterwards.
		fails, then string
	}{
		{name: "kafka-connect", want: down, quiet: true},
		{name: "nothing", want: settings{Enabled: on}, fails: "has no unit nothing.service"},
		{name: "runtime", given: `unit runtime $lib "$install"; systemctl enable --runtime runtime`, want: up, then: `test $(systemctl is-enabled runtime) = enabled`},
		{name: "runtime", want: settings{Enabled: kinds.SwitchRuntime}, then: `test $(systemctl is-enabled runtime) = enabled-runtime`},
		{name: "runtime", want: down, then: `test $(systemctl is-enabled runtime) = disabled`},
		{name: "runtime", restart: true, then: `! systemctl is-active runtime`},
		{name: "runtime", want: settings{Masked: on}, then: `test $(systemctl is-enabled runtime) = masked`},
		{name: "runtime", want: up, fails: "set masked = false"},
		{name: "runtime", want: settings{State: kinds.ServiceRunning, Masked: off}, then: `systemctl is-active runtime`},
		{
			name: "runtime", given: `mkdir $etc/runtime.service.d; printf '[Unit]\nDescription=new' >$etc/runtime.service.d/a.conf`,
			then: `systemctl show runtime | grep Description=new`,
		},
		{name: "runtime", given: `unit runtime $etc`, then: `systemctl show runtime | grep FragmentPath=/etc`},
		{name: "runtime", want: settings{Masked: on}, fails: "where the mask would go"},
		{name: "runtime", want: up, fails: "[Install]"},
		{name: "each@one", given: `unit each@ $etc "$install"`, want: up, then: `systemctl is-enabled each@one`},
		{name: "nick", given: `unit real $lib "$install"; ln -s real.service $lib/nick.service`, want: up, then: `systemctl is-enabled real`},
		{name: "nick", want: down, fails: `set name = "real.service"`},
		{name: "real", given: `rm $lib/real.service`, want: down, restore: true, then: `test ! -L $etc/multi-user.target.wants/real.service; ! systemctl is-active real`},
		{name: "linked", given: `unit linked /opt "$install"; systemctl enable /opt/linked.service`, want: down, then: `test -L $etc/linked.service`},
		{
			name: "also", given: `unit also $etc '[Install]\nAlso=also.socket'; printf "[Socket]\nListenStream=/run/also\n$install" >$etc/also.socket`,
			want: settings{Enabled: on}, then: `systemctl is-enabled also.socket`,
		},
		{name: "also.socket", want: up, then: `test -S /run/also`},
		{name: "also.timer", given: `printf "[Timer]\nOnActiveSec=1d\n$install" >$etc/also.timer`, want: up, then: `systemctl is-active also.timer`},
		{name: "moved", given: `unit moved $etc "$install"; systemctl enable moved; systemctl add-wants timers.target moved`, want: enabled, quiet: true},
		{
			name: "moved", given: `unit moved $etc '[Install]\r\nWantedBy = graphical.target \\\r\n# why\r\n paths.target\r'; systemctl daemon-reload`, want: enabled,
			then: `test "$(cd $etc; echo */moved.service)" = 'graphical.target.wants/moved.service paths.target.wants/moved.service'`,
		},
		{
			name: "moved", given: `mkdir $etc/moved.service.d; printf '[Install]\nWantedBy=\nRequiredBy=%%N.target' >$etc/moved.service.d/a.conf`, want: enabled,
			then: `test "$(cd $etc; echo */moved.service)" = moved.target.requires/moved.service`,
		},
		{
			name: "gone", want: down,
			given: `unit gone /opt "$install\nAlias=went.service"; systemctl enable --now /opt/gone.service; rm /opt/gone.service; systemctl daemon-reload`,
			then:  `test -z "$(find $etc -lname '*/gone.service')"; ! systemctl is-active gone`,
		},
		{name: "gone", want: down, quiet: true},
		{name: "legacy", given: `echo 999 >/srv/lifetime; sysv legacy 'status) status_of_proc -p $pid /bin/sleep legacy ;;'; systemctl daemon-reload; systemctl start legacy`, want: running, quiet: true},
		{name: "legacy", given: `die legacy`, want: up, then: `kill -0 $(cat /run/legacy.pid)`},
		{name: "legacy", given: `die legacy; echo 0.2 >/srv/lifetime`, want: running, fails: "did not stay running"},
		{name: "mute", given: `sysv mute; systemctl daemon-reload; systemctl start mute`, want: running, quiet: true},
		{name: "once", given: `unit once $etc RemainAfterExit=no`, want: running, fails: "RemainAfterExit=yes"},
		{
			name: "dies", given: `printf '[Service]\nRestart=always\nExecStart=/bin/sh -c "echo last words; sleep 0.2; exit 3"' >$etc/dies.service`,
			want: running, fails: "last words",
		},
		{
			name: "hidden", given: `unit hidden $lib ExecStart=/bin/false; systemctl mask hidden`,
			want: settings{State: kinds.ServiceRunning, Masked: off}, fails: "start", then: `test $(systemctl is-enabled hidden) = masked`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := r.For(t)
			run := func(script string) {
				if printed, err := r.Host.Run(servicePrelude + script); err != nil {
					t.Fatalf("%s: %v\n%s", script, err, printed)
				}
			}
			run(c.given)
			result := r.Converge(kinds.Service{Name: kinds.ServiceName(c.name), ServiceSettings: c.want, Restart: c.restart, Restore: c.restore})
			if failure := result.Failure; (failure != nil) != (c.fails != "") || failure != nil && !strings.Contains(failure.Message+failure.Detail, c.fails) {
				t.Fatalf("got %#v, want the error %q", failure, c.fails)
			}
			if c.quiet {
				r.ExpectStatus(result, schemas.Unchanged)
			}
			run(c.then)
		})
	}
	r.ExpectFailure(r.As("plain").Converge(kinds.Service{Name: "each@two", ServiceSettings: up}), schemas.CodePermission)
}

func TestServiceNeedsSystemd(t *testing.T) {
	r := rig.Start(t, lab.Options{}).As("root")
	r.ExpectFailure(r.Observe(kinds.Service{Name: "cron"}), schemas.CodeUnsupported)
}

func TestOpenRCStopsAServiceWhoseScriptHasGone(t *testing.T) {
	r := rig.Start(t, lab.Options{Flavor: lab.OpenRC}).As("root")
	_, err := r.Host.Run(`set -e; cd /etc/init.d
printf '%s\n' '#!/sbin/openrc-run' command=/usr/bin/sleep command_args=999 command_background=yes pidfile=/run/app.pid >app; chmod +x app
rc-update add app default; rc-service app start >/dev/null 2>&1; rm app`)
	r.Must(err)
	down := kinds.ServiceSettings{State: kinds.ServiceStopped, Enabled: kinds.SwitchOff}
	r.Changes(kinds.Service{Name: "app", ServiceSettings: down})
	_, err = r.Host.Run(`test ! -L /etc/runlevels/default/app && ! grep -qs sleep /proc/$(cat /run/app.pid)/cmdline`)
	r.Must(err)
}

func TestAnUnrelatedEnableIsNoDrift(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{Flavor: lab.Current})
	r.Prints(servicePrelude+`unit ours $etc; unit edited $etc; unit trimmed $etc; unit other $etc "$install"
mkdir $etc/trimmed.service.d; echo '[Unit]' >$etc/trimmed.service.d/a.conf
systemctl daemon-reload; systemctl start ours edited trimmed
systemctl enable --quiet --no-reload other; echo >>$etc/edited.service; rm $etc/trimmed.service.d/a.conf
systemctl show -p NeedDaemonReload ours`, "NeedDaemonReload=yes\n")
	for name, want := range map[kinds.ServiceName]int{"ours": 0, "edited": 1, "trimmed": 1} {
		result := r.Observe(kinds.Service{Name: name, ServiceSettings: kinds.ServiceSettings{State: kinds.ServiceRunning}})
		if result.Failure != nil || len(result.Drift) != want {
			t.Errorf("%s: got the drift %q (%v)", name, result.Drift, result.Failure)
		}
	}
}

func TestAJobThatIsCutOffRestartsOnce(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{Flavor: lab.Systemd}).As("root")
	// This systemctl breaks the connection once, before or after it does its work.
	r.Prints(`printf '%s\n' '[Service]' Type=exec 'ExecStartPre=/bin/sh -c "echo >>/srv/starts"' 'ExecStart=/bin/sleep 999' >/etc/systemd/system/app.service
systemctl daemon-reload; systemctl start app
cat >/usr/local/bin/systemctl <<'END'
#!/bin/sh
cut_off() { if rm "/srv/$1" 2>/dev/null; then touch "/srv/$1.reached"; sleep 999; fi; }
case "$*" in *restart*) cut_off before; /usr/bin/systemctl "$@"; cut_off after; exit 0 ;; esac
exec /usr/bin/systemctl "$@"
END
chmod +x /usr/local/bin/systemctl`, "")
	for _, when := range []string{"before", "after"} {
		r.Prints(": >/srv/starts; touch /srv/"+when, "")
		ended := make(chan rig.Result, 1)
		go func() {
			defer close(ended)
			ended <- r.Converge(kinds.Service{Name: "app", Restart: true})
		}()
		r.AwaitFile("/srv/" + when + ".reached")
		r.Must(r.Host.DropConnections())
		r.ExpectStatus(<-ended, schemas.Changed)
		r.Prints("wc -l </srv/starts", "1\n")
	}
}
