package broker

import (
	"fmt"
	"os"
	"os/user"

	"terraform.local/tfsystem/schemas"
)

// currentRun is the same in all the provider processes that one Terraform
// starts. The parent's start time tells apart two that had the same process id.
func currentRun() schemas.Run {
	var run schemas.Run
	run.Machine, _ = os.Hostname()
	run.Dir, _ = os.Getwd()
	if account, err := user.Current(); err == nil {
		run.User = account.Username
	}
	parent := os.Getppid()
	run.ID = schemas.Digest(fmt.Appendf(nil, "%s %d %s", run.Machine, parent, startOf(parent)))[:12]
	return run
}

func processName() string {
	machine, _ := os.Hostname()
	return fmt.Sprintf("%s/%d", machine, os.Getpid())
}

// BeginRun makes the jobs that follow a run of their own, for a program that
// Terraform did not start. Call it while no jobs are being submitted.
func (c *Client) BeginRun() { c.run.ID = schemas.Digest([]byte(newID()))[:len(c.run.ID)] }
