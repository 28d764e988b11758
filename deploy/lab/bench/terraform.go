package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"

	"terraform.local/tfsystem/provider"
)

const (
	cliConfig = "provider_installation {\n  dev_overrides {\n    %q = %q\n  }\n}\n"

	providerConfig = `terraform {
  required_providers {
    system = { source = %q }
  }
}

provider "system" {
  sudo     = true
  groups   = { web = local.hosts }
  data_dir = %q
  ssh = {
    user             = %q
    private_key_file = %q
    config_file      = "ssh_config"
    known_hosts_file = "known_hosts"
    host_key_policy  = "strict"
  }
}

locals {
  hosts = %s
}
`
)

// A module is a root module whose hosts are local.hosts, and the group "web".
type module struct {
	dir, engine string
	files       map[string]string
	parallelism int
}

// defaultParallelism is Terraform's own. Most cases of files take a higher one.
const defaultParallelism, highParallelism = 10, 50

// newModule gives the module a history of its own, unless dataDir is set.
func (r *rig) newModule(s side, hosts roster, config, dataDir string) (*module, error) {
	return r.writeModule(s, map[string]string{
		"main.tf":     config,
		"provider.tf": fmt.Sprintf(providerConfig, provider.Address, cmp.Or(dataDir, ".tfsystem"), hosts.user, hosts.keyFile, literal(hosts.endpoints)),
		"ssh_config":  "",
		"known_hosts": hosts.knownHosts,
	})
}

func (r *rig) writeModule(s side, files map[string]string) (*module, error) {
	files[".terraformrc"] = fmt.Sprintf(cliConfig, provider.Address, r.pluginDir(s))
	dir, err := r.folder(files)
	return &module{dir, r.engine, files, highParallelism}, err
}

func (m *module) change(ctx context.Context) error {
	return m.run(ctx, "apply", "-auto-approve")
}

func (m *module) findNoChange(ctx context.Context) error {
	return m.run(ctx, "plan", "-detailed-exitcode")
}

func (m *module) destroy(ctx context.Context) error {
	return m.run(ctx, "destroy", "-auto-approve")
}

func (m *module) run(ctx context.Context, command, flag string) error {
	return succeeds(m.command(ctx, m.engine, command, flag, fmt.Sprint("-parallelism=", m.parallelism)))
}

func (m *module) command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := commandIn(ctx, m.dir, argv...)
	cmd.Env = append(cmd.Env, "TF_CLI_CONFIG_FILE=.terraformrc", "TF_CLI_ARGS=-no-color", "TF_INPUT=0", "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1",
		"TFSYSTEM_ENGINE="+m.engine)
	return cmd
}

// measureFloor runs the configuration of an applied module with the provider that does nothing.
func (r *rig) measureFloor(ctx context.Context, applied *module) error {
	text, err := applied.state()
	if err != nil {
		return err
	}
	var state struct {
		Resources []struct{ Instances []json.RawMessage }
	}
	if err := json.Unmarshal(text, &state); err != nil || len(state.Resources) != 1 {
		return errors.Join(errors.New("can only imitate a state with one resource block"), err)
	}
	files := maps.Clone(applied.files)
	files["sample.json"] = string(state.Resources[0].Instances[0])
	idle, err := r.writeModule(floor, files)
	if err != nil {
		return err
	}
	if err := r.timed(ctx, firstApply, floor, idle.change); err != nil {
		return err
	}
	imitation, err := idle.state()
	if ratio := float64(len(imitation)) / float64(len(text)); err != nil || ratio < 0.95 || ratio > 1.05 {
		return errors.Join(fmt.Errorf("its state has %d bytes, and the real one %d", len(imitation), len(text)), err)
	}
	return r.timed(ctx, noChange, floor, idle.findNoChange)
}

func (m *module) state() ([]byte, error) {
	return os.ReadFile(filepath.Join(m.dir, "terraform.tfstate"))
}

// literal writes plain texts as JSON, which is also HCL and YAML.
func literal[T []string | map[string]string](texts T) []byte {
	encoded, _ := json.Marshal(texts) // Texts always encode.
	return encoded
}
