package drift

import (
	"time"

	"terraform.local/tfsystem/broker/history/summary"
)

// Result is what a round says of a thing.
type Result string

// The results.
const (
	Same    Result = "same"
	Differs Result = "differs"
	// Unchecked is for a thing that cannot be checked, wholly or in part, and Failed for one that should have been.
	Unchecked Result = "unchecked"
	Failed    Result = "failed"
)

// Finding is one thing of one host.
type Finding struct {
	Host string `json:"host"`
	summary.Thing
	Result Result `json:"result"`
	// Detail is what differs, or why the thing was not checked.
	Detail string `json:"detail,omitempty"`
	// Drifted says that it differs, or did when an earlier round last saw it.
	Drifted bool `json:"-"`
	// same says that all which can be checked is.
	same bool
}

// HostReport is the things that one project has on one machine. So several may have the same name.
type HostReport struct {
	Name, Pool string
	// Contact is when a job last reached it.
	Contact time.Time
	// Failure says why it could not be asked, if so.
	Failure  string
	Findings []Finding
}

// Report is what a round has found.
type Report struct{ Hosts []HostReport }

// Counts has the number of things with each result.
func (r *Report) Counts() map[Result]int {
	counts := map[Result]int{}
	for _, host := range r.Hosts {
		for _, finding := range host.Findings {
			counts[finding.Result]++
		}
	}
	return counts
}
