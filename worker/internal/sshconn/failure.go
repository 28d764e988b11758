package sshconn

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/sshconn/hostkeys"
)

// How long a failed dial is cached for later Gets.
const (
	// An unanswered dial is remembered for a multiple of what it cost: a closed port is soon tried
	// again, since sshd may only be restarting, and a timeout is not.
	unreachableTTLFactor = 6
	minUnreachableTTL    = 2 * time.Second
	maxUnreachableTTL    = 2 * time.Minute
	// Refusals in quick succession get this machine banned.
	refusalTTL = 30 * time.Second
)

var (
	errPoolClosed = schemas.Failf(schemas.CodeCanceled, "the worker is shutting down")
	errTimedOut   = errors.New("timed out")
)

// dialError is a failed dial.
type dialError struct {
	*schemas.Failure
	// local means that no host was asked, so there is no harm in trying again at once.
	local bool
	// request is the one that the dial was made for.
	request        request
	started, ended time.Time
}

func newDialError(err error) *dialError { return &dialError{Failure: schemas.AsFailure(err)} }

func localDialError(err error) *dialError {
	return &dialError{Failure: schemas.AsFailure(err), local: true}
}

// unreachable means that the host did not answer, and may yet.
func (s *dialError) unreachable() bool { return s.Code == schemas.CodeUnreachable }

func (s *dialError) expiry() time.Time {
	switch {
	case s.local:
		return s.ended
	case s.unreachable():
		return s.ended.Add(unreachableTTL(s.ended.Sub(s.started)))
	}
	return s.ended.Add(refusalTTL)
}

func unreachableTTL(cost time.Duration) time.Duration {
	return min(max(unreachableTTLFactor*cost, minUnreachableTTL), maxUnreachableTTL)
}

// concerns reports whether the outcome would have been the same for a job that expects this.
func (s *dialError) concerns(expect hostkeys.Expectation) bool {
	return s.Code != schemas.CodeHostKey || s.request.expect == expect
}

// reworded keeps all but the message.
func (s *dialError) reworded(prefix, suffix string) *dialError {
	failure := *s.Failure
	failure.Message = prefix + failure.Message + suffix
	return &dialError{Failure: &failure, local: s.local}
}

// combine reports on several logins. A refusal leads, since it tells more than silence does, and
// must keep the round from being repeated.
func combine(failures []*dialError) *dialError {
	lead := failures[0]
	local := true
	for _, s := range failures {
		if s.Code == schemas.CodeHostKey || lead.unreachable() && !s.unreachable() && !s.local || lead.local && !s.local {
			lead = s
		}
		local = local && s.local
	}
	var others strings.Builder
	for _, s := range failures {
		if s != lead {
			others.WriteString(". Also tried: " + s.Message)
		}
	}
	combined := lead.reworded("", others.String())
	combined.local = local
	return combined
}

// unanswered explains why no SSH server was reached at an address.
func unanswered(address string, timeout time.Duration, err error) *schemas.Failure {
	failf := func(format string, args ...any) *schemas.Failure {
		return schemas.Failf(schemas.CodeUnreachable, format, args...)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return failf("cannot resolve %s: %s; check the name, or give its address in inventory", dns.Name, dns.Err)
	}
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		if refusal.Reason == ssh.Prohibited {
			return schemas.Failf(schemas.CodeLogin, "the jump host may not forward to %s; check AllowTcpForwarding and PermitOpen in its sshd, and that it knows that name", address)
		}
		return failf("the jump host cannot reach %s (%q); check the address and that sshd runs there", address, refusal.Message)
	}
	switch {
	case errors.Is(err, errTimedOut):
		return failf("%s did not answer within %v; check the address and the firewall, or raise ssh.connect_timeout", address, timeout)
	case errors.Is(err, syscall.ECONNREFUSED):
		return failf("%s: connection refused; check the port and that sshd runs", address)
	case errors.Is(err, errTurnedAway):
		return failf("%s turns this machine away for now, as sshd does for up to 10 minutes after failed logins (PerSourcePenalties), or when it is "+
			"at MaxStartups; correct the login and wait, or list this machine in PerSourcePenaltyExemptList", address)
	case hungUp(err):
		return failf("%s closed the connection before the login; check that this is an SSH port, and sshd's log", address)
	}
	return failf("cannot connect to %s: %v; check the address and the network", address, err)
}

func hungUp(err error) bool {
	causes := []error{io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, syscall.ECONNRESET, syscall.EPIPE}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}
