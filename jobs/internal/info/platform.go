package info

import (
	"cmp"
	"context"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
)

// Platform runs a kinds.Platform.
var Platform = jobs.ReadOnly(func(ctx context.Context, job jobs.Job, _ kinds.Platform) (kinds.PlatformState, error) {
	printed, err := jobs.Must(ctx, job.Query, "gather facts", `uname -sm || exit
{ cat /etc/os-release || cat /usr/lib/os-release || sw_vers -productVersion; } 2>/dev/null; :`)
	return parsePlatform(printed), err
})

// parsePlatform names a system that has no os-release after its kernel.
func parsePlatform(printed string) kinds.PlatformState {
	uname, release, _ := strings.Cut(printed, "\n")
	kernel, arch, _ := strings.Cut(strings.ToLower(uname), " ")
	if kernel == "darwin" {
		return kinds.PlatformState{OS: parseMacOS(sections{"sw_vers": release}).OS, Arch: arch}
	}
	system := parseOSRelease(release)
	system.ID, system.Family = cmp.Or(system.ID, kernel), cmp.Or(system.Family, kernel)
	return kinds.PlatformState{OS: system, Arch: arch}
}
