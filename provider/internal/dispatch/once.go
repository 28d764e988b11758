package dispatch

import (
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/schemas"
)

// A host that is down, or a queue that is, fails every resource. One error fails the plan; fifty would bury it.

// ErrWasUnreachable is the failure of a host that is not waited for a second time.
var ErrWasUnreachable = schemas.Failf(schemas.CodeUnreachable, "it did not answer during the plan")

var errNotQueued = schemas.Failf(schemas.CodeQueue, "not done; another error says what is wrong with the queue")

// NoteUnreachable remembers hosts that did not answer. It takes out those that another resource has reported, and returns the rest.
func (s *Session) NoteUnreachable(unreachable report.Failures) report.Failures {
	for host := range unreachable {
		if _, reported := s.unreachable.LoadOrStore(host, true); reported {
			delete(unreachable, host)
		} else {
			s.Plans.AddUnreachable(host)
		}
	}
	return unreachable
}

// IsUnreachable reports whether a host has not answered in this process.
func (s *Session) IsUnreachable(host string) bool {
	_, is := s.unreachable.Load(host)
	return is
}

// WasUnreachable reports whether a host has not answered in this process, or in the plan that it applies.
func (s *Session) WasUnreachable(host string) bool {
	return s.IsUnreachable(host) || s.Plans.WasUnreachable(host)
}

// RefreshQueueErrors takes the queue's failures out of problems, and reports those that are new. No setting makes a warning of one.
func (s *Session) RefreshQueueErrors(problems report.Failures, key string) diag.Diagnostics {
	ofQueue := problems.TakeCode(schemas.CodeQueue)
	takeReported(ofQueue, &s.refreshQueueErrors)
	return ofQueue.Errors(key, "The state is kept.")
}

// QueueErrors is the same for the calls that Terraform takes as done unless they fail. So repeats are reported too, but briefly.
func (s *Session) QueueErrors(problems report.Failures, key string) diag.Diagnostics {
	ofQueue := problems.TakeCode(schemas.CodeQueue)
	for host := range takeReported(ofQueue, &s.queueErrors) {
		ofQueue[host] = errNotQueued
	}
	return ofQueue.Errors(key, "")
}

// takeReported takes the failures whose message an earlier call has had.
func takeReported(problems report.Failures, messages *sync.Map) report.Failures {
	reported := map[string]bool{}
	return problems.Take(func(_ string, failure *schemas.Failure) bool {
		if _, checked := reported[failure.Message]; !checked {
			_, reported[failure.Message] = messages.LoadOrStore(failure.Message, true)
		}
		return reported[failure.Message]
	})
}
