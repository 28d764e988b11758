package service

import (
	"context"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
)

func unitsOf(sockets []kinds.ServiceSocket) []string {
	return lists.Map(sockets, func(socket kinds.ServiceSocket) string { return string(socket.Unit) })
}

// lookAtSockets describes those that systemd names. An undo names more, since systemd forgets one that is off.
func lookAtSockets(ctx context.Context, job jobs.Job, spec kinds.Service, named []kinds.ServiceSocket) (sockets []kinds.ServiceSocket, _ error) {
	for _, unit := range lists.Sorted(unitsOf(slices.Concat(named, spec.Sockets))) {
		socket := kinds.ServiceSocket{Unit: kinds.ServiceName(unit)}
		found, err := systemdOf(job, spec).look(ctx, kinds.Service{Name: socket.Unit})
		if err != nil {
			return nil, err
		}
		declared, err := job.Managed.Declared(ctx, spec.Thing(unit))
		if err != nil {
			return nil, err
		}
		if !declared && found.Exists && !found.Masked.IsOn() {
			socket.State = kinds.ServiceRunning
			if found.State == kinds.ServiceStopped {
				socket.State = kinds.ServiceStopped
			}
			if !found.Static {
				socket.Enabled = found.Enabled
			}
		}
		sockets = append(sockets, socket)
	}
	return sockets, nil
}

// settleSockets goes before the service: a socket would start one that has been stopped, and cannot start beside one that runs.
func settleSockets(ctx context.Context, job jobs.Job, spec kinds.Service, found kinds.ServiceState) error {
	system := systemdOf(job, spec)
	for _, pending := range spec.PendingSockets(found) {
		own := kinds.Service{Name: pending.Unit, User: spec.User, ServiceSettings: pending.ServiceSettings, Restore: true}
		socket, err := system.look(ctx, own)
		if err == nil {
			err = convergeUnit(ctx, job, own, socket)
		}
		if err != nil {
			return jobs.About(string(pending.Unit), err)
		}
	}
	return nil
}

// renewSockets is for a restart or reload. It starts anew the sockets that may be to listen elsewhere by now, and returns
// what is then left to do for the service. Any other stays, since it holds the connections that come during a restart.
func renewSockets(ctx context.Context, system systemd, service kinds.ServiceState, next action) (action, error) {
	const describe = `show ActiveState,Listen,FragmentPath,DropInPaths "$@"`
	var renewed []string
	for _, unit := range unitsOf(service.Sockets) {
		before, err := system.ask(ctx, describe, unit)
		if err != nil {
			return next, err
		} else if before.activity() != kinds.ServiceRunning {
			continue
		}
		if err := system.reread(ctx); err != nil {
			return next, err
		}
		after, err := system.ask(ctx, describe, unit)
		if err != nil {
			return next, err
		}
		if after.get("Listen") != before.get("Listen") || slices.ContainsFunc(after.definingFiles(), isGenerated) {
			renewed = append(renewed, unit)
		}
	}
	if len(renewed) == 0 {
		return next, nil
	}
	// One script does both, so that a broken connection cannot leave sshd with no port.
	script := jobs.Script("systemctl --no-ask-password stop -- %s; systemctl --no-ask-password restart -- ", service.Unit) + shellwords.Join(renewed...)
	output, err := system.host.Run(ctx, jobs.Command{Script: script, Finish: true})
	if next != "" {
		next = start
	}
	if err != nil {
		return next, err
	}
	return next, system.failure(ctx, output, "restart its socket")
}
