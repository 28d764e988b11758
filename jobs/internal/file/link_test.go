package file_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestLinks(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		r.Prints("cd /srv; mkdir a b; touch a/f b/f; ln -s a current; ln -s loop loop", "")
		// The reader ends when it misses the file, or is told to.
		r.Prints("cd /srv; set +e; (while [ -e current/f ] && [ ! -e /tmp/stop ]; do :; done; [ -e /tmp/stop ]; echo $? >/tmp/new; mv /tmp/new /tmp/read) >/dev/null 2>&1 &", "")
		for n := range 6 {
			r.Changes(kinds.Link{Path: "/srv/current", Target: kinds.LinkTarget([]string{"b", "/srv/a/"}[n%2])})
		}
		r.Prints("touch /tmp/stop", "")
		r.AwaitFile("/tmp/read")
		r.Prints("cd /srv; cat /tmp/read; ls -A a b", "0\na:\nf\n\nb:\nf\n")

		const odd = "-n $(x) 'é\n"
		r.Changes(kinds.Link{Path: "/srv/loop", Target: "a"}, kinds.Link{Path: "/srv/" + odd, Target: odd + "\n"})
		r.Refuses(kinds.Link{Path: "/srv/a", Target: "b"}, "is a directory")
		r.Refuses(kinds.Link{Path: "/srv/a/f", Ensure: schemas.Absent}, "is a file")
		r.Refuses(kinds.Link{Path: "/srv/a/f", Target: "b"}, "set force = true")
		r.Refuses(kinds.Link{Path: "/srv/a", Target: "b", Force: true}, "is a directory")
		r.Refuses(kinds.Link{Path: "/srv/a/f", Target: "../current/f", Force: true}, "the very file")
		r.Refuses(kinds.Link{Path: "/srv/none/link", Target: "b"}, "/srv/none does not exist")

		// The lock of what the link leads to is in other hands, and stays there.
		r.Prints("mkdir -p /srv/.a.tfsystem-lock/job-AAAA", "")
		r.Changes(kinds.Link{Path: "/srv/current", Ensure: schemas.Absent}, kinds.Link{Path: "/srv/" + odd, Ensure: schemas.Absent})
		r.Prints("cd /srv; rmdir .a.tfsystem-lock/job-AAAA .a.tfsystem-lock; ls -A . a", ".:\na\nb\nloop\n\na:\nf\n")
	})
}
