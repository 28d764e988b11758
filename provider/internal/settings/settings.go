// Package settings reads the provider block, any part of which may be unknown
// during a plan, and says how to reach each host.
package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

// block is the provider block as written.
type block struct {
	login
	Host          *string             `json:"host"`
	Inventory     map[string]entry    `json:"inventory"`
	Ansible       string              `json:"ansible_inventory"`
	Groups        map[string][]string `json:"groups"`
	Limit         []string            `json:"limit"`
	OnUnreachable string              `json:"on_unreachable"`
	ForgetDropped bool                `json:"forget_dropped"`
	OnDrop        string              `json:"on_drop"`
	Project       string              `json:"project"`
	DataDir       string              `json:"data_dir"`
	Queue         *queueBlock         `json:"queue"`
}

// login is how to log in and use sudo, which an inventory entry can override.
type login struct {
	SSH          map[string]json.RawMessage `json:"ssh"`
	Sudo         *bool                      `json:"sudo"`
	SudoPassword *string                    `json:"sudo_password"`
	SudoMethod   schemas.SudoMethod         `json:"sudo_method"`
}

type entry struct {
	login
	Address    string `json:"address"`
	Pool       string `json:"pool"`
	InstanceID string `json:"instance_id"`
	Gone       bool   `json:"gone"`
	// Vars is a JSON object.
	Vars string `json:"vars"`
}

// Certainty is how much of a host's settings a plan knows.
type Certainty int

const (
	// Known settings are enough to reach the host.
	Known Certainty = iota
	// LoginUnknown is the same machine as ever, but cannot be reached before the apply.
	LoginUnknown
	// MachineUnknown may turn out to be another machine.
	MachineUnknown
)

// Host is all that the provider block says of one host.
type Host struct {
	broker.Recipient
	// Listed says that the inventory has the host.
	Listed, Gone bool
	Certainty    Certainty
	// Fault is why the Ansible inventory gives no way to the host. Each of its jobs fails with that.
	Fault *schemas.Failure
}

// Settings is a configured provider block. It is safe for concurrent use.
type Settings struct {
	// DefaultHost is the target of resources that name none.
	DefaultHost     types.String
	WarnUnreachable bool
	ForgetDropped   bool
	// KeepDropped is on_drop = "forget".
	KeepDropped bool
	// Project is empty for the default.
	Project string
	DataDir string
	// Queue is nil for the embedded queue, and while QueueUnknown.
	Queue        *broker.Remote
	QueueUnknown bool
	LimitUnknown bool

	defaults  Host
	inventory map[string]Host
	accesses  map[string]*schemas.Access
	variables Variables
	// ansiblePath is ansible_inventory as it is written.
	ansiblePath string

	groups           map[string][]string
	unknownGroups    map[string]bool
	allGroupsUnknown bool

	// A host must be in each of the limits.
	limits       []selection
	writtenLimit []string
}

// Read interprets a provider block that conforms to Schema.
func Read(config tftypes.Value) (*Settings, error) {
	s := &Settings{inventory: map[string]Host{}, accesses: map[string]*schemas.Access{}, unknownGroups: map[string]bool{}}
	s.variables = Variables{settings: s, unknownFor: map[string]bool{}}
	var written block
	if err := decode(config, &written, s.noteUnknown); err != nil {
		return nil, err
	}
	if written.Host != nil {
		s.DefaultHost = types.StringValue(*written.Host)
	}
	s.WarnUnreachable, s.ForgetDropped, s.groups = written.OnUnreachable == "warn", written.ForgetDropped, written.Groups

	s.KeepDropped, s.Project = written.OnDrop == "forget", written.Project
	s.writtenLimit = written.Limit
	var err error
	if s.DataDir, err = LocalPath(cmp.Or(written.DataDir, ".tfsystem")); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	if err := s.readQueue(written); err != nil {
		return nil, err
	}
	if s.defaults.Access, err = written.access(); err != nil {
		return nil, err
	}
	s.defaults.Target.Sudo = written.Sudo != nil && *written.Sudo
	if err := s.checkGroups(); err != nil {
		return nil, err
	}
	if err := s.variables.readOwn(written); err != nil {
		return nil, fmt.Errorf("inventory: %w", err)
	}
	for name, entry := range written.Inventory {
		if s.inventory[name], err = s.hostOf(name, entry, written.login); err != nil {
			return nil, fmt.Errorf("inventory: %w", err)
		}
	}
	if err := s.readAnsible(written); err != nil {
		return nil, fmt.Errorf("ansible_inventory: %w", err)
	}
	return s, nil
}

