package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/deploy/lab/cluster"
)

// gateScript tells by which connection a job came, and holds it until the gate is open.
const gateScript = `[ -e %[1]s.open ] || { echo "$SSH_CLIENT" >%[1]s.reached; until [ -e %[1]s.open ]; do sleep 0.1; done; }`

// A heldJob waits at a gate on its host, so that a fault cannot miss it.
type heldJob struct {
	module   *module
	host     *host
	gate     string
	worker   *cluster.Process
	applying errgroup.Group
}

func (t *trial) hold(ctx context.Context, at aim, h *host) (_ *heldJob, err error) {
	t.gates++
	name := fmt.Sprint("aimed", t.gates)
	held := &heldJob{host: h, gate: gatesDir + "/" + name}
	target := h.String()
	if at.parts != (parts{}) {
		target = asRoot + target
	}
	held.module = &module{name: name, hosts: map[string]*host{target: h}, workload: at.workload, gate: fmt.Sprintf(gateScript, held.gate)}
	if err := t.addModule(held.module); err != nil {
		return nil, err
	}
	switch at {
	case atBatch:
		err = h.standIn("cp", fmt.Sprintf(batchGateScript, linesFile, held.module.gate))
	case atRestart:
		err = h.standIn("systemctl", fmt.Sprintf(restartGateScript, name, held.module.gate))
	}
	if err != nil {
		return nil, err
	}
	held.applying.Go(func() error { return t.mustApply(ctx, held.module) })
	return held, await(ctx, name+" to reach its gate", func() bool {
		client, _ := h.ReadFile(held.gate + ".reached") // It is not there yet.
		var address string
		var port int
		if _, err := fmt.Sscan(string(client), &address, &port); err == nil {
			held.worker = h.relay.Dialer(port)
		}
		return held.worker != nil
	})
}

// release returns when the job is done without its first worker and, if it was a write, a later apply has superseded it.
func (t *trial) release(ctx context.Context, held *heldJob) error {
	if err := held.host.WriteFile(held.gate+".open", nil, 0o644); err != nil {
		return err
	}
	if err := held.applying.Wait(); err != nil || held.module.files == 0 {
		return err
	}
	return t.mustApply(ctx, held.module)
}

// asRoot is for the aimed modules that need its rights, as they have no sudo.
const asRoot = "root@"

// standIn puts a script before a program in PATH. It is never seen in part, as other jobs are running that program.
func (h *host) standIn(program, script string) error {
	const draft = gatesDir + "/draft"
	if err := h.WriteFile(draft, []byte(script), 0o755); err != nil {
		return err
	}
	_, err := h.Run("mv " + draft + " /usr/local/bin/" + program)
	return err
}

// restartGateScript holds an aimed module's systemctl once that has started the service, so the job does not learn of it.
const restartGateScript = `#!/bin/sh
case "$*" in *start*app@%[1]s.service) /usr/bin/systemctl "$@" || exit; %[2]s; exit 0 ;; esac
exec /usr/bin/systemctl "$@"
`

// batchGateScript stands before the cp that a write begins with. It holds one of an aimed module, which uses no sudo, once that
// carries several lines: the host's record has them, and the file not yet. It delays any other, so that jobs line up.
const batchGateScript = `#!/bin/sh
case "$SSH_CLIENT $*" in [0-9]*--preserve=all*%[1]s*)
	entered=$(cat "$HOME"/.tfsystem-notes/record* | grep -o '%[1]s//line:[0-9a-f]*' | sort -u | wc -l)
	if [ $((entered - $(grep -c '^aimed' %[1]s))) -gt 1 ]; then %[2]s; else sleep 1; fi
esac
exec /usr/bin/cp "$@"
`
