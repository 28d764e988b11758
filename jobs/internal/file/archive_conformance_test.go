package file_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestArchiveConforms(t *testing.T) {
	jobstest.Run(t, "archive", []jobstest.Case{{
		Name:  "new, from the host",
		Given: "cd /tmp; mkdir -p app-1/bin; echo run >app-1/bin/app; PATH=$PATH:/usr/lib/lab; tar -czf /srv/app.tar.gz app-1",
		Spec:  kinds.Archive{Path: "/opt/new", RemoteSource: "/srv/app.tar.gz", StripComponents: 1, Owner: "plain", Tree: kinds.Tree{Record: "test"}},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "stat -c %U /opt/new/bin/app; cat /opt/new/bin/app", Want: "plain run",
		Damage: []jobstest.Damage{
			{Script: "echo edited >/opt/new/bin/app", Drift: []schemas.Drift{`changed "bin/app"`}},
			{Script: "chown root /opt/new/bin/app", Drift: []schemas.Drift{`mode or owner of "bin/app"`}},
		},
	}, {
		Name: "in part, with modes",
		Given: "cd /tmp; mkdir -p part/bin part/doc /opt/part/doc; touch part/bin/app part/bin/app.o part/doc/a part/other; chmod +x part/bin/app; " +
			"PATH=$PATH:/usr/lib/lab; tar -cf /srv/part.tar part",
		Spec: kinds.Archive{
			Path: "/opt/part", RemoteSource: "/srv/part.tar", StripComponents: 1, Tree: kinds.Tree{Record: "test"},
			Include: kinds.PathPatterns{"bin", "doc/*"}, Exclude: kinds.PathPatterns{"*.o"}, EntryModes: kinds.EntryModes{FileMode: "0640", DirMode: "o="},
		},
		Drift: []schemas.Drift{"source"},
		Probe: "cd /opt/part; stat -c '%n %a' * */*", Want: "bin 750 doc 755 bin/app 750 doc/a 640",
		Damage: []jobstest.Damage{{Script: "chmod 644 /opt/part/doc/a", Drift: []schemas.Drift{`mode or owner of "doc/a"`}}},
	}, {
		Name:  "found, and sent with the job",
		Given: "mkdir /opt/found; cd /opt/found; echo old >app; echo theirs >notes",
		Spec:  kinds.Archive{Path: "/opt/found", Tree: treeOf(t, map[string]string{"app": "run\n", "manual": "read\n"})},
		Drift: []schemas.Drift{"source", `missing "manual"`, `changed "app"`},
		Probe: "cat /opt/found/*", Want: "run read theirs",
		Damage: []jobstest.Damage{{Script: "rm /opt/found/manual", Drift: []schemas.Drift{`missing "manual"`}}},
		Leaves: []string{"/opt/found/app"}, Undone: "run theirs",
	}})
}
