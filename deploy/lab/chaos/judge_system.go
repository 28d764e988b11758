package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
)

// judgeSystem looks at what an apply has acknowledged of system.tf, before the next round can repair it.
func (t *trial) judgeSystem(a *apply) {
	m, v := a.module, &t.verdict
	for _, h := range m.hosts {
		if a.completed["package"] {
			v.judgeInstalled(h, m.name, versionOf(a.round), h.read("/var/lib/dpkg/status"), h.read(m.packageFile()))
		}
		if a.completed["user"] {
			v.judgeAccount(h, accountName(m, a.round), h.accounts())
		}
		if a.completed["service"] {
			v.judgeRunning(h, m.name, a.round, h.starts(m), func(pid int) bool { return h.read(fmt.Sprintf("/proc/%d/cmdline", pid)) != "" })
		}
		if a.completed["tree"] {
			v.judgeTree(h, m.name, a.round, os.DirFS(filepath.Join(h.Root, treesDir, m.name)), false)
		}
	}
}

func (h *host) starts(m *module) string { return h.read(path.Join(startsDir, m.name)) }

// judgeSystemAtEnd reads the hosts' logs, and expects each module's last round to be all that is left.
func (t *trial) judgeSystemAtEnd() error {
	v := &t.verdict
	for _, h := range t.site.hosts {
		versions := map[string][]string{}
		var added []string
		for _, m := range t.modulesOn(h) {
			for round := 1; m.pkg && round <= m.round; round++ {
				versions[m.name] = append(versions[m.name], versionOf(round))
			}
			if m.account {
				added = append(added, accountName(m, m.round))
			}
			if m.tree {
				v.judgeTree(h, m.name, m.round, os.DirFS(filepath.Join(h.Root, treesDir, m.name)), true)
			}
			v.judgeStarts(h, m.name, h.starts(m))
		}
		v.judgeInstalls(h, h.read(packagesLog), versions)
		v.judgeAccounts(h, h.firstAccounts, h.accounts(), added)
		v.judgeLeftovers(h, os.DirFS(filepath.Join(h.Root, treesDir)))
	}

	var acknowledged []turn
	for _, a := range t.applies {
		for _, h := range a.module.hosts {
			if a.completed["release"] {
				acknowledged = append(acknowledged, turn{a.module.name, a.round, h.Name})
			}
		}
	}
	log, err := os.ReadFile(sharedRolloutsLog(t.dir))
	v.judgeRollouts(string(log), acknowledged)
	return err
}

func (t *trial) modulesOn(h *host) (modules []*module) {
	for _, m := range t.modules {
		for _, target := range m.hosts {
			if target == h {
				modules = append(modules, m)
			}
		}
	}
	return modules
}
