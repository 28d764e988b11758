package schemas

import "fmt"

// Run identifies one invocation of Terraform, across its provider processes, or of tfsystem. It is as the client states it.
type Run struct {
	ID      string `json:"id"`
	User    string `json:"user,omitempty"`
	Machine string `json:"machine,omitempty"`
	Dir     string `json:"dir,omitempty"`
	Project string `json:"project,omitempty"`
	// Operation is plan, apply or destroy, another command of the engine's, or one of tfsystem's, such as exec.
	Operation string `json:"operation,omitempty"`
	// Commit is that of the module's git checkout. It ends in -dirty if that has changes.
	Commit string `json:"commit,omitempty"`
	// Actor is whom a CI system names as the cause of its run.
	Actor  string            `json:"actor,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

// The limits on a run's labels, which each of its events repeats.
const (
	maxLabels      = 16
	maxLabelLength = 256
)

// CheckLabels refuses more labels, or longer ones, than a run may have.
func CheckLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return fmt.Errorf("it has %d labels, and a run takes at most %d", len(labels), maxLabels)
	}
	for name, value := range labels {
		if len(name)+len(value) > maxLabelLength {
			return fmt.Errorf("the label %.20q and its value have over %d bytes", name, maxLabelLength)
		}
	}
	return nil
}

// Submitter is the owner of the key with which a job was submitted, as its worker has verified it.
type Submitter struct {
	// Name is a person's or a pipeline's, or else that of the role whose shared login was used.
	Name string `json:"name"`
	// Key is the login's public key.
	Key string `json:"key,omitempty"`
}
