package main

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
)

const (
	fileSize = 200
	// fileMode is not what a new file gets anyway.
	fileMode = 0o640
)

// files is the work of putting the same small files on each host.
type files struct {
	hosts, each int
	// forEach makes an instance for each host and file.
	forEach bool
	// existing starts the hosts with other content in the files.
	existing bool
	// events is the length of the provider's history at the start.
	events int
	// sides has the floor after the product, whose state it imitates.
	sides []side
}

// contents are by path.
func (f files) contents() map[string]string {
	contents := map[string]string{}
	for i := range f.each {
		line := fmt.Sprintf("file = %02d\n", i)
		contents[fmt.Sprintf("/srv/%02d.conf", i)] = strings.Repeat(line, fileSize/len(line))
	}
	return contents
}

const (
	filesWithHosts = `resource "system_file" "all" {
  for_each = local.files
  hosts    = ["@web"]
  path     = each.key
  content  = each.value
  mode     = "%04o"
}
`
	// Terraform evaluates for_each anew for each instance. With setproduct in there, the floor would hide the provider.
	filesWithForEach = `locals {
  pairs = { for pair in setproduct(local.hosts, keys(local.files)) : join("", pair) => pair }
}

resource "system_file" "all" {
  for_each = local.pairs
  host     = each.value[0]
  path     = each.value[1]
  content  = local.files[each.value[1]]
  mode     = "%04o"
}
`
	// A loop spares Ansible a fork for each file.
	filesTasks = `  tasks:
    - copy: {dest: "{{ item.key }}", content: "{{ item.value }}", mode: "%04o"}
      loop: "{{ files | dict2items }}"
  vars: {files: %s}
`
)

func (f files) config() string {
	resource := filesWithHosts
	if f.forEach {
		resource = filesWithForEach
	}
	return fmt.Sprintf(resource+"locals {\n  files = %s\n}\n", fileMode, literal(f.contents()))
}

func (f files) measure(ctx context.Context, r *rig) error {
	var dataDir string
	if f.events > 0 {
		dataDir = filepath.Join(r.dir, "history-"+r.caseName)
		if err := fillHistory(ctx, dataDir, f.events); err != nil {
			return err
		}
	}
	var applied *module
	return r.rounds(f.sides, func(s side) error {
		if s == floor {
			return r.measureFloor(ctx, applied)
		}
		return withFleet(ctx, f.hosts, lab.Options{}, func(hosts fleet) (err error) {
			if f.existing {
				if _, err := hosts.ask("echo old | tee " + strings.Join(slices.Collect(maps.Keys(f.contents())), " ")); err != nil {
					return err
				}
			}
			var c contender
			switch s {
			case bareSFTP:
				c, err = r.newCopier(hosts.roster(), f.contents())
			case ansible:
				c, err = r.newPlaybook(hosts.roster(), fmt.Sprintf(filesTasks, fileMode, literal(f.contents())))
			default:
				applied, err = r.newModule(s, hosts.roster(), f.config(), dataDir)
				c = applied
			}
			if err != nil {
				return err
			}
			if err := r.timeChange(ctx, s, c, hosts, f.check); err != nil {
				return err
			}
			return r.timeNoChange(ctx, s, c, hosts, "stat -c '%n %i %z' /srv/*")
		})
	})
}

// check looks at the hosts without SSH. It also finds a staged file that was left behind.
func (f files) check(hosts fleet) error {
	var listing, texts string
	contents := f.contents()
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		listing += fmt.Sprintf("%s %o root %d\n", path, fileMode, fileSize)
		texts += contents[path]
	}
	return hosts.expect(`find /srv -type f -printf '%p %m %u %s\n' | sort; cat /srv/*`, func(int) string { return listing + texts })
}
