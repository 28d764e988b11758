package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"terraform.local/tfsystem/deploy/lab"
)

// chain is a plan of files that each depend on the last, beside a plan of one, on a host behind a delaying relay.
type chain struct {
	files     int
	roundTrip time.Duration
}

const chainedFile = `resource "system_file" "f%d" {
  host       = local.hosts[0]
  path       = "/srv/%[1]d"
  content    = "text\n"
  depends_on = [%[2]s]
}
`

func (c chain) measure(ctx context.Context, r *rig) error {
	return withFleet(ctx, 2, lab.Options{}, func(hosts fleet) error {
		one, err := c.apply(ctx, r, hosts[:1], 1)
		if err != nil {
			return err
		}
		many, err := c.apply(ctx, r, hosts[1:], c.files)
		if err != nil {
			return err
		}
		return r.rounds([]side{product}, func(s side) error {
			started := time.Now()
			if err := one.findNoChange(ctx); err != nil {
				return err
			}
			between := time.Now()
			if err := many.findNoChange(ctx); err != nil {
				return err
			}
			r.record(extraTrips, s, float64(time.Since(between)-between.Sub(started))/float64(c.roundTrip))
			return nil
		})
	})
}

func (c chain) apply(ctx context.Context, r *rig, host fleet, files int) (*module, error) {
	endpoint, err := host[0].SlowLink(ctx, c.roundTrip)
	if err != nil {
		return nil, err
	}
	far := host.roster()
	address, port, _ := strings.Cut(endpoint, ":")
	far.endpoints, far.knownHosts = []string{endpoint}, fmt.Sprintf("[%s]:%s %s\n", address, port, host[0].HostKey)
	var config strings.Builder
	for i, last := 0, ""; i < files; i, last = i+1, fmt.Sprint("system_file.f", i) {
		fmt.Fprintf(&config, chainedFile, i, last)
	}
	m, err := r.newModule(product, far, config.String(), "")
	if err == nil {
		err = m.change(ctx)
	}
	if err != nil {
		return nil, err
	}
	return m, host.expect("ls /srv | wc -l", func(int) string { return fmt.Sprintln(files) })
}
