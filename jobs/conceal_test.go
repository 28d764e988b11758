package jobs_test

import (
	"testing"

	"terraform.local/tfsystem/jobs"
)

func TestConceal(t *testing.T) {
	for _, indexURL := range []string{"https://ci:hunter%2F2@h/simple", "https://hunter%2F2@h/simple"} {
		got := string(jobs.Conceal([]byte("tried "+indexURL+" with hunter/2 and hunter%2F2"), indexURL))
		if want := "tried https://****@h/simple with **** and ****"; got != want {
			t.Errorf("got %q", got)
		}
	}
}
