package acl_test

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func entries(path field.Path, texts ...string) kinds.ACL {
	return kinds.ACL{Path: path, Entries: texts}
}

func TestTheKernelObeysOrNothingChanges(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Prints(`cd /srv; echo text | tee open 'a,b:c
# file: d' >bounded; chmod 604 open; chmod 600 bounded a,*; setfacl -m u:careful:rw,m::r bounded`, "")
	r.Changes(entries("/srv/open", "user:plain:---"), entries("/srv/a,b:c\n# file: d", "user:plain:r"))
	r.Prints("su plain -c 'cat /srv/a,*; cat /srv/open || echo denied' 2>/dev/null; su careful -c 'cat /srv/open'", "text\ndenied\ntext\n")

	r.Refuses(entries("/srv/bounded", "user:plain:rw"), "with the rights that they have now: user:")
	r.Refuses(entries("/srv/bounded", "user:nobody-here:r"), "no user named")
	r.Refuses(entries("/srv/bounded", "user:root:r", "user:0:w"), "two of the entries")
	r.Refuses(entries("/srv/missing", "user:plain:r"), "does not exist")
	r.Refuses(kinds.ACL{Path: "/srv/bounded", Default: true, Entries: []string{"user:plain:r"}}, "not a directory")
	r.Prints("getfacl -cpE /srv/bounded", "user::rw-\nuser:careful:rw-\ngroup::---\nmask::r--\nother::---\n\n")

	r.Changes(entries("/srv/bounded", "user:plain:rw", "user:careful:r"))
	r.Prints("su plain -c 'test -w /srv/bounded' && su careful -c 'test ! -w /srv/bounded'", "")

	r.Prints("rm /usr/bin/getfacl", "")
	r.ExpectFailure(r.Converge(entries("/srv/open", "user:plain:r")), schemas.CodeUnsupported)
}

func TestEntriesThatNoListCanHave(t *testing.T) {
	for texts, want := range map[string]string{
		"mask::rw": "must not have the mask", "other::r": "a digit of the mode", "user:ann": "no rights", "u:ann:r user:ann:w": "twice",
		"default:user:ann:r": "default = true", "user:a,b:r": "not the name", "user:-1:r": "must be from 0",
	} {
		if err := field.Validate(entries("/f", strings.Fields(texts)...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", texts, err, want)
		}
	}
}
