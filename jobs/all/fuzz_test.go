package all_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
)

// Whoever may publish a job chooses every byte of its spec.
func FuzzSpec(f *testing.F) {
	kinds := all.Kinds()
	for i, kind := range kinds {
		if sample, err := os.ReadFile("../../schemas/testdata/wire/" + kind.Name + ".json"); err == nil {
			f.Add(uint8(i), sample)
		}
		for _, seed := range []string{
			`{"path":"/a"}`, `{"name":"a"}`, `{"names":["a"]}`, `{"command":"a"}`, `{"path":"/a","line":"a"}`, `{"path":"/a","target":"a"}`,
			`{"name":"a","schedule":"@daily","command":"a"}`, `{"path":"/a","name":"a","content":"a"}`, `{"name":"a.b","value":"1"}`,
		} {
			if _, err := kind.Decode([]byte(seed)); err == nil {
				f.Add(uint8(i), []byte(seed))
			}
		}
	}
	f.Fuzz(func(t *testing.T, index uint8, encoded []byte) {
		kind := kinds[int(index)%len(kinds)]
		spec, err := kind.Decode(encoded)
		if err != nil {
			return
		}
		for _, lock := range spec.Locks() {
			if strings.Contains(lock, "\x00") || lock == "" {
				t.Fatalf("%s locks %q", encoded, lock)
			}
		}
		// A replay decodes what the log has kept.
		kept, err := schemas.Lasting(spec, schemas.KeepSealed)
		if err != nil || !json.Valid(kept) {
			t.Fatalf("%s is kept as %s, %v", encoded, kept, err)
		}
		if again, err := kind.Decode(kept); !schemas.HoldsWriteOnly(spec) && (err != nil || again.Key() != spec.Key()) {
			t.Fatalf("%s is kept as %s, which is read as %+v, %v", encoded, kept, again, err)
		}
	})
}
