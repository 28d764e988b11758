package broker

import (
	"encoding/json"
	"errors"
	"time"

	"terraform.local/tfsystem/schemas"
)

const (
	// maxInline is the largest box that one message carries itself.
	maxInline = 32 << 10
	// maxRepeated is the largest value that is copied into many messages.
	maxRepeated = 2 << 10
	// manyJobs is the number from which copies cost more than an object does.
	manyJobs = 8
)

// sealer makes the jobs of one batch, sealing what they share only once.
type sealer struct {
	client   *Client
	request  *Request
	template schemas.Job // For request.
	uses     map[*schemas.Access]int
	accesses map[*schemas.Access]*schemas.Sealed
	objects  []string
}

func newSealer(client *Client, requests []Request) *sealer {
	s := &sealer{client: client, uses: map[*schemas.Access]int{}, accesses: map[*schemas.Access]*schemas.Sealed{}}
	for _, request := range requests {
		for _, recipient := range request.Recipients {
			s.uses[recipient.Access]++
		}
	}
	return s
}

func (s *sealer) job(request *Request, recipient *Recipient) (job schemas.Job, err error) {
	if request != s.request {
		if s.template, err = s.newTemplate(request); err != nil {
			return job, err
		}
		s.request = request
	}
	job = s.template
	job.Target, job.Submitted = recipient.Target, time.Now().UTC()
	if access := recipient.Access; access != nil {
		if s.accesses[access] == nil {
			s.accesses[access], err = s.seal(access, s.uses[access])
		}
		job.SealedAccess = s.accesses[access]
	}
	return job, err
}

func (s *sealer) newTemplate(request *Request) (job schemas.Job, err error) {
	if request.Spec == nil {
		return job, errors.New("the request has no spec")
	}
	job = schemas.Job{
		Version: schemas.Version, Session: s.client.session, Run: s.client.run, ReplyKey: s.client.key.public,
		Kind: request.Spec.Kind(), Action: request.Action, Key: request.Spec.Key(),
		Sensitive: request.Sensitive, Timeout: schemas.Duration(request.Timeout), Attachment: request.Attachment,
	}
	if discreet, ok := request.Spec.(schemas.Discreet); ok {
		if request.Sensitive && !discreet.IsSensitive() {
			job.Key = "" // The spec chose it without knowing that it has something to hide.
		}
		job.Sensitive = request.Sensitive || discreet.IsSensitive()
	}
	if job.Spec, err = schemas.Redact(request.Spec, job.Sensitive, nil); err != nil {
		return job, err
	}
	if len(job.Spec) > inlineLimit(len(request.Recipients)) {
		job.Spec = nil
	}
	job.SealedSpec, err = s.seal(request.Spec, len(request.Recipients))
	return job, err
}

func inlineLimit(jobs int) int {
	if jobs >= manyJobs {
		return maxRepeated
	}
	return maxInline
}

func (s *sealer) seal(value any, jobs int) (*schemas.Sealed, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	sealed, err := s.client.key.seal(plain, s.client.workerKey)
	if err != nil {
		return nil, err
	}
	if err := s.client.link.transit.spill(s.client.link.alive, sealed, inlineLimit(jobs)); err != nil {
		return nil, err
	}
	if sealed.Object != "" {
		s.objects = append(s.objects, sealed.Object)
	}
	return sealed, nil
}

// discard deletes the batch's objects. Any that it cannot delete go at the next start.
func (s *sealer) discard() {
	for _, object := range s.objects {
		_ = s.client.link.transit.remove(s.client.link.alive, object)
	}
}
