package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/cluster"
	"terraform.local/tfsystem/provider"
)

const (
	sharedProviderConfig = `terraform {
  required_providers {
    system = { source = %q }
  }
}

provider "system" {
  sudo   = true
  groups = { web = %s }
  queue  = %s
}
`
	workerSSHConfig = "Host *\n  User %s\n  IdentityFile %q\n  UserKnownHostsFile ~/known_hosts\n  StrictHostKeyChecking yes\n"
)

// A pool is the workers of a three-node cluster. They have the credentials.
type pool struct {
	workers int
	// capacity is each worker's --max-jobs.
	capacity int
	// aliases is ssh_config text that gives the hosts further names.
	aliases string
}

// withCluster starts a fresh cluster, and gives use a module of config for the hosts.
func (r *rig) withCluster(ctx context.Context, s side, p pool, hosts roster, config string, use func(*module) error) error {
	program, err := r.buildTool(ctx, s)
	if err != nil {
		return err
	}
	dir, err := r.folder(map[string]string{
		"ssh_config": p.aliases + fmt.Sprintf(workerSSHConfig, hosts.user, hosts.keyFile), "known_hosts": hosts.knownHosts,
	})
	if err != nil {
		return err
	}
	queue, err := cluster.Start(ctx, cluster.Options{Program: program, Dir: dir})
	if err != nil {
		return err
	}
	defer queue.Close()
	err = queue.AddWorkers(ctx, p.workers, "--allow", "*", "--ssh-config", filepath.Join(dir, "ssh_config"), "--max-jobs", strconv.Itoa(p.capacity))
	if err != nil {
		return err
	}
	m, err := r.writeModule(s, map[string]string{
		"main.tf": config, "provider.tf": fmt.Sprintf(sharedProviderConfig, provider.Address, literal(hosts.endpoints), queue.Queue()),
	})
	if err != nil {
		return err
	}
	return use(m)
}

// warmCluster is files through workers whose connections are open, beside bare SFTP, which has to log in.
type warmCluster struct {
	files
	workers int
}

func (w warmCluster) measure(ctx context.Context, r *rig) error {
	return w.warm(ctx, r, product, func(hosts fleet, warm *module) error {
		cold, err := r.newCopier(hosts.roster(), w.contents())
		if err != nil {
			return err
		}
		contenders := map[side]contender{bareSFTP: cold, product: warm}
		fleets := map[side]fleet{bareSFTP: hosts, product: hosts}
		compare := func() error {
			return r.rounds([]side{bareSFTP, earlier, product}, func(s side) error {
				return r.timeNoChange(ctx, s, contenders[s], fleets[s], "stat -c '%n %i %z' /srv/*")
			})
		}
		if !r.wants(earlier) {
			return compare()
		}
		return w.warm(ctx, r, earlier, func(hosts fleet, warm *module) error {
			contenders[earlier], fleets[earlier] = warm, hosts
			return compare()
		})
	})
}

// warm gives use a side's own hosts and cluster, after the first apply.
func (w warmCluster) warm(ctx context.Context, r *rig, s side, use func(fleet, *module) error) error {
	return withFleet(ctx, w.hosts, lab.Options{}, func(hosts fleet) error {
		return r.withCluster(ctx, s, pool{workers: w.workers}, hosts.roster(), w.config(), func(warm *module) error {
			if err := warm.change(ctx); err != nil {
				return err
			}
			if err := w.check(hosts); err != nil {
				return err
			}
			return use(hosts, warm)
		})
	})
}

// waitingJobs is a command that mostly waits, for many names of one host. Workers divide names, so a few would not split evenly.
type waitingJobs struct {
	names, workers, capacity int
	wait                     time.Duration
}

const waitingCommand = `resource "system_cmd" "wait" {
  hosts   = ["@web"]
  command = "sleep %g && echo >>/srv/done"
}
`

func (w waitingJobs) measure(ctx context.Context, r *rig) error {
	return r.rounds([]side{product}, func(s side) error {
		return withFleet(ctx, 1, lab.Options{}, func(hosts fleet) error {
			named := hosts.roster()
			named.endpoints = make([]string, w.names)
			for i := range named.endpoints {
				named.endpoints[i] = fmt.Sprint("web", i+1)
			}
			workers := pool{w.workers, w.capacity, fmt.Sprintf("Host web*\n  HostName %s\n  Port %d\n", hosts[0].Address, hosts[0].Port)}
			return r.withCluster(ctx, s, workers, named, fmt.Sprintf(waitingCommand, w.wait.Seconds()), func(m *module) error {
				return r.timeChange(ctx, s, m, hosts, func(hosts fleet) error {
					return hosts.expect("wc -l </srv/done", func(int) string { return fmt.Sprintln(w.names) })
				})
			})
		})
	})
}

// outworks compares with a case of the same work.
func outworks(slower string, factor float64) target {
	return target{firstApply, fmt.Sprintf("at least %g × the work of %s", factor, slower), func(ours float64, others *yardsticks) (string, bool) {
		ratio := others.in(slower, product) / ours
		return fmt.Sprintf("%.2f ×", ratio), ratio >= factor
	}}
}