func (s *Settings) noteUnknown(steps []string) {
	s.QueueUnknown = s.QueueUnknown || len(steps) == 0 || steps[0] == "queue"
	s.LimitUnknown = s.LimitUnknown || len(steps) == 0 || steps[0] == "limit"
	s.variables.noteUnknown(steps)
	switch {
	case len(steps) == 0:
		s.DefaultHost, s.allGroupsUnknown, s.defaults.Certainty = types.StringUnknown(), true, MachineUnknown
	case steps[0] == "ansible_inventory":
		s.allGroupsUnknown, s.defaults.Certainty = true, MachineUnknown
	case steps[0] == "inventory" && len(steps) == 3 && steps[2] == "vars":
	case steps[0] == "host":
		s.DefaultHost = types.StringUnknown()
	case steps[0] == "groups" && len(steps) == 1:
		s.allGroupsUnknown = true
	case steps[0] == "groups":
		s.unknownGroups[steps[1]] = true
	case steps[0] == "inventory" && len(steps) == 1:
		s.defaults.Certainty = MachineUnknown
	case steps[0] == "inventory":
		certainty := LoginUnknown
		if len(steps) == 2 || steps[2] == "address" || steps[2] == "instance_id" || steps[2] == "gone" {
			certainty = MachineUnknown
		}
		s.inventory[steps[1]] = Host{Certainty: max(certainty, s.inventory[steps[1]].Certainty)}
	default:
		s.defaults.Certainty = max(s.defaults.Certainty, LoginUnknown)
	}
}

func (s *Settings) hostOf(name string, entry entry, defaults login) (host Host, err error) {
	if _, err := schemas.ParseEndpoint(name); err != nil {
		return host, err
	}
	host = s.defaults
	host.Listed, host.Gone, host.Certainty = true, entry.Gone, max(host.Certainty, s.inventory[name].Certainty)
	host.Target.Address, host.Target.Pool, host.Target.InstanceID = entry.Address, cmp.Or(entry.Pool, s.defaults.Target.Pool), entry.InstanceID
	if entry.Sudo != nil {
		host.Target.Sudo = *entry.Sudo
	}
	if len(entry.SSH) > 0 || entry.SudoPassword != nil || entry.SudoMethod != "" {
		host.Access, err = s.sharedAccess(defaults.overriddenBy(entry.login))
	}
	return host, err
}

// sharedAccess gives equal logins one Access, which is then sealed only once.
func (s *Settings) sharedAccess(of login) (_ *schemas.Access, err error) {
	key, _ := json.Marshal(of) // It came from JSON.
	if s.accesses[string(key)] == nil {
		s.accesses[string(key)], err = of.access()
	}
	return s.accesses[string(key)], err
}

func (e login) overriddenBy(other login) login {
	ssh := map[string]json.RawMessage{}
	maps.Copy(ssh, e.SSH)
	if other.SSH["private_key"] != nil || other.SSH["private_key_file"] != nil {
		// These belong to the key that is being replaced.
		delete(ssh, "private_key")
		delete(ssh, "private_key_file")
		delete(ssh, "certificate")
	}
	maps.Copy(ssh, other.SSH)
	return login{SSH: ssh, SudoPassword: cmp.Or(other.SudoPassword, e.SudoPassword), SudoMethod: cmp.Or(other.SudoMethod, e.SudoMethod)}
}

func (e login) access() (*schemas.Access, error) {
	access := &schemas.Access{SudoMethod: e.SudoMethod}
	if e.SudoPassword != nil {
		access.SudoPassword = *e.SudoPassword
	}
	ssh, err := json.Marshal(e.SSH)
	if err != nil {
		return nil, err
	}
	return access, json.Unmarshal(ssh, &access.SSH)
}

// Host looks up [user@]name[:port] in the inventory, as written and then by its name alone.
func (s *Settings) Host(name string) Host {
	host, listed := s.inventory[name]
	if !listed && len(s.inventory) > 0 {
		endpoint, _ := schemas.ParseEndpoint(name) // One that does not parse is in no inventory.
		host, listed = s.inventory[endpoint.Name]
	}
	if !listed {
		host = s.defaults
	}
	host.Target.Host = name
	return host
}

// Defaults is a host that the inventory does not have.
func (s *Settings) Defaults() Host { return s.defaults }

// LocalPath makes a path on the Terraform machine absolute, expanding a leading "~/".
func LocalPath(path string) (string, error) {
	rest, inHome := strings.CutPrefix(path, "~/")
	if !inHome {
		return filepath.Abs(path)
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, rest), err
}
