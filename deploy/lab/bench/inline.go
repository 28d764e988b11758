package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
)

// inline is one large text in the attribute content.
type inline struct{ hosts, size int }

const inlineFile = `resource "system_file" "large" {
  hosts   = ["@web"]
  path    = "/srv/large"
  content = file("text")
}
`

func (i inline) measure(ctx context.Context, r *rig) error {
	const line = "a line of a text that is too large for one message, 64 bytes...\n"
	return r.rounds([]side{earlier, product}, func(s side) error {
		return withFleet(ctx, i.hosts, lab.Options{}, func(hosts fleet) error {
			m, err := r.newModule(s, hosts.roster(), inlineFile, "")
			if err == nil {
				err = os.WriteFile(filepath.Join(m.dir, "text"), []byte(strings.Repeat(line, i.size/len(line))), 0o600)
			}
			if err != nil {
				return err
			}
			peak, err := peakOfProviders(func() error { return r.timed(ctx, firstApply, s, m.change) })
			if err != nil {
				return err
			}
			r.record(peakMemory, s, peak)
			return hosts.expect("wc -c </srv/large", func(int) string { return fmt.Sprintln(i.size) })
		})
	})
}
