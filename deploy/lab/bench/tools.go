package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
)

// tools is the commands and the data sources that read or rebuild some files of one host.
type tools struct{ files int }

const (
	toolsFiles = `resource "system_file" "all" {
  count   = %d
  host    = local.hosts[0]
  path    = "/srv/${count.index}"
  content = "text\n"
}
`
	toolsData = `data "system_file" "all" {
  count = %d
  host  = local.hosts[0]
  path  = "/srv/${count.index}"
}
`
)

func (t tools) measure(ctx context.Context, r *rig) error {
	program, err := r.buildTool(ctx, product)
	if err != nil {
		return err
	}
	return r.rounds([]side{product}, func(s side) error {
		return withFleet(ctx, 1, lab.Options{}, func(hosts fleet) error {
			m, err := r.newModule(s, hosts.roster(), fmt.Sprintf(toolsFiles, t.files), "")
			if err != nil {
				return err
			}
			m.parallelism = defaultParallelism
			return t.timeEach(ctx, r, m, program, hosts)
		})
	})
}

func (t tools) timeEach(ctx context.Context, r *rig, m *module, program string, hosts fleet) error {
	host, adopt := hosts[0].Endpoint(), []string{"adopt", hosts[0].Endpoint()}
	for n := range t.files {
		adopt = append(adopt, fmt.Sprint("file:/srv/", n))
	}
	// tool fails unless the command prints a text once for each file.
	tool := func(each string, args ...string) func(context.Context) error {
		return func(ctx context.Context) error {
			printed, err := output(m.command(ctx, append([]string{program}, args...)...))
			if err == nil && each != "" && strings.Count(printed, each) != t.files {
				err = fmt.Errorf("%s printed\n%s", args[0], printed)
			}
			return err
		}
	}
	for _, part := range []struct {
		step   step
		before string
		work   func(context.Context) error
	}{
		{firstApply, ":", m.change},
		{noChange, ":", m.findNoChange},
		{adopting, ":", tool(`resource "system_file"`, adopt...)},
		{comparing, ":", tool("", "compare")},
		{diffing, ":", tool("", "diff")},
		{replaying, "rm -r /srv/* /var/lib/tfsystem", tool("", "replay", "--host", host, "--apply")},
	} {
		if _, err := hosts.ask(part.before); err != nil {
			return err
		}
		if err := r.timed(ctx, part.step, product, part.work); err != nil {
			return err
		}
	}
	if err := hosts.expect("cat /srv/* | grep -cx text", func(int) string { return fmt.Sprintln(t.files) }); err != nil {
		return err
	}
	err := os.WriteFile(filepath.Join(m.dir, "main.tf"), fmt.Appendf(nil, toolsData, t.files), 0o600)
	if err == nil {
		err = os.Remove(filepath.Join(m.dir, "terraform.tfstate"))
	}
	if err != nil {
		return err
	}
	return r.timed(ctx, reading, product, m.findNoChange)
}
