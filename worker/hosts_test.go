package worker_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
)

func TestFileFromQueueToHost(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{Flavor: lab.Rootless})
	r, web := newRig(t), recipient(t, host, host.User)
	spec := schemas.File{Path: host.Root + "/motd", Content: new("hello\n")}
	expectStatus(t, r.one(observe(schemas.Ping{}, web)), schemas.Unchanged)
	expectStatus(t, r.one(converge(spec, web)), schemas.Changed)
	expectStatus(t, r.one(converge(spec, web)), schemas.Unchanged)
}
