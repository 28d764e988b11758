package submit

import (
	"bytes"
	"testing"

	"terraform.local/tfsystem/schemas/field"
)

func FuzzSubmission(f *testing.F) {
	f.Add([]byte("\ufeff" + `{"target": {"host": "web1"}, "kind": "query", "action": "observe", "timeout": "1s", "spec": {"argv": ["uptime"]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if request, _, err := Read(bytes.NewReader(text)); err == nil && (field.Validate(request.Spec) != nil || request.Recipients[0].Target.Host == "") {
			t.Fatalf("%s is accepted as %+v", text, request)
		}
	})
}
