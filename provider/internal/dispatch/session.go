// Package dispatch sends a provider's jobs to the queue, and gathers their results by host.
//
// A Session belongs to one provider block, and a Block to one resource, data or list block of it.
package dispatch

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/project"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// Session is the connection to the queue, and what its jobs have shown of the hosts. It is safe for concurrent use.
type Session struct {
	Settings *settings.Settings
	// Project names the configuration, and RunID this run of Terraform.
	Project func() string
	RunID   string
	Plans   *planned.Log
	// TypedLimit is the limit of the environment, or of the saved plan that is applied.
	TypedLimit string
	// Operation is the engine's command.
	Operation string

	// client connects at the first job, since most provider processes never have one.
	client   func() (*broker.Client, error)
	machines machineCache
	surveys  surveys
	// These two are by host.
	unreachable, heldBack sync.Map
	// These have the messages that were reported. They are apart because a check block makes a warning of a data source's error.
	refreshQueueErrors, queueErrors sync.Map
}

// NewSession returns a session that calls connect at most once. It is for the module in the current folder.
func NewSession(s *settings.Settings, connect func() (*broker.Client, error)) *Session {
	dir, _ := os.Getwd() // Without it, paths are relative.
	session := &Session{Settings: s, RunID: broker.RunID(), machines: machineCache{byName: map[string]Machine{}}}
	session.surveys.byRoute = map[surveyRoute]*survey{}
	session.Plans = planned.NewLog(filepath.Join(project.TerraformDir(dir), "tfsystem"), session.RunID)
	session.Project = sync.OnceValue(func() string {
		if s.Project != "" {
			return s.Project
		}
		return project.Default(dir)
	})
	session.client = sync.OnceValues(func() (*broker.Client, error) {
		// Git answers while the broker starts.
		commit := sync.OnceValue(func() string { return project.Commit(dir) })
		go session.Project()
		go commit()
		client, err := connect()
		if err == nil {
			client.SetProject(session.Project())
			client.SetOrigin(session.Operation, commit())
		}
		return client, err
	})
	return session
}

// Results has an entry for every host that was asked.
type Results map[string]broker.Result

// Failures has those of the hosts that failed.
func (r Results) Failures() report.Failures {
	problems := report.Failures{}
	for name, result := range r {
		if result.Failure != nil {
			problems[name] = result.Failure
		}
	}
	return problems
}

func failed(to broker.Recipient, failure *schemas.Failure) broker.Result {
	return broker.Result{Target: to.Target, Status: schemas.Failed, Failure: failure}
}

// Decode reads a state or a memo. No text at all is the zero value.
func Decode[T any](encoded json.RawMessage) (value T, err error) {
	if len(encoded) > 0 {
		if err := json.Unmarshal(encoded, &value); err != nil {
			return value, fmt.Errorf("malformed %T: %w", value, err)
		}
	}
	return value, nil
}

// Do runs the requests. If the queue fails, that is the failure of each host that has no outcome.
func (s *Session) Do(ctx context.Context, requests ...broker.Request) Results {
	all := Results{}
	s.Follow(ctx, requests, func(result broker.Result) { all[result.Target.Host] = result })
	return all
}

// DoBookkeeping is Do for jobs that tell people nothing, such as a second look at a thing. The history's readers count none of them.
func (s *Session) DoBookkeeping(ctx context.Context, requests ...broker.Request) Results {
	for n := range requests {
		requests[n].Purpose.Bookkeeping = true
	}
	return s.Do(ctx, requests...)
}

// Follow is Do that passes on each outcome as it comes, and keeps none.
func (s *Session) Follow(ctx context.Context, requests []broker.Request, each func(broker.Result)) {
	s.follow(ctx, refuse(requests, s.beyondLimit, each), each)
}

