package history

import (
	"bytes"
	"regexp"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// JobName tells a job from all others. The id alone is the user's choice in one that was published by hand.
type JobName struct{ ID, Host, Run string }

func nameOf(event *schemas.Event) JobName { return JobName{event.Job, event.Host, event.Run.ID} }

// A storedJob is what an erase must know of a job's events.
type storedJob struct {
	JobName
	kind, key, resource string
	// session and token are from its subjects.
	session, token string
	// isRead is set for a job that no state depends on.
	isRead     bool
	hasOutcome bool
	// stays is set by the plan, for a job that is not erased.
	stays bool
	// last is the time of its latest event.
	last time.Time
	// hasIntact and hasErased say of which sorts its events are. It has both if an erase was cut short.
	hasIntact, hasErased bool
	sharedWith           []string
	object               string
	marks                []mark
	// messages are those of a shared queue.
	messages []storedMessage
}

type storedMessage struct {
	sequence  uint64
	eventType schemas.EventType
}

// A mark is equal in two jobs if they hold the same value.
type mark struct {
	digest string
	// field is the spec's, or else digestOnly.
	field string
}

// digestOnly is the field of a mark whose job has a keyed digest of the value, and perhaps no more.
const digestOnly = "keyed hash"

// keyedDigest matches what a pool's key makes of a value.
var keyedDigest = regexp.MustCompile(schemas.DigestPrefix + `[0-9a-f]{32}`)

// commandFields are in clear, and so have no digest, with sensitive = false.
var commandFields = []string{"command", "argv", "check"}

// survey gathers the jobs of a whole history.
type survey struct {
	byName map[JobName]*storedJob
	// jobs are in the order of their first events.
	jobs []*storedJob
}

func (s *survey) add(entry Entry) error {
	event := entry.Event
	if event == nil {
		return nil
	}
	job := s.byName[nameOf(event)]
	if job == nil {
		job = &storedJob{
			JobName: nameOf(event), kind: event.Kind, key: event.Key, resource: event.ResourceID,
			session: wire.SessionToken(entry.Subject), token: wire.LastToken(entry.Subject),
			isRead: event.Action == schemas.Observe || event.Bookkeeping,
		}
		s.byName[job.JobName], s.jobs = job, append(s.jobs, job)
	}
	if event.Time.After(job.last) {
		job.last = event.Time
	}
	if event.Erased == nil {
		job.hasIntact = true
	} else {
		job.hasErased, job.sharedWith = true, event.Erased.SharedWith
	}
	if entry.sequence != 0 {
		job.messages = append(job.messages, storedMessage{entry.sequence, event.Type})
	}
	if event.Claim != nil {
		job.addClaim(event)
	}
	if event.Outcome != nil {
		job.hasOutcome = true
		job.markDigests(string(event.Outcome.After), digestOnly)
	}
	return nil
}

func (j *storedJob) addClaim(event *schemas.Event) {
	claim := event.Claim
	for field, value := range specOf(claim) {
		if bytes.HasPrefix(value, []byte(`"`+schemas.DigestPrefix)) {
			j.markDigests(string(value), field)
		} else if slices.Contains(commandFields, field) && schemas.SecrecyOf(claim.Sensitive) == schemas.KeepClear {
			j.marks = append(j.marks, mark{schemas.Digest(value), field})
		}
	}
	for _, effect := range claim.Effects {
		j.markDigests(effect.Thing+" "+effect.Slot, digestOnly)
	}
	if object := objectOf(event); object != "" {
		j.object = object
		j.marks = append(j.marks, mark{object, "spec"})
	}
}

func (j *storedJob) markDigests(text, field string) {
	for _, digest := range keyedDigest.FindAllString(text, -1) {
		j.marks = append(j.marks, mark{digest, field})
	}
}

// A thingName is one of the ways to say what a job is about, on one host.
type thingName struct{ host, resource, kind, key string }

// things are equal for the jobs of one resource, and for those of one path or name.
func (j *storedJob) things() (names []thingName) {
	if j.resource != "" {
		names = append(names, thingName{host: j.Host, resource: j.resource})
	}
	// These keys are the same for all commands, and name no thing.
	if j.key != "" && j.key != j.kind && keyOfErased(j.kind, j.key) != kinds.Untitled && j.kind != (schemas.Record{}).Kind() {
		names = append(names, thingName{host: j.Host, kind: j.kind, key: j.key})
	}
	return names
}
