package schemas

import (
	"context"
	"errors"
	"fmt"
)

// Code is the stable class of a Failure.
type Code string

// The failure codes.
const (
	CodeInvalid     Code = "invalid"      // the job or its spec is malformed, or of a newer version
	CodeUnreachable Code = "unreachable"  // the host did not answer; nothing ran
	CodeLogin       Code = "login"        // the host refused the credentials, or they could not be read
	CodeHostKey     Code = "host_key"     // the host is not the machine that was expected
	CodeSudo        Code = "sudo"         // escalation was refused
	CodePermission  Code = "permission"   // the user may not do this
	CodeNotFound    Code = "not_found"    // something that the job needs is not on the host
	CodeUnsupported Code = "unsupported"  // the host lacks the means
	CodeTooLarge    Code = "too_large"    // a stated limit was passed
	CodeRejected    Code = "rejected"     // a validate command refused the new content
	CodeExit        Code = "exit"         // a command ended with an unexpected code
	CodeConflict    Code = "conflict"     // another writer came between; nothing was overwritten
	CodeDisputed    Code = "disputed"     // another resource wants the thing otherwise; nothing was changed
	CodeLost        Code = "lost"         // the connection broke; the job is safe to repeat
	CodeUnknown     Code = "unknown"      // a command was started and its outcome cannot be learnt
	CodeTimeout     Code = "timeout"      // the job outlived its timeout
	CodeCanceled    Code = "canceled"     // the submitter gave up, or went away
	CodeQueue       Code = "queue"        // no broker, no worker or no room: the job was not queued
	CodeForbidden   Code = "forbidden"    // the worker's operator does not allow it
	CodeHost        Code = "host_failure" // anything else that went wrong on the host
)

// Failure is why a job failed. Message gives the cause and the way out; the
// host and the thing are the job's own, so whoever shows it adds them.
type Failure struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Detail is what a program printed. It may quote content, so it only travels sealed.
	Detail string `json:"-"`
}

// Failf makes a Failure. The message is logged in clear, so it must not quote content.
func Failf(code Code, format string, args ...any) *Failure {
	return &Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithDetail returns a copy of f that carries a program's own words.
func (f *Failure) WithDetail(detail string) *Failure {
	return &Failure{Code: f.Code, Message: f.Message, Detail: detail}
}

func (f *Failure) Error() string { return f.Message }

// AsFailure classifies any error. It returns nil for nil.
func AsFailure(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok || err == nil {
		return failure
	}
	if _, ok := errors.AsType[*FieldError](err); ok {
		return Failf(CodeInvalid, "%v", err)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Failf(CodeTimeout, "timed out; raise timeout if it needs longer")
	case errors.Is(err, context.Canceled):
		return Failf(CodeCanceled, "canceled")
	}
	return Failf(CodeHost, "%v", err)
}

// HasCode reports whether err is a Failure of the given class.
func HasCode(err error, code Code) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Code == code
}

// InDoubt reports whether the job's change may have been made, or may still be going on.
func (c Code) InDoubt() bool {
	return c == CodeLost || c == CodeUnknown || c == CodeTimeout || c == CodeCanceled
}

// ShutsOut reports whether every further job for the host would fail in the same way.
func (c Code) ShutsOut() bool {
	return c == CodeUnreachable || c == CodeLogin || c == CodeHostKey || c == CodeSudo || c == CodeQueue
}
