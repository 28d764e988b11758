package hoststate

import "terraform.local/tfsystem/schemas"

// Sight is what the last refresh found.
type Sight struct {
	Drift []string `json:"drift,omitempty"`
	// Problem is why it could not look.
	Problem *schemas.Failure `json:"problem,omitempty"`
	// Shown says that the attributes tell all of the drift: the host holds what they say.
	Shown bool `json:"shown,omitempty"`
	// Fresh says that the refresh under way has looked.
	Fresh bool `json:"-"`
}

// See notes a look that succeeded.
func (h *Host) See(drift []string) { h.Sight = Sight{Drift: drift, Fresh: true} }

// Miss notes one that did not or, with nil, that there is nothing against the host. What was last seen stays.
func (h *Host) Miss(problem *schemas.Failure) { h.Sight.Problem = problem }

// Show notes that the attributes now tell the drift.
func (h *Host) Show() { h.Sight.Shown = true }

// Unshow precedes an apply, after which the attributes are the configuration's again. If the host is not due, that agrees with it.
func (h *Host) Unshow(due bool) {
	if h.Sight.Shown && !due {
		h.Sight.Drift = nil
	}
	h.Sight.Shown = false
}

// Drifted reports whether the host differs in a way that the attributes do not tell.
func (s Sight) Drifted() bool { return len(s.Drift) > 0 && !s.Shown }

// Silent reports whether the host did not answer.
func (s Sight) Silent() bool { return s.Problem != nil && s.Problem.Code == schemas.CodeUnreachable }

// Unasked reports whether the queue failed, which tells nothing of the host.
func (s Sight) Unasked() bool { return s.Problem != nil && s.Problem.Code == schemas.CodeQueue }

// Refused reports whether the host answered, and could not be looked at.
func (s Sight) Refused() bool { return s.Problem != nil && !s.Silent() && !s.Unasked() }
