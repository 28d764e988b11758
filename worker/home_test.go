package worker_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestHomeThatStaysIsKeptForItsUser(t *testing.T) {
	onEachFlavor(t, func(b site, _ lab.Flavor) {
		const table = "/var/spool/cron/crontabs/ada"
		reads := func(user string, want bool) {
			b.t.Helper()
			for _, file := range []string{"/home/ada/secret", "/home/ada/dir/open", "/var/mail/ada"} {
				if err := b.host.Command(b.t.Context(), user, "cat", file).Run(); (err == nil) != want {
					b.t.Fatalf("%s reading %s: %v; want success: %t", user, file, err, want)
				}
			}
		}
		ada := kinds.User{Account: accountNamed("ada")}
		b.changes(ada)
		b.prints(`set -e; id -u ada >/srv/uid; cd /home/ada; mkdir -p dir /var/mail; touch dir/open roots; chmod 751 .
			for file in secret /var/mail/ada `+table+`; do touch $file; chmod 600 $file; chown ada:ada $file; done
			chown -R ada:ada dir; ln -s /etc/shadow link; chown -h ada link`, "")
		b.changes(kinds.User{Account: accountGone("ada")})

		b.refuses(kinds.User{Account: accountNamed("bob"), Home: "/home/ada"}, "holds the files of the deleted user ada")
		b.changes(kinds.User{Account: accountNamed("bob")})
		b.prints("id -u bob | cmp - /srv/uid", "")
		reads("bob", false)

		b.changes(ada)
		reads("ada", true)
		b.prints("cd /home/ada; stat -c '%a %U:%G' . secret roots; stat -c %U link /etc/shadow "+table+"; find . -user bob -o -name '.tfsystem*'",
			"751 ada:ada\n600 ada:ada\n644 root:root\nada\nroot\nada\n")

		ada.UID = new(int64(4000))
		b.changes(ada)
		b.prints("stat -c %u /var/mail/ada "+table, "4000\n4000\n")
	})
}

func TestFileInThePlaceOfAHome(t *testing.T) {
	onEachFlavor(t, func(b site, _ lab.Flavor) {
		const words = "is there but is not a directory"
		b.prints("echo kept | tee /home/ada >/srv/file", "")
		ada := kinds.User{Account: accountNamed("ada")}
		b.refuses(ada, "/home/ada, "+words)
		b.refuses(kinds.User{Account: ada.Account, Home: "/srv/file", CreateHome: new(true)}, words)
		b.refuses(kinds.User{Account: accountNamed("plain"), Home: "/srv/file"}, words)
		b.prints("! grep -e ^ada: -e /srv/file /etc/passwd /etc/group", "")

		ada.CreateHome = new(false)
		b.changes(ada)
		ada.CreateHome = new(true)
		b.refuses(ada, words)
		b.prints("cat /home/ada; rm /home/ada; echo 'UMASK 027' >/etc/login.defs", "kept\n")
		b.changes(ada)
		b.prints("stat -c '%a %U' /home/ada", "750 ada\n")
	})
}
