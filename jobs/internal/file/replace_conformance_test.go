package file_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestReplaceConforms(t *testing.T) {
	differs := []schemas.Drift{schemas.DriftContent}
	jobstest.Run(t, "file_replace", []jobstest.Case{{
		Name:  "beside what was so already",
		Given: `printf 'a http:\nb https:\nc http:\n' >/srv/urls`,
		Spec:  kinds.Replace{Path: "/srv/urls", Match: `^(\w) http:$`, Replace: `\1 https:`},
		Drift: differs,
		Probe: "cat /srv/urls", Want: "a https: b https: c https:",
		Damage: []jobstest.Damage{{Script: "sed -i 3s/https/http/ /srv/urls", Drift: differs}},
	}})
}
