// Package wait looks whether a port, a path or a URL is ready. The provider repeats the look, so no job waits.
package wait

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Wait runs a kinds.Wait.
var Wait = jobs.Noted[kinds.Wait, kinds.WaitState]()

// Probe runs a kinds.WaitProbe.
var Probe = jobs.Custom(func(ctx context.Context, job jobs.Job, action schemas.Action, spec kinds.WaitProbe) (jobs.Report, error) {
	if action != schemas.Observe {
		return jobs.Report{}, schemas.Failf(schemas.CodeInvalid, "a wait_probe can only be observed")
	}
	look := lookAtURL
	if spec.Port != nil {
		look = lookAtPort
	} else if spec.Path != "" {
		look = lookAtPath
	}
	report := jobs.Report{Before: kinds.WaitState{}}
	unready, err := look(ctx, job, spec.Wait)
	if unready != "" && err == nil {
		report.Drift = []schemas.Drift{unready}
	}
	return report, err
})

// matchedBytes is how much of a file or a response is searched.
const matchedBytes = 1 << 20

func lookAtPath(ctx context.Context, host jobs.Host, spec kinds.Wait) (unready schemas.Drift, _ error) {
	entry, err := host.Inspect(ctx, spec.Path.Clean(), jobs.Want{})
	switch exists := entry.Type != schemas.Missing; {
	case err != nil:
		return "", err
	case spec.Ensure == schemas.Absent && exists:
		return "it still exists", nil
	case spec.Ensure != schemas.Absent && !exists:
		return "it does not exist", nil
	case spec.Match == "":
		return "", nil
	case entry.Type != schemas.Regular:
		return "it is not a file", nil
	}
	// A log may be rotated at any moment.
	output, err := host.Query(ctx, jobs.Script("tail -c %s %s || [ ! -e %[2]s ]", strconv.Itoa(matchedBytes), entry.Path))
	if err != nil || output.ExitCode != 0 {
		return "", cmp.Or(err, output.ErrOnly().Err("read it"))
	}
	if !spec.Match.Matches(string(output.Stdout)) {
		return "match is not found in it", nil
	}
	return "", nil
}

func lookAtURL(ctx context.Context, host jobs.Host, spec kinds.Wait) (unready schemas.Drift, _ error) {
	response, err := file.Get(ctx, host, spec.URL, matchedBytes)
	if err != nil {
		return "", err
	}
	status := response.Status()
	wanted := status/100 == 2
	if spec.Status != nil {
		wanted = slices.Contains(response.Statuses, int(*spec.Status))
	}
	answer := strings.TrimSpace(fmt.Sprintf("the server answers %d %s", status, http.StatusText(status)))
	switch {
	case response.Problem != "":
		return schemas.Drift(response.Problem), nil
	case !wanted:
		return schemas.Drift(answer), nil
	case spec.Match != "" && !spec.Match.Matches(response.Body):
		return schemas.Drift(answer + ", but match is not found in that"), nil
	}
	return "", nil
}
