package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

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
	hosts []*host
}

type host struct {
	*lab.Host
	sessionLimit
	// names has two, which mostly go to different workers: those then meet at the host's locks.
	names [2]string
	relay *cluster.Relay
}

func (h *host) String() string { return h.names[0] }

// open needs close, also if it fails.
func (s *site) open(ctx context.Context, dir string, f form) (err error) {
	s.Cluster, err = cluster.Start(ctx, cluster.Options{Program: filepath.Join(binDir(dir), "tfsystem"), Dir: dir, Relayed: true})
	if err != nil {
		return err
	}
	var sshConfig string
	for i, limit := range f.hosts {
		h := &host{sessionLimit: limit, names: [2]string{fmt.Sprint("web", i+1), fmt.Sprint("web-alias", i+1)}}
		if h.Host, err = lab.Start(ctx, lab.Options{MaxSessions: limit.most}); err != nil {
			return err
		}
		s.hosts = append(s.hosts, h)
		if _, err := h.Run(fmt.Sprintf("mkdir %s %s && touch %s %s && chown -R %s: /srv", filesDir, gatesDir, linesFile, commandsLog, h.User)); err != nil {
			return err
		}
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

// close leaves the hosts' logs in dir.
func (s *site) close(dir string) (err error) {
	if s.Cluster != nil {
		s.Close()
	}
	for _, h := range s.hosts {
		commands, _ := h.ReadFile(commandsLog) // It is missing if the host did not start.
		err = errors.Join(err,
			os.WriteFile(filepath.Join(dir, h.String()+"-commands.log"), commands, 0o600),
			os.WriteFile(filepath.Join(dir, h.String()+"-sshd.log"), []byte(h.SSHDLog()), 0o600),
			h.Close())
	}
	return err
}
