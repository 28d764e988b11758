package main

import (
	"context"
	"fmt"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
)

// oneCommand is tfsystem exec beside an ssh for each host, all at once.
type oneCommand struct{ hosts int }

func (c oneCommand) measure(ctx context.Context, r *rig) error {
	const command = "echo ran >>/srv/ran"
	program, err := r.buildTool(ctx, product)
	if err != nil {
		return err
	}
	return r.rounds([]side{script, product}, func(s side) error {
		return withFleet(ctx, c.hosts, lab.Options{}, func(hosts fleet) error {
			m, err := r.newModule(product, hosts.roster(), "", "")
			if err != nil {
				return err
			}
			plain, err := r.newLoops(hosts.roster(), kindWork{create: command}, func(text string, _ int) string { return strings.ReplaceAll(text, "@COUNT", "1") })
			if err != nil {
				return err
			}
			work := plain.change
			if s == product {
				work = func(ctx context.Context) error {
					return succeeds(m.command(ctx, program, "exec", "@web", "--", "sh", "-c", command))
				}
			}
			if err := r.timed(ctx, running, s, work); err != nil {
				return err
			}
			return hosts.expect("cat /srv/ran", func(int) string { return fmt.Sprintln("ran") })
		})
	})
}