// follow is Follow for any host, within the limit or not.
func (s *Session) follow(ctx context.Context, requests []broker.Request, each func(broker.Result)) {
	requests = refuse(requests, func(host string) *schemas.Failure { return s.Settings.Host(host).Fault }, each)
	if s.Settings.Queue != nil {
		inlineKeys(requests, each)
	}
	count := 0
	for _, request := range requests {
		count += len(request.Recipients)
	}
	if count == 0 {
		return
	}
	for n, request := range requests {
		if bounded, is := request.Spec.(schemas.ReplyLimiter); is {
			requests[n].Spec = bounded.LimitReply(count)
		}
	}
	answered := make(map[string]bool, count)
	note := func(result broker.Result) {
		answered[result.Target.Host] = true
		each(result)
	}
	client, err := s.client()
	if err != nil {
		err = schemas.Failf(schemas.CodeQueue, "%v", err)
	} else if err = client.Do(ctx, requests, note); err == nil {
		return
	}
	failure := schemas.AsFailure(err)
	if failure.Code != schemas.CodeQueue {
		failure = schemas.Failf(schemas.CodeUnknown, "the queue failed: %v", err)
	}
	for _, request := range requests {
		for _, recipient := range request.Recipients {
			if !answered[recipient.Target.Host] {
				note(failed(recipient, failure))
			}
		}
	}
}

// refuse copies the requests without the hosts that have a reason against them, and reports the failures of those.
func refuse(requests []broker.Request, reason func(host string) *schemas.Failure, each func(broker.Result)) []broker.Request {
	requests = slices.Clone(requests)
	for n, request := range requests {
		if !slices.ContainsFunc(request.Recipients, func(to broker.Recipient) bool { return reason(to.Target.Host) != nil }) {
			continue
		}
		requests[n].Recipients = nil
		for _, to := range request.Recipients {
			if failure := reason(to.Target.Host); failure != nil {
				each(failed(to, failure))
			} else {
				requests[n].Recipients = append(requests[n].Recipients, to)
			}
		}
	}
	return requests
}

// inlineKeys serves workers on other machines. It takes out the hosts whose key files cannot be read, and reports their failures.
func inlineKeys(requests []broker.Request, each func(broker.Result)) {
	inliner := settings.NewInliner()
	for n, request := range requests {
		requests[n].Recipients = make([]broker.Recipient, 0, len(request.Recipients))
		for _, recipient := range request.Recipients {
			if access, err := inliner.Inline(recipient.Access); err != nil {
				each(failed(recipient, schemas.AsFailure(err)))
			} else {
				requests[n].Recipients = append(requests[n].Recipients, broker.Recipient{Target: recipient.Target, Access: access})
			}
		}
	}
}

// Upload stores content that is too large for a spec, until discard is called.
func (s *Session) Upload(ctx context.Context, open func() (io.ReadCloser, error)) (_ *schemas.Attachment, discard func(), _ error) {
	client, err := s.client()
	if err != nil {
		return nil, nil, err
	}
	content, err := open()
	if err != nil {
		return nil, nil, err
	}
	defer content.Close()
	attachment, err := client.Upload(ctx, content)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot put the content in the queue: %w", err)
	}
	// If this fails, the broker removes the content later.
	return attachment, func() { _ = client.Discard(context.WithoutCancel(ctx), attachment) }, nil
}

// Route says how a job is to reach a host.
type Route func(host string) broker.Recipient

// Batch makes one request for all hosts that have the same key. request is asked only about the first of them.
func Batch[K comparable](hosts []string, route Route, key func(host string) K, request func(host string) broker.Request) (all []broker.Request) {
	index := map[K]int{}
	for _, name := range hosts {
		k := key(name)
		at, known := index[k]
		if !known {
			at, index[k] = len(all), len(all)
			all = append(all, request(name))
		}
		all[at].Recipients = append(all[at].Recipients, route(name))
	}
	return all
}

// BatchEqual makes one request for all hosts that get the same spec for the same resource.
func BatchEqual(hosts []string, route Route, request func(host string) broker.Request) []broker.Request {
	return Batch(hosts, route, func(name string) string {
		r := request(name)
		encoded, _ := json.Marshal([]any{r.Spec.Kind(), r.Spec, r.Resource, r.Purpose}) // Specs always encode.
		return string(encoded)
	}, request)
}
