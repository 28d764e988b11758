package lifecycle

import (
	"context"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// Session is what the resources and data sources of one provider block share.
type Session struct {
	settings *settings.Settings
	// client connects at the first job, since most provider processes never have one.
	client   func() (*broker.Client, error)
	holds    holds
	guard    guard
	overlaps overlaps
	rewrites rewrites
	outages  outages
	// silent holds the hosts that were reported as not answering.
	silent sync.Map
}

// NewSession returns a session that calls connect at most once.
func NewSession(s *settings.Settings, connect func() (*broker.Client, error)) *Session {
	return &Session{settings: s, client: sync.OnceValues(connect)}
}

// results has an entry for every host that was asked.
type results map[string]broker.Result

func (r results) failures() failures {
	problems := failures{}
	for name, result := range r {
		if result.Failure != nil {
			problems[name] = result.Failure
		}
	}
	return problems
}

// do runs the requests. If the queue fails, that is the failure of each host that has no outcome.
func (s *Session) do(ctx context.Context, requests ...broker.Request) results {
	all, count := results{}, 0
	if s.settings.Queue != nil {
		requests = withKeysInlined(requests, all)
	}
	for _, request := range requests {
		count += len(request.Recipients)
	}
	if count == 0 {
		return all
	}
	client, err := s.client()
	if err != nil {
		err = schemas.Failf(schemas.CodeQueue, "%v", err)
	} else if err = client.Do(ctx, requests, func(result broker.Result) { all[result.Target.Host] = result }); err == nil {
		return all
	}
	failure := schemas.AsFailure(err)
	if failure.Code != schemas.CodeQueue {
		failure = schemas.Failf(schemas.CodeUnknown, "the queue failed: %v", err)
	}
	for _, request := range requests {
		for _, recipient := range request.Recipients {
			if _, answered := all[recipient.Target.Host]; !answered {
				all[recipient.Target.Host] = broker.Result{Target: recipient.Target, Status: schemas.Failed, Failure: failure}
			}
		}
	}
	return all
}

// withKeysInlined leaves out the hosts whose keys cannot be read, and puts their failures in unread.
func withKeysInlined(requests []broker.Request, unread results) (inlined []broker.Request) {
	inliner := settings.NewInliner()
	for _, request := range requests {
		recipients := make([]broker.Recipient, 0, len(request.Recipients))
		for _, recipient := range request.Recipients {
			if access, err := inliner.Inline(recipient.Access); err != nil {
				unread[recipient.Target.Host] = broker.Result{Target: recipient.Target, Status: schemas.Failed, Failure: schemas.AsFailure(err)}
			} else {
				recipients = append(recipients, broker.Recipient{Target: recipient.Target, Access: access})
			}
		}
		request.Recipients = recipients
		inlined = append(inlined, request)
	}
	return inlined
}

// unreported drops the hosts whose silence another resource has reported.
// One error fails the plan; fifty would bury it.
func (s *Session) unreported(found failures) failures {
	for host, failure := range found {
		if failure.Code == schemas.CodeUnreachable {
			if _, reported := s.silent.LoadOrStore(host, true); reported {
				delete(found, host)
			}
		}
	}
	return found
}
