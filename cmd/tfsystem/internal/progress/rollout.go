package progress

import (
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

// abandonedAfter is how long a run may be silent, past any pause, before its provider is taken to have gone.
const abandonedAfter = 10 * time.Second

// RolloutState is that of a rollout which has not finished.
type RolloutState string

// The states. An abandoned rollout's provider has gone without a word.
const (
	RolloutRunning   RolloutState = "running"
	RolloutStopped   RolloutState = "stopped"
	RolloutAbandoned RolloutState = "abandoned"
)

// Rollout is how far one has come that has not finished.
type Rollout struct {
	Thing Thing        `json:"thing"`
	State RolloutState `json:"state"`
	// Through counts those of the Hosts whose batch has ended.
	Through int `json:"through"`
	Hosts   int `json:"hosts"`
	// Pause is what is left of one.
	Pause time.Duration `json:"pause,omitempty"`
}

// rollout folds the notes of one. They may come twice, and in any order.
type rollout struct {
	thing          summary.Thing
	hosts, through int
	// ending is finished or stopped, once a note has said so.
	ending schemas.RolloutPhase
	// resumes is when the next batch is due.
	resumes time.Time
}

func noteOf(entry history.Entry) *schemas.RolloutNote {
	if entry.Job != nil {
		return entry.Job.Rollout
	}
	return entry.Event.Rollout
}

func (r *rollout) add(note *schemas.RolloutNote, heard time.Time) {
	r.hosts = note.Hosts
	if note.Phase == schemas.RolloutFinished || note.Phase == schemas.RolloutStopped {
		r.ending = note.Phase
	}
	switch resumes := heard.Add(time.Duration(note.Pause)); {
	case note.Through > r.through:
		r.through, r.resumes = note.Through, resumes
	case note.Through == r.through:
		r.resumes = summary.Later(r.resumes, resumes)
	}
}

// addNote takes an entry of a job that is a note.
func (t *tally) addNote(job *summary.Job, note *schemas.RolloutNote, heard time.Time) {
	if note == nil {
		t.notesLost = t.notesLost || job.State() == summary.Failed
		return
	}
	if t.rolloutByID[note.ID] == nil {
		t.rolloutByID[note.ID] = &rollout{thing: summary.Thing{ResourceID: job.ResourceID, Description: job.Description}}
		t.rollouts = append(t.rollouts, t.rolloutByID[note.ID])
	}
	t.rolloutByID[note.ID].add(note, heard)
}

// stateOf is empty for a rollout of which there is nothing to say.
func (t *tally) stateOf(r *rollout, now time.Time) RolloutState {
	switch {
	case r.ending == schemas.RolloutFinished || t.notesLost:
		return ""
	case r.ending == schemas.RolloutStopped:
		return RolloutStopped
	case t.jobs.Len() == 0 && now.Sub(summary.Later(r.resumes, t.ended.Heard)) > abandonedAfter:
		return RolloutAbandoned
	}
	return RolloutRunning
}

func (t *tally) unfinishedRollouts(now time.Time) (unfinished []Rollout) {
	for _, r := range t.rollouts {
		shown := Rollout{Thing: t.names.of(r.thing), State: t.stateOf(r, now), Through: r.through, Hosts: r.hosts}
		if shown.State == RolloutRunning {
			shown.Pause = max(0, r.resumes.Sub(now)).Round(time.Second)
		}
		if shown.State != "" {
			unfinished = append(unfinished, shown)
		}
	}
	return unfinished
}
