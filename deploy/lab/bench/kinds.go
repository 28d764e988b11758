package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
)

// kindWork is the life of some things of one kind: created in version 1, left alone, changed to version 2, and removed.
// In its texts @V stands for the version and @COUNT for the number of things. A loop has its number in n.
type kindWork struct {
	hosts, each int
	options     lab.Options
	// offer, if set, gives a host what its scripts cannot make.
	offer func(*lab.Host) error
	// prepare is a script for each host, and sources one for this machine, which writes to the folder @SOURCES that @URL serves.
	prepare, sources string
	// resource is the type and the attributes of a block that has one instance for each thing.
	resource, attributes string
	// The script side loops over create, change or removal. input, if set, is a command here that feeds the first two.
	create, change, removal, input string
	// task is Ansible's, or empty.
	task string
	// count prints how many things a host has in version @V, and fingerprint what a run with no change must leave alone.
	count, fingerprint string
}

// A manager is a contender that follows its things through their life.
type manager interface {
	contender
	setVersion(version int) error
}

// A remover can also take them away.
type remover interface {
	destroy(context.Context) error
}

func (k kindWork) measure(ctx context.Context, r *rig) error {
	sources, err := r.folder(nil)
	if err != nil {
		return err
	}
	defer os.RemoveAll(sources)
	origin := httptest.NewServer(http.FileServer(http.Dir(sources)))
	defer origin.Close()
	fill := func(text string, version int) string {
		return strings.NewReplacer("@V", strconv.Itoa(version), "@COUNT", strconv.Itoa(k.each), "@SOURCES", sources, "@URL", origin.URL).Replace(text)
	}
	if err := succeeds(commandIn(ctx, sources, "sh", "-ec", k.sources)); err != nil {
		return err
	}
	sides := []side{script, earlier, product, shared}
	if k.task != "" {
		sides = append(sides, ansible)
	}
	return r.rounds(sides, func(s side) error {
		return withFleet(ctx, k.hosts, k.options, func(hosts fleet) error {
			if k.offer != nil {
				if err := hosts.each(func(_ int, host *lab.Host) error { return k.offer(host) }); err != nil {
					return err
				}
			}
			if _, err := hosts.ask(fill(k.prepare, 0)); err != nil {
				return err
			}
			return k.withManager(ctx, r, s, hosts, fill, func(m manager) error { return k.follow(ctx, r, s, m, hosts, fill) })
		})
	})
}

// A filler completes one of a kindWork's texts for a version.
type filler func(text string, version int) string

const (
	kindConfig = "resource %q \"all\" {\n  count = @COUNT\n  hosts = [\"@web\"]\n  %s\n}\n"
	kindTasks  = "  tasks:\n    - %s\n      loop: \"{{ range(@COUNT) | list }}\"\n      loop_control: {loop_var: n}\n"
)

func (k kindWork) withManager(ctx context.Context, r *rig, s side, hosts fleet, fill filler, use func(manager) error) error {
	config := func(version int) string {
		return fill(fmt.Sprintf(kindConfig, k.resource, strings.ReplaceAll(k.attributes, "; ", "\n  ")), version)
	}
	useModule := func(m *module) error {
		m.parallelism = defaultParallelism
		return use(versionedModule{m, config})
	}
	switch s {
	case script:
		loops, err := r.newLoops(hosts.roster(), k, fill)
		if err != nil {
			return err
		}
		return use(loops)
	case ansible:
		p, err := r.newPlaybook(hosts.roster(), "")
		if err != nil {
			return err
		}
		return use(versionedPlaybook{p, func(version int) string { return fill(fmt.Sprintf(kindTasks, k.task), version) }})
	case shared:
		return r.withCluster(ctx, product, pool{workers: 2}, hosts.roster(), "", useModule)
	}
	m, err := r.newModule(s, hosts.roster(), "", "")
	if err != nil {
		return err
	}
	return useModule(m)
}

// follow times each step, counts the programs that it starts on a host, and checks what it leaves.
func (k kindWork) follow(ctx context.Context, r *rig, s side, m manager, hosts fleet, fill filler) error {
	take := func(st step, work func(context.Context) error, version, things int) error {
		programs, err := hosts.countPrograms(func() error { return r.timed(ctx, st, s, work) })
		if err != nil {
			return err
		}
		r.record(st.programs(), s, programs)
		return hosts.expect(fill(k.count, version)+" || :", func(int) string { return fmt.Sprintln(things) })
	}
	if err := m.setVersion(1); err != nil {
		return err
	}
	if err := take(firstApply, m.change, 1, k.each); err != nil {
		return err
	}
	if s != script {
		if err := r.timeNoChange(ctx, s, m, hosts, k.fingerprint); err != nil {
			return err
		}
	}
	if err := m.setVersion(2); err != nil {
		return err
	}
	if err := take(changeAll, m.change, 2, k.each); err != nil {
		return err
	}
	if last, removes := m.(remover); removes && k.removal != "" {
		return take(destroyAll, last.destroy, 2, 0)
	}
	return nil
}

// versionedModule rewrites its configuration for each version.
type versionedModule struct {
	*module
	config func(version int) string
}

func (m versionedModule) setVersion(version int) error {
	return os.WriteFile(m.dir+"/main.tf", []byte(m.config(version)), 0o600)
}

type versionedPlaybook struct {
	*playbook
	tasks func(version int) string
}

func (p versionedPlaybook) setVersion(version int) error {
	return os.WriteFile(p.dir+"/playbook.yml", []byte(play+p.tasks(version)), 0o600)
}
