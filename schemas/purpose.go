package schemas

// Purpose tells people what a job is for. No worker acts on it.
type Purpose struct {
	// ResourceID is the same for all jobs of one Terraform resource.
	ResourceID string `json:"resource_id,omitempty"`
	// Description is that resource's.
	Description string `json:"description,omitempty"`
	// OneHost says that it has host, and not hosts.
	OneHost bool `json:"one_host,omitempty"`
	// Step is set for a command of the resource's rollout.
	Step RolloutStep `json:"step,omitempty"`
	// OnBehalfOf is the host that a step concerns, if it runs on a hook host.
	OnBehalfOf string `json:"on_behalf_of,omitempty"`
	// Bookkeeping marks a job that the provider needs for itself, such as a look at a host's record.
	Bookkeeping bool `json:"bookkeeping,omitempty"`
}

// RolloutStep is one of the user's commands around a change.
type RolloutStep string

// The steps, in their order. The change comes after the first.
const (
	StepDrain    RolloutStep = "drain" // before
	StepActivate RolloutStep = "activate"
	StepCheck    RolloutStep = "check"
	StepReturn   RolloutStep = "return" // after
)

// NoteKind is that of a job which only enters its Rollout in the history. Its host is not dialled.
const NoteKind = "progress"

// RolloutNote says how far a rollout has come, which its jobs cannot: a host has none before its turn.
type RolloutNote struct {
	// ID tells apart the rollouts of a run.
	ID    string       `json:"id"`
	Phase RolloutPhase `json:"phase"`
	// Hosts counts all of the rollout's. Through counts those whose batch has ended, and Failed those of them that failed.
	Hosts   int `json:"hosts"`
	Through int `json:"through,omitempty"`
	Failed  int `json:"failed,omitempty"`
	// Waiting names the hosts, in as many notes of the phase begun as that takes.
	Waiting []string `json:"waiting,omitempty"`
	// Batch names those that have just come through, in as many notes as that takes.
	Batch []string `json:"batch,omitempty"`
	// Pause is how long from now the next batch begins. If none has begun by then, the provider has gone.
	Pause Duration `json:"pause,omitzero"`
}

// MaxNoteHosts bounds the names in one note.
const MaxNoteHosts = 500

// RolloutPhase is when a note is made.
type RolloutPhase string

// The phases. One of the last three follows each batch.
const (
	RolloutBegun    RolloutPhase = "begun"
	RolloutGoesOn   RolloutPhase = "goes_on"
	RolloutFinished RolloutPhase = "finished"
	RolloutStopped  RolloutPhase = "stopped" // The hosts that have not come through are not reached.
)
