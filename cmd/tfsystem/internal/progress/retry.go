package progress

import (
	"slices"

	"terraform.local/tfsystem/broker/history/summary"
)

// A provider tries some jobs again: a command with retries, and a rollout's check that was cut off. A failure counts only until a later try succeeds.

// noteTry takes a job that has ended, and takes the failures that it makes up for out of the counts.
func (t *tally) noteTry(job *summary.Job) {
	if job.ResourceID == "" || !job.Counts() {
		return
	}
	try := job.Attempt()
	if job.State() == summary.Failed {
		t.failedTries[try]++
		return
	}
	t.ended.Jobs[summary.Failed] -= t.failedTries[try]
	delete(t.failedTries, try)
}

// forgive does the same for a host's row, before the job that has succeeded is entered there.
func (h *host) forgive(job *summary.Job, c *column) {
	try, before := job.Attempt(), len(h.failures)
	if job.ResourceID == "" || before == 0 {
		return
	}
	if h.failures = slices.DeleteFunc(h.failures, func(f failure) bool { return f.attempt == try }); len(h.failures) == before {
		return
	}
	if !slices.ContainsFunc(h.failures, func(f failure) bool { return f.column == c }) {
		h.cells = slices.DeleteFunc(h.cells, func(failed cell) bool { return failed.column == c.number })
	}
}
