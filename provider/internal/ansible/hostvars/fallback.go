package hostvars

import (
	"fmt"
	"regexp"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas/lists"
)

// ofPlaybook are set by ansible-playbook, and have no counterpart here.
var ofPlaybook = lists.Set([]string{
	"ansible_version", "ansible_play_batch", "play_hosts", "ansible_play_name", "ansible_playbook_python", "ansible_config_file", "ansible_forks",
	"ansible_verbosity", "ansible_run_tags", "ansible_skip_tags", "ansible_inventory_sources", "ansible_search_path", "ansible_role_name",
	"ansible_role_names", "ansible_play_role_names", "ansible_dependent_role_names", "ansible_collection_name",
	"playbook_dir", "role_name", "role_names", "role_path", "vars", "omit",
	"template_path", "template_fullpath", "template_destpath", "template_host", "template_uid", "template_mtime", "template_run_date",
})

// ofConnection matches the settings for which Ansible's ssh plugin shows its defaults to a task.
var ofConnection = regexp.MustCompile(`^ansible_((ssh|scp|sftp|sshpass)_\w+|timeout|pipelining|host_key_checking|module_compression|shell_executable)$`)

// synonyms each have the value of the other, unless they have their own.
var synonyms = map[string]string{
	"ansible_host": "ansible_ssh_host", "ansible_user": "ansible_ssh_user", "ansible_port": "ansible_ssh_port",
	"ansible_password": "ansible_ssh_pass", "ansible_private_key_file": "ansible_ssh_private_key_file",
}

func synonymOf(name string) string {
	for one, other := range synonyms {
		if name == other {
			return one
		}
	}
	return synonyms[name]
}

// fallback has what Ansible supplies unless a user sets it.
func (s hostScope) fallback(name string) (vars.Value, bool, error) {
	switch synonym := synonymOf(name); {
	case name == "ansible_check_mode" || name == "ansible_diff_mode":
		return false, true, nil
	case !s.isTarget:
	case synonym != "":
		value, has, err := s.Inventory.Var(s.host, synonym)
		if !has && err == nil && (name == "ansible_host" || synonym == "ansible_host") {
			return s.host, true, nil
		}
		return value, has, err
	case name == "ansible_connection":
		return "ssh", true, nil
	case name == "ansible_managed":
		return "Ansible managed", true, nil // So a file that Ansible wrote needs no change.
	case ofPlaybook[name] || ofConnection.MatchString(name):
		return vars.Refused{Err: fmt.Errorf("%s is set by ansible-playbook, and has no value here; set it in vars", name)}, true, nil
	}
	return nil, false, nil
}
