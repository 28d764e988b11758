package dispatch

import (
	"context"
	"fmt"
	"os"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/project"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// ErrBeyondLimit is the failure of any job for a host outside the limit.
var ErrBeyondLimit = schemas.Failf(schemas.CodeForbidden, "the host is outside the limit; add it to that, or leave the limit out")

// ReadLimit must precede all jobs. saved is nil unless the process applies a saved plan.
func (s *Session) ReadLimit(saved *planned.Tag) error {
	s.TypedLimit, s.Plans.Saved = os.Getenv(settings.LimitVariable), saved
	switch {
	case saved == nil:
	case saved.Limit == "" && s.TypedLimit != "":
		return fmt.Errorf("the saved plan was made without %s, and would change all hosts; plan again with it, or unset it", settings.LimitVariable)
	default:
		s.TypedLimit = saved.Limit
	}
	return s.Settings.SetLimit(s.TypedLimit, sync.OnceValue(func() []string {
		return append(project.QuotedWords("."), s.Plans.EarlierHosts()...)
	}))
}

func (s *Session) beyondLimit(host string) *schemas.Failure {
	if s.Settings.Reaches(host) {
		return nil
	}
	return ErrBeyondLimit
}

// DoOnBehalf runs a job on one host for the sake of another, such as a hook on a load balancer. The limit concerns only that other.
func (s *Session) DoOnBehalf(ctx context.Context, request broker.Request) (failure *schemas.Failure) {
	s.follow(ctx, []broker.Request{request}, func(result broker.Result) { failure = result.Failure })
	return failure
}
