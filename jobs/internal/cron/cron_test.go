package cron_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/crontab"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestCronDaemonRunsEntriesWhole(t *testing.T) {
	t.Parallel()
	const value = `50% 'of' "$it" \ #`
	for daemon, flavor := range map[string]lab.Flavor{"cron": lab.Debian, "crond": lab.BusyBox} {
		t.Run(daemon, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t, lab.Options{Flavor: flavor})
			// Other people's bytes, which Debian's crontab -l would take for its own header.
			const theirs = "# a\n# \xe9\x81 100%\r\n\n0 0 1 1 * echo 'x'\\%\n"
			const spool = "/var/spool/cron/crontabs/plain"
			r.Must(r.Host.WriteFile(spool, []byte(theirs), 0o600))

			longest := strings.Repeat("x", 998-len("printf \\%s  >/tmp/new5; mv /tmp/new5 /tmp/out5 # tfsystem[5%]")-3)
			var specs []kinds.Cron
			schedule := "@reboot"
			if flavor == lab.BusyBox { // Debian's build would crash at it, so this one has to wait for the minute.
				r.ExpectFailure(r.Converge(kinds.Cron{Name: "n", Schedule: crontab.Schedule(schedule), Command: "true"}), schemas.CodeUnsupported)
				schedule = "* * * * 0-7"
			}
			cases := [][2]string{{`"$V"`, value}, {`"${V-unset}"`, "unset"}, {`'a\\b\%c'`, `a\\b\%c`}, {`"é # $(echo '"')"`, `é # "`}, {`\'`, "'"}, {longest, longest}}
			for i, c := range cases {
				spec := kinds.Cron{Name: kinds.CronName(fmt.Sprint(i, "%")), User: "plain", Schedule: crontab.Schedule(schedule)}
				spec.Command = kinds.CronCommand(fmt.Sprintf("printf %%s %s >/tmp/new%d; mv /tmp/new%[2]d /tmp/out%[2]d", c[0], i))
				if i == 0 {
					spec.Env = map[string]string{"V": value}
				}
				if i == 3 && flavor == lab.Debian {
					spec.File = "app"
				}
				r.Changes(spec)
				specs = append(specs, spec)
			}
			r.Prints(daemon+" </dev/null >/dev/null 2>&1", "")
			if flavor == lab.BusyBox {
				time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)))
			}
			for i, c := range cases {
				r.AwaitFile(fmt.Sprint("/tmp/out", i))
				r.Prints(fmt.Sprintf("stat -c %%U /tmp/out%d; cat /tmp/out%[1]d", i), "plain\n"+c[1])
			}
			for _, spec := range specs {
				spec.Ensure = schemas.Absent
				r.Changes(spec)
			}
			r.Prints("test ! -e /etc/cron.d/app && tail -n 4 "+spool, theirs)

			spec := kinds.Cron{Name: "n", User: "root", Schedule: "@daily", Command: "true"}
			r.ExpectFailure(r.As("plain").Observe(spec), schemas.CodePermission)
			spec.User = "nobody-here"
			r.ExpectFailure(r.Converge(spec), schemas.CodeNotFound)
			if spec.User, spec.File = "", "app"; flavor == lab.BusyBox {
				r.ExpectFailure(r.Converge(spec), schemas.CodeUnsupported)
			}
		})
	}
}

func TestCronSharedTables(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{}).As("root")
	plain := r.As("plain")
	var requests []rig.Request
	for i := range 6 {
		spec := kinds.Cron{Name: kinds.CronName(fmt.Sprint(i)), User: "plain", Schedule: "@daily", Command: "true"}
		requests = append(requests, []rig.Rig{r, plain}[i%2].Request(schemas.Converge, spec))
	}
	for _, result := range r.DoAll(requests...) {
		r.ExpectStatus(result, schemas.Changed)
	}
	r.Prints("crontab -u plain -l | wc -l", "6\n")

	spec := kinds.Cron{Name: "n", File: "app", Schedule: "@daily", Command: "true"}
	r.Must(r.Host.WriteFile("/etc/cron.d/app", []byte("@daily root a # tfsystem[n]\n# b\r\n@daily root c # tfsystem[n]\n# d"), 0o644))
	r.Changes(spec)
	r.Prints("cat /etc/cron.d/app; chmod 666 /etc/cron.d/app", "@daily root true # tfsystem[n]\n# b\r\n# d\n")
	r.ExpectFailure(r.Converge(spec), schemas.CodeHost)

	r.Prints(`printf '# a\r\n' | crontab -u plain -`, "")
	r.ExpectFailure(plain.Converge(kinds.Cron{Name: "n", Schedule: "@daily", Command: "true"}), schemas.CodeUnsupported)

	r.Prints("echo plain >/etc/cron.deny", "")
	spec.File = ""
	r.ExpectFailure(plain.Observe(spec), schemas.CodeHost)
	r.Prints("rm /usr/bin/crontab", "")
	r.ExpectFailure(r.Converge(spec), schemas.CodeUnsupported)
}

