package file_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestDownloadConforms(t *testing.T) {
	origin := newOrigin(t).plain
	url, digest := origin.URL+"/file", schemas.Digest([]byte(served))
	reach := func(r rig.Rig) { r.Must(r.Host.Reach(r.T.Context(), origin.Listener.Addr().String())) }
	jobstest.Run(t, "download", []jobstest.Case{{
		Name: "new, with its parents", Prepare: reach,
		Spec: kinds.Download{
			Path: "/srv/new/tool", URL: kinds.DownloadURL(url), SHA256: kinds.Checksum(digest),
			Ownership: kinds.Ownership{Mode: "0755"}, ParentOptions: kinds.ParentOptions{Parents: true},
		},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "stat -c %a /srv/new/tool; sha256sum </srv/new/tool", Want: "755 " + digest + " -",
		Damage: []jobstest.Damage{
			{Script: "echo more >>/srv/new/tool", Drift: []schemas.Drift{schemas.DriftContent}},
			{Script: "chmod 600 /srv/new/tool", Drift: []schemas.Drift{"mode 0600"}},
		},
	}, {
		Name: "new, with no digest", Prepare: reach,
		Spec:  kinds.Download{Path: "/srv/unpinned", URL: kinds.DownloadURL(url)},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "sha256sum </srv/unpinned", Want: digest + " -",
		Damage: []jobstest.Damage{{Script: "rm /srv/unpinned", Drift: []schemas.Drift{schemas.DriftMissing}}},
	}, {
		Name: "found", Prepare: reach,
		Given: "echo theirs >/srv/found",
		Spec:  kinds.Download{Path: "/srv/found", URL: kinds.DownloadURL(url), SHA256: kinds.Checksum(digest)},
		Drift: []schemas.Drift{schemas.DriftContent},
		Probe: "sha256sum </srv/found", Want: digest + " -",
		Damage: []jobstest.Damage{{Script: ": >/srv/found", Drift: []schemas.Drift{schemas.DriftContent}}},
		Leaves: []string{"/srv/found"}, Undone: digest + " -",
	}})
}
