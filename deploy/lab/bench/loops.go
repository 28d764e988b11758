package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/schemas/shellwords"
)

// loops is the plain script: one ssh and one loop a host, all hosts at once, with no lock, check or record.
type loops struct {
	dir     string
	hosts   roster
	work    kindWork
	fill    filler
	version int
}

func (r *rig) newLoops(hosts roster, work kindWork, fill filler) (*loops, error) {
	dir, err := r.folder(map[string]string{"known_hosts": hosts.knownHosts})
	return &loops{dir: dir, hosts: hosts, work: work, fill: fill}, err
}

func (l *loops) setVersion(version int) error {
	l.version = version
	return nil
}

func (l *loops) change(ctx context.Context) error {
	if l.version > 1 && l.work.change != "" {
		return l.run(ctx, l.work.input, l.work.change)
	}
	return l.run(ctx, l.work.input, l.work.create)
}

func (l *loops) findNoChange(context.Context) error { return errors.ErrUnsupported }

func (l *loops) destroy(ctx context.Context) error { return l.run(ctx, "", l.work.removal) }

func (l *loops) run(ctx context.Context, input, body string) error {
	loop := l.fill("n=0; while [ $n -lt @COUNT ]; do\n"+body+"\nn=$((n + 1)); done", l.version)
	var hosts errgroup.Group
	for _, endpoint := range l.hosts.endpoints {
		line := shellwords.Join("ssh", "-F", "/dev/null", "-o", "UserKnownHostsFile=known_hosts", "-i", l.hosts.keyFile,
			fmt.Sprintf("ssh://%s@%s", l.hosts.user, endpoint), shellwords.Join("sudo", "sh", "-ec", loop))
		if input != "" {
			line = l.fill(input, l.version) + " | " + line
		}
		hosts.Go(func() error { return succeeds(commandIn(ctx, l.dir, "sh", "-c", line)) })
	}
	return hosts.Wait()
}

func succeeds(cmd *exec.Cmd) error {
	_, err := output(cmd)
	return err
}
