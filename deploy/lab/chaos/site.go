package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/cluster"
)

// What the modules write on each host.
const (
	filesDir    = "/srv/files"
	gatesDir    = "/srv/gates"
	linesFile   = "/srv/lines"
	commandsLog = "/srv/commands.log"
)

// A sessionLimit is a host's MaxSessions. Unless the provider is told it, the workers learn it from a refusal.
type sessionLimit struct {
	most int
	told bool
}

// A site is all that faults can strike.
type site struct {
	*cluster.Cluster
	// hosts run systemd, and plainHosts only sshd.
	hosts, plainHosts []*host
}

type host struct {
	*lab.Host
	sessionLimit
	// names has two, which mostly go to different workers: those then meet at the host's locks.
	names [2]string
	relay *cluster.Relay
	// firstAccounts is from before any apply.
	firstAccounts accounts
}

func (h *host) String() string { return h.names[0] }

// read returns nothing for a file that cannot be read, which fails the check that it is for.
func (h *host) read(path string) string {
	content, _ := h.ReadFile(path)
	return string(content)
}

func (s *site) allHosts() []*host { return slices.Concat(s.hosts, s.plainHosts) }

func sharedRolloutsLog(dir string) string { return filepath.Join(dir, path.Base(rolloutsLog)) }

// open needs close, also if it fails.
func (s *site) open(ctx context.Context, dir string, f form) (err error) {
	s.Cluster, err = cluster.Start(ctx, cluster.Options{
		Program: filepath.Join(binDir(dir), "tfsystem"), Dir: dir, Relayed: true, DiskSize: f.room + int64(f.jobs)*roomForJob,
	})
	if err != nil {
		return err
	}
	if err := os.WriteFile(sharedRolloutsLog(dir), nil, 0o600); err != nil {
		return err
	}
	var booting errgroup.Group
	booting.SetLimit(4)
	for i, limit := range f.hosts {
		h := &host{sessionLimit: limit, names: [2]string{fmt.Sprint("web", i+1), fmt.Sprint("web-alias", i+1)}}
		s.hosts = append(s.hosts, h)
		booting.Go(func() error { return h.bootSystem(ctx, dir) })
	}
	for i := range f.plainHosts {
		h := &host{names: [2]string{fmt.Sprint("web-plain", i+1)}}
		s.plainHosts = append(s.plainHosts, h)
		booting.Go(func() error { return h.boot(ctx, lab.Debian) })
	}
	if err := booting.Wait(); err != nil {
		return err
	}
	var sshConfig string
	for _, h := range s.allHosts() {
		if h.relay, err = s.Relay(h.Endpoint()); err != nil {
			return err
		}
		relayed := &lab.Host{Address: h.relay.Endpoint().IP.String(), Port: h.relay.Endpoint().Port, User: h.User}
		sshConfig += relayed.ClientConfig(h.names[0]+" "+h.names[1], h.KeyFile)
	}
	sshConfigFile := filepath.Join(dir, "ssh_config")
	if err := os.WriteFile(sshConfigFile, []byte(sshConfig), 0o600); err != nil {
		return err
	}
	return s.AddWorkers(ctx, f.workers, "--allow", "web*", "--allow", "127.*", "--ssh-config", sshConfigFile)
}

func (h *host) boot(ctx context.Context, flavor lab.Flavor) (err error) {
	if h.Host, err = lab.Start(ctx, lab.Options{Flavor: flavor, MaxSessions: h.most}); err != nil {
		return err
	}
	_, err = h.Run(fmt.Sprintf("mkdir %s %s && touch %s %s && chown -R %s: /srv", filesDir, gatesDir, linesFile, commandsLog, h.User))
	return err
}

// bootSystem starts a host that can take system.tf too.
func (h *host) bootSystem(ctx context.Context, dir string) error {
	if err := h.boot(ctx, lab.Systemd); err != nil {
		return err
	}
	_, err := h.Run(systemScript)
	h.firstAccounts = h.accounts()
	return errors.Join(err, h.ShareAs(sharedRolloutsLog(dir), rolloutsLog))
}

// close leaves the hosts' logs in dir.
func (s *site) close(dir string) (err error) {
	if s.Cluster != nil {
		s.Close()
	}
	for _, h := range s.allHosts() {
		if h.Host == nil {
			continue
		}
		for name, log := range map[string]string{"commands": h.read(commandsLog), "packages": h.read(packagesLog), "sshd": h.SSHDLog()} {
			if log != "" {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, h.String()+"-"+name+".log"), []byte(log), 0o600))
			}
		}
		err = errors.Join(err, h.Close())
	}
	return err
}
