package broker

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strings"
	"unicode"
	"unicode/utf8"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// LabelsVariable labels a run, as in ticket=OPS-7,actor=ann.
const LabelsVariable = "TFSYSTEM_RUN_LABELS"

// actorVariables name whoever caused a run of a CI system. The first that is set counts.
var actorVariables = []string{
	"GITHUB_TRIGGERING_ACTOR", "GITHUB_ACTOR", // GitHub, Forgejo and Gitea. Only the first changes when a run is repeated.
	"GITLAB_USER_LOGIN",
	"BUILD_USER_ID", "CHANGE_AUTHOR", // Jenkins
	"BUILD_REQUESTEDFOR", // Azure Pipelines
	"BUILDKITE_BUILD_CREATOR",
	"CIRCLE_USERNAME",
	"BITBUCKET_STEP_TRIGGERER_UUID",
	"DRONE_COMMIT_AUTHOR", "CI_COMMIT_AUTHOR", // Drone and Woodpecker
}

// currentRun is what this process and its environment say of the run.
func currentRun() (run schemas.Run, err error) {
	run.ID = RunID()
	run.Machine, _ = os.Hostname()
	run.Dir, _ = os.Getwd()
	if account, err := user.Current(); err == nil {
		run.User = account.Username
	}
	run.Labels, err = RunLabels()
	run.Actor = actor(run.Labels, os.Getenv)
	return run, err
}

func actor(labels map[string]string, getenv func(string) string) string {
	if name := labels["actor"]; name != "" {
		return name
	}
	if getenv("ATLANTIS_TERRAFORM_VERSION") != "" {
		return getenv("USER_NAME") // That name is too common to trust by itself.
	}
	for _, variable := range actorVariables {
		if name := getenv(variable); name != "" {
			return name
		}
	}
	return ""
}

// RunLabels reads LabelsVariable.
func RunLabels() (map[string]string, error) {
	labels, err := parseLabels(os.Getenv(LabelsVariable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", LabelsVariable, err)
	}
	return labels, nil
}

// parseLabels takes a line break for a comma, as a CI system's YAML has them.
func parseLabels(text string) (labels map[string]string, err error) {
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("%.40q is not UTF-8", text)
	}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if pair = strings.TrimSpace(pair); pair == "" {
			continue
		}
		name, value, hasValue := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if !hasValue || name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			return nil, fmt.Errorf("%.40q is not NAME=VALUE; write them as in ticket=OPS-7,actor=ann, with no comma in a value", pair)
		}
		if _, has := labels[name]; has {
			return nil, fmt.Errorf("the label %.40q is given twice", name)
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[name] = strings.TrimSpace(value)
	}
	return labels, schemas.CheckLabels(labels)
}

// RunID is the same in all the provider processes that one Terraform
// starts. The parent's start time tells apart two that had the same process id.
func RunID() string {
	machine, _ := os.Hostname()
	parent := os.Getppid()
	return schemas.Digest(fmt.Appendf(nil, "%s %d %s", machine, parent, ProcessStart(parent)))[:12]
}

// SetOrigin names the commit in the jobs that follow, and the operation unless BeginRun has. Call it while no jobs are being submitted.
func (c *Client) SetOrigin(operation, commit string) {
	c.run.Operation, c.run.Commit = cmp.Or(c.run.Operation, operation), commit
}

// BeginRun makes the jobs that follow a run of their own, for a program that
// Terraform did not start. operation is that program's command. Call it while no jobs are being submitted.
func (c *Client) BeginRun(operation string) {
	c.run.ID, c.run.Operation = schemas.Digest([]byte(wire.NewID()))[:len(c.run.ID)], operation
}

// SetProject names the project in the jobs that follow. Call it while no jobs are being submitted.
func (c *Client) SetProject(project string) { c.run.Project = project }
