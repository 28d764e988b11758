// Package remote implements jobs.Host over SSH and on the local machine.
package remote

import (
	"context"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/jobs"
)

// Machine is one connection to a host, shared by its jobs.
type Machine struct{}

// OverSSH reaches a host through client. A maxSessions of 0 learns the host's limit.
func OverSSH(client *ssh.Client, maxSessions int) *Machine { return &Machine{} }

// Local is the machine that this process runs on.
func Local() *Machine { return &Machine{} }

// Close ends the machine's sessions. It leaves the SSH client open.
func (m *Machine) Close() {}

// Host returns one job's view of the machine.
func (m *Machine) Host(sudo bool, sudoPassword string) *Host { return &Host{} }

// Host is one job's view of a Machine.
type Host struct{ jobs.Host }

// Lock takes the locks of paths, until unlock is called.
func (h *Host) Lock(ctx context.Context, paths []string) (unlock func(), err error) {
	return func() {}, nil
}
