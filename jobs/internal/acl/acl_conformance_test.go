package acl_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestACLConforms(t *testing.T) {
	differs := []schemas.Drift{"entries"}
	jobstest.Run(t, "acl", []jobstest.Case{{
		Name: "new", Needs: jobstest.ACL,
		Given: "install -m 640 /dev/null /srv/new",
		Spec:  kinds.ACL{Path: "/srv/new", Entries: []string{"u:plain:rwX", "group:4242:r"}},
		Drift: differs,
		Probe: "getfacl -cp /srv/new", Want: "user::rw- user:plain:rw- group::r-- group:4242:r-- mask::rw- other::---",
		Damage: []jobstest.Damage{
			{Script: "chmod 640 /srv/new", Drift: []schemas.Drift{"mask"}},
			{Script: "setfacl -b /srv/new", Drift: differs},
		},
	}, {
		Name: "found, beside another that the mask bounds", Needs: jobstest.ACL,
		Given: "install -m 600 /dev/null /srv/found; setfacl -m u:plain:rx,u:careful:rx,m::r /srv/found",
		Spec:  kinds.ACL{Path: "/srv/found", Entries: []string{"user:plain:rw-"}},
		Drift: differs,
		Probe: "getfacl -cp /srv/found | sort", Want: "group::--- mask::rw- other::--- user::rw- user:careful:r-x #effective:r-- user:plain:rw-",
		Damage: []jobstest.Damage{{Script: "setfacl -n -m u:plain:r /srv/found", Drift: differs}},
	}, {
		Name: "a default list", Needs: jobstest.ACL,
		Given: "install -d -m 755 /srv/dir",
		Spec:  kinds.ACL{Path: "/srv/dir/", Default: true, Entries: []string{"user:plain:rwX", "other::-"}},
		Drift: differs,
		Probe: "getfacl -cdp /srv/dir", Want: "user::rwx user:plain:rwx group::r-x mask::rwx other::---",
		Damage: []jobstest.Damage{{Script: "setfacl -k /srv/dir", Drift: differs}},
	}, {
		Name: "absent", Needs: jobstest.ACL,
		Given: "install -m 600 /dev/null /srv/absent; setfacl -m u:plain:r,u:careful:r /srv/absent",
		Spec:  kinds.ACL{Path: "/srv/absent", Ensure: schemas.Absent, Entries: []string{"user:plain", "user:nobody-here"}},
		Drift: differs,
		Probe: "getfacl -cp /srv/absent | grep user", Want: "user::rw- user:careful:r--",
		Damage: []jobstest.Damage{{Script: "setfacl -m u:plain:r /srv/absent", Drift: differs}},
		Undone: "user::rw- user:careful:r--",
	}})
}
