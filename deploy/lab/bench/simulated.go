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

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/deploy/lab/swarm"
)

// simulated is the work of files, on SSH servers inside this process.
type simulated struct{ hosts, each int }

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
		members := roster{user: "deploy", keyFile: keyFile, knownHosts: hosts.KnownHosts()}
		for _, host := range hosts.Hosts {
			members.endpoints = append(members.endpoints, netip.AddrPortFrom(host.Address, hosts.Port).String())
		}
		m, err := r.newModule(turn, members, work.config(), "")
		if err != nil {
			return err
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
		want := work.contents()
		for _, host := range hosts.Hosts {
			if found := host.Files(); !maps.Equal(found, want) {
				return fmt.Errorf("%s holds %q", host.Address, found)
			}
		}
		return nil
	})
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
