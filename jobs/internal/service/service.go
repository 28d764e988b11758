// Package service starts, stops, enables and masks services.
package service

import (
	"context"
	"encoding/json"
	"errors"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Service runs a kinds.Service.
var Service = jobs.Convergent(observe, converge)

// initSystem is one host's manager of services. Its changes take the state that look last found.
type initSystem interface {
	look(ctx context.Context, spec kinds.Service) (kinds.ServiceState, error)
	// reread makes it load the definitions of services anew.
	reread(ctx context.Context) error
	// control returns when the service has stopped, or has been seen to stay up.
	control(ctx context.Context, service kinds.ServiceState, action action) error
	setEnabled(ctx context.Context, service kinds.ServiceState, to kinds.Switch) error
	setMasked(ctx context.Context, service kinds.ServiceState, to kinds.Switch) error
}

type action string

const (
	start   action = "start"
	stop    action = "stop"
	restart action = "restart"
	reload  action = "reload"
	// follow sees a start through that has already begun. Only systemd has it.
	follow action = "follow"
)

func initOf(host jobs.Host, spec kinds.Service, found kinds.ServiceState) initSystem {
	if found.Init == kinds.OpenRC {
		return openRC{host}
	}
	return systemdOf(host, spec)
}

// observe asks systemd first, so that most hosts need no round trip to tell which they run.
func observe(ctx context.Context, job jobs.Job, spec kinds.Service) (kinds.ServiceState, error) {
	if spec.User != "" {
		return observeOfUser(ctx, job, spec)
	}
	found, err := lookWithSockets(ctx, job, spec)
	if errors.Is(err, errRunsOpenRC) {
		return openRC{job}.look(ctx, spec)
	}
	return found, err
}

func lookWithSockets(ctx context.Context, job jobs.Job, spec kinds.Service) (kinds.ServiceState, error) {
	found, err := systemdOf(job, spec).look(ctx, spec)
	if err == nil {
		found.Sockets, err = lookAtSockets(ctx, job, spec, found.Sockets)
	}
	return found, err
}

var (
	errRunsOpenRC   = errors.New("the host runs OpenRC")
	errNoInitSystem = schemas.Failf(schemas.CodeUnsupported, "the host runs neither systemd nor OpenRC; use system_cmd there")
)

func converge(ctx context.Context, job jobs.Job, spec kinds.Service, found kinds.ServiceState) error {
	if spec.User != "" {
		return convergeOfUser(ctx, job, spec, found)
	}
	return convergeUnit(ctx, job, spec, found)
}

// convergeUnit starts a service before it enables it, so that one that cannot start is left as it was found.
func convergeUnit(ctx context.Context, job jobs.Job, spec kinds.Service, found kinds.ServiceState) error {
	system := initOf(job, spec, found)
	mask, restarted := found.Masked, startedByEarlierAttempt(job, found)
	if err := settleSockets(ctx, job, spec, found); err != nil {
		return err
	}
	found, err := loadDefinition(ctx, system, spec, found)
	if err != nil {
		return err
	}
	pending := spec.Pending(found)
	next := nextAction(spec, pending, found)
	if err = refusal(spec, pending, next, found); err == nil && spec.Forced() && len(found.Sockets) > 0 {
		next, err = renewSockets(ctx, systemdOf(job, spec), found, next)
	}
	if next == restart && restarted {
		next = follow
	}
	if err == nil && next != "" {
		err = system.control(ctx, found, next)
	}
	if err != nil {
		return maskAgain(ctx, system, found, mask, err)
	}
	if pending.Enabled != "" {
		if err := system.setEnabled(ctx, found, pending.Enabled); err != nil {
			return err
		}
	}
	if pending.Masked != "" {
		return system.setMasked(ctx, found, pending.Masked)
	}
	return nil
}

// startedByEarlierAttempt reports whether the service has started since the job first looked, and so has read all that a
// restart is for. In doubt it says no, as for a unit with no main process, or one that may have had its old definition.
func startedByEarlierAttempt(job jobs.Job, now kinds.ServiceState) bool {
	var first kinds.ServiceState
	if job.FirstFound == nil || json.Unmarshal(job.FirstFound(), &first) != nil || now.Init == kinds.OpenRC || first.Stale || now.Stale {
		return false
	}
	switch first.State {
	case kinds.ServiceStopped:
		return now.State != kinds.ServiceStopped
	case kinds.ServiceRunning:
		return now.State == kinds.ServiceChanging || first.PID != 0 && now.PID != 0 && now.PID != first.PID
	}
	return false
}

// maskAgain takes back an unmasking that led to cause: a failed create leaves no record for a destroy to go by.
func maskAgain(ctx context.Context, system initSystem, found kinds.ServiceState, mask kinds.Switch, cause error) error {
	if !mask.IsOn() || found.Masked.IsOn() {
		return cause
	}
	if err := system.setMasked(ctx, found, mask); err != nil {
		failure := *schemas.AsFailure(cause)
		failure.Message += "; it is left unmasked: " + schemas.AsFailure(err).Message
		return &failure
	}
	return cause
}

// loadDefinition brings the service's present definition into force, and looks again if that took a change.
func loadDefinition(ctx context.Context, system initSystem, spec kinds.Service, found kinds.ServiceState) (kinds.ServiceState, error) {
	var err error
	switch {
	case spec.Pending(found).Masked == kinds.SwitchOff:
		err = system.setMasked(ctx, found, kinds.SwitchOff)
	case !found.Stale && !spec.Misses(found):
		return found, nil
	case spec.Pending(found).State == kinds.ServiceStopped && found.Stale:
		// Only the definition that started it may know how to stop it: its file may have gone.
		if err = system.control(ctx, found, stop); err == nil {
			err = system.reread(ctx)
		}
	default:
		err = system.reread(ctx)
	}
	if err != nil {
		return found, err
	}
	return system.look(ctx, spec)
}

// nextAction is empty if the service is to be left running, or left stopped.
func nextAction(spec kinds.Service, pending kinds.ServiceSettings, found kinds.ServiceState) action {
	fires := spec.Forced() && found.State != kinds.ServiceStopped && !found.Oneshot
	switch {
	case pending.State == kinds.ServiceStopped:
		return stop
	case fires && (spec.Restart || found.State == kinds.ServiceChanging):
		return restart
	case fires:
		return reload
	case pending.State == kinds.ServiceRunning:
		return start
	}
	return ""
}

// refusal says why the work cannot succeed, before any of it is done.
func refusal(spec kinds.Service, pending kinds.ServiceSettings, next action, found kinds.ServiceState) error {
	runs := next != "" && next != stop
	switch {
	case found.Init == kinds.OpenRC && pending.Masked.IsOn():
		return errNoMasks
	case spec.Misses(found):
		return schemas.Failf(schemas.CodeNotFound,
			"the host has no unit %s; check the name, and that this resource depends on the package or file that brings it", found.Unit)
	case found.Masked.IsOn() && (runs || pending.Enabled.IsOn()):
		return schemas.Failf(schemas.CodeHost, "is masked, so it cannot be started or enabled; set masked = false")
	case found.Oneshot && runs:
		return schemas.Failf(schemas.CodeUnsupported,
			"is a oneshot service, which never stays running; give its unit RemainAfterExit=yes, or leave state unset")
	case found.Static && pending.Enabled.IsOn():
		return schemas.Failf(schemas.CodeUnsupported,
			"cannot be enabled, and nothing else starts it; give its unit an [Install] section with WantedBy, or leave enabled unset")
	case found.Static && pending.Enabled == kinds.SwitchOff:
		return schemas.Failf(schemas.CodeUnsupported,
			"cannot be disabled, since it is static and another unit wants it; leave enabled unset, and set masked = true to keep it from starting")
	case found.Init != kinds.OpenRC && found.Unit != spec.Unit() && (pending.Enabled == kinds.SwitchOff || pending.Masked.IsOn()):
		return schemas.Failf(schemas.CodeUnsupported,
			"is an alias, which may not outlast being disabled or masked; set name = %q", found.Unit)
	}
	return nil
}
