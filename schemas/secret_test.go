package schemas_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestSecretFieldsNeverSurvive(t *testing.T) {
	for name, wire := range wireTypes {
		t.Run(name, func(t *testing.T) {
			fields := func(encoded []byte, err error) (decoded map[string]any) {
				t.Helper()
				if err != nil || json.Unmarshal(encoded, &decoded) != nil {
					t.Fatalf("got %s, %v", encoded, err)
				}
				return decoded
			}
			expect := func(form string, got, want map[string]any) {
				t.Helper()
				if !reflect.DeepEqual(got, want) {
					t.Errorf("%s: got %v, want %v", form, got, want)
				}
			}
			value := filled(wire.zero)
			whole := fields(json.Marshal(value))

			want := maps.Clone(whole)
			for _, field := range slices.Concat(wire.digested, wire.writeOnly, wire.reply) {
				delete(want, field)
			}
			expect("without digests", fields(schemas.Redact(value, true, nil)), want)
			for _, field := range wire.digested {
				want[field] = "digest"
			}
			expect("with digests", fields(schemas.Redact(value, true, func([]byte) string { return "digest" })), want)

			spec, isSpec := value.(schemas.Spec)
			if !isSpec {
				return
			}
			for _, field := range wire.writeOnly {
				whole[field] = nil
			}
			expect("lasting", fields(schemas.Lasting(spec, schemas.KeepSealed)), whole)
			if schemas.HoldsWriteOnly(spec) != (len(wire.writeOnly) > 0) || schemas.HoldsWriteOnly(wire.zero.(schemas.Spec)) {
				t.Error("HoldsWriteOnly is wrong")
			}
		})
	}
}

func TestFieldsThatAreSecretOnlySometimes(t *testing.T) {
	command := kinds.Command{Command: "ls", Stdin: "secret"}
	for _, c := range []struct {
		spec         schemas.Spec
		hideCommands bool
		want         string
	}{
		{command, false, `{"command":"ls"}`},
		{command, true, `{}`},
		{kinds.PythonPackages{FindLinks: []string{"/srv"}}, true, `{"find_links":["/srv"]}`},
		{kinds.PythonPackages{FindLinks: []string{"/srv", "https://h/token"}}, false, `{}`},
	} {
		if got, err := schemas.Redact(c.spec, c.hideCommands, nil); string(got) != c.want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}
