package debconf_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestAnswersAtOnceAndRefusals(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	var many []schemas.Spec
	for n := range 8 {
		many = append(many, answer(fmt.Sprint("lab/q", n), "string", strings.Repeat(" x", n)))
	}
	r.Changes(many...)
	r.Prints("debconf-show lab | grep -c '^[*] lab/q'", "8\n")

	r.Changes(answer("lab/list", "multiselect", "a, b"), answer("lab/secret", "password", "hunter2"))
	r.ExpectStatus(r.Converge(answer("lab/list", "multiselect", "b, a")), schemas.Unchanged)
	r.Refuses(answer("lab/q1", "password", "hunter2"), "every account can read")
	r.As("plain").Refuses(answer("lab/q1", "string", "other"), "set sudo = true")
	r.ExpectFailure(r.As("plain").Observe(answer("lab/secret", "password", "hunter2")), schemas.CodePermission)

	r.Prints(`flock /var/cache/debconf/config.dat sh -c 'touch /tmp/held; until [ -e /tmp/free ]; do sleep 0.1; done' >/dev/null 2>&1 </dev/null &`, "")
	r.AwaitFile("/tmp/held")
	hurried := r.Request(schemas.Converge, answer("lab/q1", "string", "late"))
	hurried.Timeout = 3 * time.Second
	r.ExpectFailure(r.Do(hurried), schemas.CodeTimeout)
	r.Prints("touch /tmp/free", "")
	r.Changes(answer("lab/q1", "string", "late"))

	r.Prints("rm -r /usr/share/perl5/Debconf /var/cache/debconf", "")
	r.Refuses(answer("lab/q1", "string", "other"), "the host has no debconf")
}

func TestInvalidAnswers(t *testing.T) {
	public := answer("lab/q", "string", "")
	public.Value, public.ValueWO = nil, new(kinds.DebconfValue("hunter2"))
	for _, c := range []struct {
		words string
		spec  kinds.Debconf
	}{
		{"value: must be one line", answer("lab/q", "password", "hunter2\n")},
		{"value: must not hold a backslash", answer("lab/q", "password", `hunter2\n`)},
		{`value: must be "true" or "false"`, answer("lab/q", "boolean", "yes")},
		{"question: must be a name", answer("lab/a b", "string", "")},
		{"type: must be", answer("lab/q", "seen", "")},
		{`value_wo: needs type = "password"`, public},
	} {
		if err := field.Validate(c.spec); err == nil || !strings.Contains(err.Error(), c.words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, c.words)
		}
	}
}
