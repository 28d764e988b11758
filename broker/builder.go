package broker

import (
	"encoding/json"
	"errors"
	"time"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const (
	// maxInline is the largest box that one message carries itself.
	maxInline = 32 << 10
	// maxRepeated is the largest value that is copied into many messages.
	maxRepeated = 2 << 10
	// manyJobs is the number from which copies cost more than an object does.
	manyJobs = 8
)

// jobBuilder makes the jobs of one batch, sealing what they share only once for each pool key.
type jobBuilder struct {
	client *Client
	// templates are for request, by key.
	request   *Request
	templates map[string]*schemas.Job
	uses      map[*schemas.Access]int
	accesses  map[keyedAccess]*schemas.Sealed
	objects   []string
}

type keyedAccess struct {
	access *schemas.Access
	key    string
}

func newJobBuilder(client *Client, requests []Request) *jobBuilder {
	s := &jobBuilder{client: client, uses: map[*schemas.Access]int{}, accesses: map[keyedAccess]*schemas.Sealed{}}
	for _, request := range requests {
		for _, recipient := range request.Recipients {
			s.uses[recipient.Access]++
		}
	}
	return s
}

func (s *jobBuilder) job(request *Request, recipient *Recipient, key string) (job schemas.Job, err error) {
	if request != s.request {
		s.request, s.templates = request, map[string]*schemas.Job{}
	}
	if s.templates[key] == nil {
		template, err := s.newTemplate(request, key)
		if err != nil {
			return job, err
		}
		s.templates[key] = &template
	}
	job = *s.templates[key]
	job.Target, job.Submitted = recipient.Target, time.Now().UTC()
	if id := (keyedAccess{recipient.Access, key}); id.access != nil {
		if s.accesses[id] == nil {
			s.accesses[id], err = s.seal(id.access, key, s.uses[id.access])
		}
		job.SealedAccess = s.accesses[id]
	}
	return job, err
}

func (s *jobBuilder) newTemplate(request *Request, key string) (job schemas.Job, err error) {
	job = schemas.Job{
		Version: wire.JobVersion, Session: s.client.session, Run: s.client.run, ReplyKey: s.client.key.Public,
		Action: request.Action, Restates: request.Restates, Sensitive: request.Sensitive, Timeout: schemas.Duration(request.Timeout),
		Purpose: request.Purpose,
	}
	if request.Note != nil {
		job.Kind, job.Rollout, job.Bookkeeping = schemas.NoteKind, request.Note, true
		return job, nil
	}
	if job.Attachment, err = s.client.forward(request.Attachment, key); err != nil {
		return job, err
	}
	if request.Resource != nil {
		if job.SealedResource, err = s.seal(request.Resource, key, len(request.Recipients)); err != nil {
			return job, err
		}
	}
	if kept := request.Kept; kept != nil {
		job.Kind, job.Key, job.SealedSpec, job.Amendment = kept.Kind, kept.Key, new(*kept.Box), kept.Amendment
		return job, s.spill(job.SealedSpec, len(request.Recipients))
	}
	if request.Spec == nil {
		return job, errors.New("the request has no spec")
	}
	job.Kind, job.Key = request.Spec.Kind(), request.Spec.Key()
	job.Sensitive = schemas.SensitivityOf(request.Sensitive, request.Spec)
	hidden := schemas.SecrecyOf(job.Sensitive) != schemas.KeepClear
	if _, isCommand := request.Spec.(schemas.Discreet); isCommand && hidden {
		job.Key = kinds.Untitled // The spec may not know that it has something to hide.
	}
	if job.Spec, err = schemas.Redact(request.Spec, hidden, nil); err != nil {
		return job, err
	}
	if len(job.Spec) > inlineLimit(len(request.Recipients)) {
		job.Spec = nil
	}
	job.SealedSpec, err = s.seal(request.Spec, key, len(request.Recipients))
	return job, err
}

func inlineLimit(jobs int) int {
	if jobs >= manyJobs {
		return maxRepeated
	}
	return maxInline
}

func (s *jobBuilder) seal(value any, key string, jobs int) (*schemas.Sealed, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	sealed, err := s.client.key.Seal(plain, key)
	if err != nil {
		return nil, err
	}
	sealed.Recipient = key
	return sealed, s.spill(sealed, jobs)
}

func (s *jobBuilder) spill(sealed *schemas.Sealed, jobs int) error {
	err := s.client.conn.Transit.Spill(s.client.conn.Alive, s.client.session, sealed, inlineLimit(jobs))
	if err == nil && sealed.Object != "" {
		s.objects = append(s.objects, sealed.Object)
	}
	return err
}

// discard deletes the batch's objects. Any that it cannot delete expire, or go with their store.
func (s *jobBuilder) discard() {
	for _, object := range s.objects {
		_ = s.client.conn.Transit.Remove(s.client.conn.Alive, object)
	}
}
