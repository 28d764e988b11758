package jobs_test

import (
	"testing"

	"terraform.local/tfsystem/jobs"
)

func TestParseID(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "1000": 1000, "4294967294": 4294967294, "-2": 4294967294, "-2147483648": 1 << 31} {
		if got, err := jobs.ParseID(text); got != want || err != nil {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	// Wrapped to 32 bits, the last two would be root.
	for _, text := range []string{"", "root", "0x10", "4294967296", "-4294967296"} {
		if got, err := jobs.ParseID(text); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}
