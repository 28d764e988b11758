package main

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/deploy/lab/swarm"
)

// simulated is the work of files, on SSH servers inside this process.
type simulated struct {
	hosts, each int
	// layers, if set, divides the files among blocks that each depend on the last, at Terraform's default parallelism.
	layers int
	// rendered makes each file a template that starts with its host's name.
	rendered bool
}

const layerOfFiles = `resource "system_file" "layer%d" {
  for_each   = { for n, path in keys(local.files) : path => local.files[path] if n %% %d == %[1]d }
  hosts      = ["@web"]
  path       = each.key
  content    = each.value
  depends_on = [%[3]s]
}
`

func (s simulated) config(work files) string {
	if s.rendered {
		return strings.Replace(work.config(), "content  = each.value", `template = "{{ inventory_hostname }} ${each.value}"`, 1)
	}
	if s.layers == 0 {
		return work.config()
	}
	config := fmt.Sprintf("locals {\n  files = %s\n}\n", literal(work.contents()))
	for layer, last := 0, ""; layer < s.layers; layer, last = layer+1, fmt.Sprint("system_file.layer", layer) {
		config += fmt.Sprintf(layerOfFiles, layer, s.layers, last)
	}
	return config
}

func (s simulated) measure(ctx context.Context, r *rig) error {
	keyFile, login, err := r.newKey()
	if err != nil {
		return err
	}
	work := files{each: s.each}
	return r.rounds([]side{earlier, product}, func(turn side) error {
		hosts, err := swarm.Start(s.hosts, login)
		if err != nil {
			return err
		}
		defer hosts.Close()
		members := rosterOf(hosts, keyFile)
		m, err := r.newModule(turn, members, s.config(work), "")
		if err != nil {
			return err
		}
		if s.layers > 0 {
			m.parallelism = defaultParallelism
		}
		var applied int64
		peak, err := peakOfProviders(func() error {
			if err := r.timed(ctx, firstApply, turn, m.change); err != nil {
				return err
			}
			applied = hosts.Logins()
			return r.timed(ctx, noChange, turn, m.findNoChange)
		})
		if err != nil {
			return err
		}
		r.record(peakMemory, turn, peak)
		r.record(logins, turn, float64(hosts.Logins()-applied)/float64(s.hosts))
		for n, host := range hosts.Hosts {
			want := work.contents()
			for path, text := range want {
				if s.rendered {
					want[path] = members.endpoints[n] + " " + text
				}
			}
			if found := host.Files(); !maps.Equal(found, want) {
				return fmt.Errorf("%s holds %q", host.Address, found)
			}
		}
		return nil
	})
}

func rosterOf(hosts *swarm.Swarm, keyFile string) roster {
	members := roster{user: "deploy", keyFile: keyFile, knownHosts: hosts.KnownHosts()}
	for _, host := range hosts.Hosts {
		members.endpoints = append(members.endpoints, netip.AddrPortFrom(host.Address, hosts.Port).String())
	}
	return members
}

func (r *rig) newKey() (file string, public ssh.PublicKey, err error) {
	publicHalf, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return "", nil, err
	}
	public, keyErr := ssh.NewPublicKey(publicHalf)
	dir, err := r.folder(map[string]string{"key": string(pem.EncodeToMemory(block))})
	return filepath.Join(dir, "key"), public, errors.Join(keyErr, err)
}
