package rig

import (
	"encoding/json"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
)

// Must ends the test if there is an error.
func (r Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// ExpectStatus ends the test unless the job ended with status.
func (r Rig) ExpectStatus(result Result, status schemas.Status) {
	r.T.Helper()
	if result.Status != status {
		r.T.Fatalf("%s: got %s (%#v), want %s", result.Target.Host, result.Status, result.Failure, status)
	}
}

// ExpectFailure ends the test unless the job failed with code.
func (r Rig) ExpectFailure(result Result, code schemas.Code) {
	r.T.Helper()
	if result.Failure == nil || result.Failure.Code != code {
		r.T.Fatalf("%s: got %s (%#v), want a failure with code %s", result.Target.Host, result.Status, result.Failure, code)
	}
}

// Changes converges the specs together, and expects each to change the host.
func (r Rig) Changes(specs ...schemas.Spec) {
	r.T.Helper()
	var requests []Request
	for _, spec := range specs {
		requests = append(requests, r.Request(schemas.Converge, spec))
	}
	for _, result := range r.DoAll(requests...) {
		r.ExpectStatus(result, schemas.Changed)
	}
}

// Refuses expects a converge to fail with words in its message, and returns the failure's detail.
func (r Rig) Refuses(spec schemas.Spec, words string) (detail string) {
	r.T.Helper()
	failure := r.Converge(spec).Failure
	if failure == nil || !strings.Contains(failure.Message, words) {
		r.T.Fatalf("%+v: got %#v, want a failure with %q", spec, failure, words)
	}
	return failure.Detail
}

// Prints expects a script, run as root and without SSH, to succeed and to print want.
func (r Rig) Prints(script, want string) {
	r.T.Helper()
	if got, err := r.Host.Run(script); err != nil || got != want {
		r.T.Fatalf("%s: got %q (%v), want %q", script, got, err, want)
	}
}

// AwaitFile waits until the host has a file at path.
func (r Rig) AwaitFile(path string) {
	r.T.Helper()
	deadline := time.Now().Add(time.Minute)
	for {
		_, err := r.Host.ReadFile(path)
		if err == nil || time.Now().After(deadline) {
			r.Must(err)
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Before returns the state that a job found. The job must have succeeded.
func Before[State any](r Rig, result Result) (state State) {
	r.T.Helper()
	if result.Failure != nil {
		r.T.Fatalf("%s: %#v", result.Target.Host, result.Failure)
	}
	r.Must(json.Unmarshal(result.Before, &state))
	return state
}
