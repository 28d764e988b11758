// Package labtest gives tests throwaway hosts.
package labtest

import (
	"os"
	"runtime"
	"slices"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
)

// Host starts a host that lasts as long as the test.
func Host(t testing.TB, options lab.Options) *lab.Host {
	t.Helper()
	Require(t, runtime.GOOS == "linux", "lab hosts need Linux")
	if options.Flavor != lab.Rootless {
		RequireRoot(t)
	}
	if !slices.Contains(lab.Flavors(), options.Flavor) {
		t.Skipf("make test-hosts runs the tests that need a %s host", options.Flavor)
	}
	host, err := lab.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := host.Close(); err != nil {
			t.Error(err)
		}
	})
	return host
}

// RequireRoot is Require for what every host but a Rootless one needs.
func RequireRoot(t testing.TB) {
	t.Helper()
	Require(t, runtime.GOOS == "linux" && os.Geteuid() == 0, "needs root on Linux, to start throwaway hosts")
}

// Require skips the test unless ok. With CI=true, where every test must run, it fails instead.
func Require(t testing.TB, ok bool, why string) {
	t.Helper()
	switch {
	case ok:
	case os.Getenv("CI") == "true":
		t.Fatalf("cannot be skipped with CI=true: %s", why)
	default:
		t.Skip(why)
	}
}
