package lifecycle

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/project"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// Session is what the resources and data sources of one provider block share.
type Session struct {
	settings *settings.Settings
	// client connects at the first job, since most provider processes never have one.
	client  func() (*broker.Client, error)
	project func() string
	run     string

	plans     *planned.Log
	renames   renames
	rewrites  rewrites
	holds     holds
	undos     undos
	drops     drops
	newcomers newcomers
	outages   outages
	// silent holds the hosts that were reported as not answering, and unrefreshed those of which a refresh has only warned.
	silent, unrefreshed sync.Map
	// outputs has the values of each command that was destroyed, by signature, for the resource that continues it.
	outputs sync.Map
}

// NewSession returns a session that calls connect at most once. It is for the module in the current folder.
func NewSession(s *settings.Settings, connect func() (*broker.Client, error)) *Session {
	dir, _ := os.Getwd() // Without it, paths are relative.
	session := &Session{settings: s, run: broker.RunID()}
	session.plans = planned.NewLog(filepath.Join(project.TerraformDir(dir), "tfsystem"), session.run)
	session.project = sync.OnceValue(func() string {
		if s.Project != "" {
			return s.Project
		}
		return project.Default(dir)
	})
	session.client = sync.OnceValues(func() (*broker.Client, error) {
		go session.project() // Git answers while the broker starts.
		client, err := connect()
		if err == nil {
			client.SetProject(session.project())
		}
		return client, err
	})
	return session
}

// End leaves what the session has planned for the apply.
func (s *Session) End() { s.plans.Save() }

func (s *Session) isSilent(host string) bool {
	_, silent := s.silent.Load(host)
	return silent
}

// wasSilent reports whether a host has not answered in this process, or in the plan that it applies.
func (s *Session) wasSilent(host string) bool { return s.isSilent(host) || s.plans.WasSilent(host) }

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
	requests = withRepliesBounded(requests, count)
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

// withRepliesBounded tells the specs whose replies can be large how many hosts will answer.
func withRepliesBounded(requests []broker.Request, hosts int) []broker.Request {
	requests = slices.Clone(requests)
	for n, request := range requests {
		if bounded, can := request.Spec.(interface{ Among(hosts int) schemas.Spec }); can {
			requests[n].Spec = bounded.Among(hosts)
		}
	}
	return requests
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
			} else {
				s.plans.AddSilent(host)
			}
		}
	}
	return found
}
