package all_test

import (
	"slices"
	"testing"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas/catalog"
)

func TestEveryRegisteredKindHasAJob(t *testing.T) {
	for name := range catalog.All() {
		if !slices.ContainsFunc(all.Kinds(), func(kind jobs.Kind) bool { return kind.Name == name }) {
			t.Errorf("add the job of %s to all.Kinds", name)
		}
	}
}
