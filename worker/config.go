package worker

import (
	"errors"
	"fmt"
	"log/slog"

	"terraform.local/tfsystem/worker/internal/sshconn"
)

// Config is what a worker's operator sets. The zero value is valid.
type Config struct {
	// Allow lists the hosts that the worker's own credentials serve, as globs and CIDRs.
	// Allow, SSHConfig and SudoPassword count only on a shared queue.
	Allow []string
	// SSHConfig is the worker's SSH client configuration: by default its account's and the system's.
	SSHConfig    string
	SudoPassword string
	// MaxJobs, if set, caps the jobs that run at once on all hosts together.
	MaxJobs int
	// Log, if set, gets a line for each job.
	Log      *slog.Logger
	Observer Observer
}

// Validate finds the mistakes that Run would refuse, so that they can be told before a queue is joined.
func (c Config) Validate() error {
	if c.MaxJobs < 0 {
		return errors.New("the most jobs at once cannot be negative")
	}
	if c.SSHConfig != "" {
		if err := sshconn.CheckConfigFile(c.SSHConfig); err != nil {
			return fmt.Errorf("the SSH client configuration: %w", err)
		}
	}
	_, err := sshconn.ParseAllowed(c.Allow)
	return err
}
