package wire

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/recheck"
)

// JobVersion is that of the jobs that this release submits, and the newest that it runs. It rises when
// an earlier worker would do harm by passing over a field. One that knows only version 1 ignores the record on the host.
const JobVersion = 2

// ParseJob returns, beside an error too, enough of a job to record its outcome.
func ParseJob(subject string, sequence uint64, data []byte) (job schemas.Job, refusal error) {
	err := json.Unmarshal(data, &job)
	switch {
	case job.Version > JobVersion:
		err = fmt.Errorf("it is of version %d and this worker knows %d; upgrade the worker", job.Version, JobVersion)
	case err != nil:
	case job.Version < 1, job.ID == "", job.Target.Host == "":
		err = errors.New("it needs a version, an id and a target.host")
	case job.Action != schemas.Observe && job.Action != schemas.Converge && job.Action != schemas.Adopt:
		err = fmt.Errorf("its action must be %s, %s or %s", schemas.Observe, schemas.Converge, schemas.Adopt)
	}
	if err == nil {
		return job, nil
	}
	job.ID = cmp.Or(job.ID, fmt.Sprintf("message-%d", sequence))
	job.Target.Host = cmp.Or(job.Target.Host, LastToken(subject))
	return job, schemas.Failf(schemas.CodeInvalid, "the job is refused: %v", err)
}

// ProcessName is the machine and the process id.
func ProcessName() string {
	machine, _ := os.Hostname()
	return fmt.Sprintf("%s/%d", machine, os.Getpid())
}

// MaxWait is the deadline of a job that names none, from when it was stored.
const MaxWait = 24 * time.Hour

// These keep an event under the server's limit of 1 MiB, even if JSON escapes every byte of its texts.
const (
	// MaxReadable bounds a spec or a state in clear. A larger one is left out.
	MaxReadable = 160 << 10
	maxText     = 4 << 10
	maxName     = 1 << 10
	maxDrift    = 32 << 10
	maxNote     = 512 << 10
)

// NewEvent fills in what all events of a job have.
func NewEvent(job *schemas.Job, eventType schemas.EventType, worker string) schemas.Event {
	return schemas.Event{
		Version: schemas.Version, Type: eventType, Time: time.Now().UTC(), Job: Clip(job.ID), Run: clipRun(job.Run), Worker: worker,
		Host: Clip(job.Target.Host), Kind: Clip(job.Kind), Action: schemas.Action(Clip(string(job.Action))), Key: Clip(job.Key),
		Purpose: clipPurpose(job.Purpose), Rollout: clipNote(job),
	}
}

func clipRun(run schemas.Run) schemas.Run {
	for _, text := range []*string{&run.ID, &run.User, &run.Machine, &run.Dir, &run.Project} {
		*text = Clip(*text)
	}
	for _, text := range []*string{&run.Operation, &run.Commit, &run.Actor} {
		*text = clipTo(*text, maxName)
	}
	if schemas.CheckLabels(run.Labels) != nil {
		run.Labels = nil // Only a job that was published by hand has such labels.
	}
	return run
}

func clipPurpose(purpose schemas.Purpose) schemas.Purpose {
	for _, text := range []*string{&purpose.ResourceID, &purpose.Description, (*string)(&purpose.Step), &purpose.OnBehalfOf} {
		*text = clipTo(*text, maxName)
	}
	return purpose
}

// clipNote leaves out a note that is too large for an event, and one on a job that has more to record.
func clipNote(job *schemas.Job) *schemas.RolloutNote {
	if job.Kind != schemas.NoteKind {
		return nil
	}
	if encoded, _ := json.Marshal(job.Rollout); len(encoded) > maxNote { // Texts and numbers always encode.
		return nil
	}
	return job.Rollout
}

// Clip bounds a text for an event.
func Clip(text string) string { return clipTo(text, maxText) }

func clipTo(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// ClipDrift bounds a list of drift for an event.
func ClipDrift(drift []schemas.Drift) []schemas.Drift {
	size := 0
	for i, entry := range drift {
		if size += len(entry) + 1; size > maxDrift {
			return append(drift[:i:i], schemas.Driftf("and %d more", len(drift)-i))
		}
	}
	return drift
}

// Changes stay until they are pruned. What only reads is kept for a time.
const (
	KeepQuiet = time.Hour
	// keepQuery is for a read that runs a command, whose claim must outlive its job.
	keepQuery = 2 * MaxWait
	// KeepFinding is for a read that failed or found drift.
	KeepFinding = 7 * 24 * time.Hour

	// ExpiresHeader stands in for a TTL in an embedded store, where a missing message means damage.
	ExpiresHeader = "Tfsystem-Expires"
)

// Expiry returns the zero time for an event that stays.
func Expiry(event *schemas.Event, claimed bool) time.Time {
	switch outcome := event.Outcome; {
	case event.Type == schemas.Waiting:
		return event.Time.Add(KeepQuiet)
	case event.Action == schemas.Converge, event.Action == schemas.Adopt && claimed:
		return time.Time{}
	case event.Run.Operation == recheck.Operation: // The next round finds the same again.
		return event.Time.Add(KeepQuiet)
	case outcome != nil && (outcome.Failure != nil || len(outcome.Drift) > 0):
		return event.Time.Add(KeepFinding)
	case outcome == nil || claimed:
		return event.Time.Add(keepQuery)
	}
	return event.Time.Add(KeepQuiet)
}
