package datadir

import "testing"

func TestDigestsDependOnValueAndKey(t *testing.T) {
	t.Parallel()
	dataDir := t.TempDir()
	digest := func(dataDir, value string) string {
		key, err := Dir(dataDir).Prepare()
		if err != nil {
			t.Fatal(err)
		}
		return key.Digest([]byte(value))
	}
	first := digest(dataDir, "a")
	if first != digest(dataDir, "a") || first == digest(dataDir, "b") || first == digest(t.TempDir(), "a") {
		t.Error("want equal digests for just the same value under the same key")
	}
}