// Each case is put to the daemon itself: it must run just the entries for which the job succeeded.
func TestCronSucceedsOnlyWhereItRuns(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	cases := []struct {
		name     string
		inFile   bool
		damage   string
		obstacle string
	}{
		{"neighbours", true, `printf '# c\r\nA = b\n0 0 1 1 * plain x\r\n' >>$table`, ""},
		{"unended", true, "truncate -s -1 $table", ""},
		{"hardlink", true, "ln $table /etc/other", ""},
		{"owner", true, "chown plain $table", ""},
		{"symlink", true, "mv $table /etc/real; ln -s /etc/real $table; chown -h plain $table", "chown -h"},
		{"malformed", true, "echo 61 0 1 1 1 root x >>$table", "crontab -n /etc/cron.d/malformed"},
		{"commandless", true, "echo @daily root >>$table", "lacks its user or its command"},
		{"stranger", true, "echo @daily ghost x >>$table", "a user that the host lacks"},
		{"marked", true, `sed -i '1i\\xef\xbb\xbf# c' $table`, "byte order mark"},
		{"windows", true, `printf '\r\n' >>$table`, "CRLF"},
		{"deleted", true, "userdel deleted", "no user"},
		{"expired", true, "chage -E 1 expired", "account expired has expired"},
		{"expiring", false, "chage -E 99999 -M 90 expiring", ""},
		{"aged", false, "chage -d 10 -M 5 aged", "password of aged has expired"},
		{"forced", false, "chage -d 0 forced", "password of forced has expired"},
		{"lifted", false, "chage -d 0 -M 5 lifted; chage -M -1 -d -1 lifted", ""},
		{"mode", false, "chmod 644 $table", ""},
		{"renumbered", false, "chown plain $table", ""},
	}
	var running []string
	for _, c := range cases {
		spec, table := kinds.Cron{Name: "n", User: kinds.CronUser(c.name), Schedule: "@reboot", Command: kinds.CronCommand("touch /tmp/ran-" + c.name)}, "/var/spool/cron/crontabs/"+c.name
		if c.inFile {
			spec.File, table = kinds.CronFile(c.name), kinds.CronDir+c.name
		}
		r.Prints("useradd "+c.name, "")
		r.Changes(spec)
		r.Prints("table="+table+"; stat -c %a $table; "+c.damage, "600\n")
		if c.name == "deleted" {
			r.Converge(kinds.Command{Command: "true"}) // A command makes the worker forget the accounts that it has looked up.
		}
		if c.obstacle != "" {
			r.Refuses(spec, c.obstacle)
			continue
		}
		if result := r.Converge(spec); result.Failure != nil {
			t.Fatalf("%s: %v", c.name, result.Failure)
		}
		running = append(running, "/tmp/ran-"+c.name)
	}
	r.Prints("cron </dev/null >/dev/null 2>&1", "")
	for _, mark := range running {
		r.AwaitFile(mark)
	}
	slices.Sort(running)
	r.Prints("echo /tmp/ran-*", strings.Join(running, " ")+"\n")
}

func TestCronieKeepsNoCopyOfAnEntry(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{Flavor: lab.RedHat})
	r.Prints("mkdir -p /root/.cache; echo '@daily theirs' | crontab -", "")
	spec := kinds.Cron{Name: "job", Schedule: "@daily", Command: "login hunter2"}
	r.Changes(spec)
	r.Prints("crontab -l | crontab - >/dev/null; grep -c hunter2 /root/.cache/crontab/crontab.bak", "1\n")
	r.Changes(kinds.Cron{Name: "job", Ensure: schemas.Absent})
	r.Prints("! grep -rl hunter2 /root /tmp /var/spool/cron && cat /root/.cache/crontab/crontab.bak", "@daily theirs\n")

	r.Prints("echo 'x y z a b c' >>/var/spool/cron/crontabs/root", "")
	r.Refuses(spec, "crontab refuses one of its lines")
	r.Prints("echo 'account required pam_deny.so' >/etc/pam.d/cronie", "")
	if failure := r.As("plain").Observe(spec).Failure; failure == nil || !strings.Contains(failure.Message, "PAM refuses") {
		t.Errorf("got %#v", failure)
	}
}
