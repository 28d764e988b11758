package broker

import (
	"fmt"
	"os"
	"os/user"

	"terraform.local/tfsystem/schemas"
)

func currentRun() schemas.Run {
	var run schemas.Run
	run.Machine, _ = os.Hostname()
	run.Dir, _ = os.Getwd()
	if account, err := user.Current(); err == nil {
		run.User = account.Username
	}
	run.ID = RunID()
	return run
}

// RunID is the same in all the provider processes that one Terraform
// starts. The parent's start time tells apart two that had the same process id.
func RunID() string {
	machine, _ := os.Hostname()
	parent := os.Getppid()
	return schemas.Digest(fmt.Appendf(nil, "%s %d %s", machine, parent, startOf(parent)))[:12]
}

// SetProject names the project in the jobs that follow. Call it while no jobs are being submitted.
func (c *Client) SetProject(project string) { c.run.Project = project }

func processName() string {
	machine, _ := os.Hostname()
	return fmt.Sprintf("%s/%d", machine, os.Getpid())
}

// BeginRun makes the jobs that follow a run of their own, for a program that
// Terraform did not start. Call it while no jobs are being submitted.
func (c *Client) BeginRun() { c.run.ID = schemas.Digest([]byte(newID()))[:len(c.run.ID)] }
