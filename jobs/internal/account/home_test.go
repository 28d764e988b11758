package account_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestHomeThatStaysIsKeptForItsUser(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		const table = "/var/spool/cron/crontabs/ada"
		reads := func(user string, want bool) {
			r.T.Helper()
			for _, file := range []string{"/home/ada/secret", "/home/ada/dir/open", "/var/mail/ada"} {
				if err := r.Host.Command(r.T.Context(), user, "cat", file).Run(); (err == nil) != want {
					r.T.Fatalf("%s reading %s: %v; want success: %t", user, file, err, want)
				}
			}
		}
		ada := kinds.User{Account: accountNamed("ada")}
		r.Changes(ada)
		r.Prints(`set -e; id -u ada >/srv/uid; cd /home/ada; mkdir -p dir /var/mail; touch dir/open roots; chmod 751 .
			for file in secret /var/mail/ada `+table+`; do touch $file; chmod 600 $file; chown ada:ada $file; done
			chown -R ada:ada dir; ln -s /etc/shadow link; chown -h ada link`, "")
		r.Changes(kinds.User{Account: accountGone("ada")})

		r.Refuses(kinds.User{Account: accountNamed("bob"), Home: "/home/ada"}, "holds the files of the deleted user ada")
		r.Changes(kinds.User{Account: accountNamed("bob")})
		r.Prints("id -u bob | cmp - /srv/uid", "")
		reads("bob", false)

		r.Changes(ada)
		reads("ada", true)
		r.Prints("cd /home/ada; stat -c '%a %U:%G' . secret roots; stat -c %U link /etc/shadow "+table+"; find . -user bob -o -name '.tfsystem*'",
			"751 ada:ada\n600 ada:ada\n644 root:root\nada\nroot\nada\n")

		ada.UID = new(field.ID(4000))
		r.Changes(ada)
		r.Prints("stat -c %u /var/mail/ada "+table, "4000\n4000\n")
	})
}

func TestFileInThePlaceOfAHome(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		const words = "is there but is not a directory"
		r.Prints("echo kept | tee /home/ada >/srv/file", "")
		ada := kinds.User{Account: accountNamed("ada")}
		r.Refuses(ada, "/home/ada, "+words)
		r.Refuses(kinds.User{Account: ada.Account, Home: "/srv/file", CreateHome: new(true)}, words)
		r.Refuses(kinds.User{Account: accountNamed("plain"), Home: "/srv/file"}, words)
		r.Prints("! grep -e ^ada: -e /srv/file /etc/passwd /etc/group", "")

		ada.CreateHome = new(false)
		r.Changes(ada)
		ada.CreateHome = new(true)
		r.Refuses(ada, words)
		r.Prints("cat /home/ada; rm /home/ada; echo 'UMASK 027' >/etc/login.defs", "kept\n")
		r.Changes(ada)
		r.Prints("stat -c '%a %U' /home/ada", "750 ada\n")
	})
}
