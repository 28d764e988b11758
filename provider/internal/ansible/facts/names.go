package facts

import (
	"regexp"
	"slices"
	"strings"
)

// The facts that are refused together.
var (
	distributionNames = strings.Fields(`distribution distribution_version distribution_major_version distribution_minor_version distribution_release os_family`)
	userNames         = strings.Fields(`user_id user_uid user_gid user_gecos user_dir user_shell`)
	memoryNames       = strings.Fields(`memtotal_mb swaptotal_mb memory_mb`)
	processorNames    = strings.Fields(`processor processor_count processor_cores processor_threads_per_core processor_vcpus processor_nproc`)
	networkNames      = strings.Fields(`interfaces default_ipv4 default_ipv6 all_ipv4_addresses all_ipv6_addresses`)
	dmiNames          = strings.Fields(`bios_date bios_vendor bios_version board_asset_tag board_name board_serial board_vendor board_version
		chassis_asset_tag chassis_serial chassis_vendor chassis_version product_name product_serial product_uuid product_version system_vendor`)

	otherSystemsNames = strings.Fields(`model osrevision osversion swap_allocated_mb swap_reserved_mb firmware_version`)
	volatileNames     = strings.Fields(`date_time uptime_seconds loadavg memfree_mb swapfree_mb`)
	// The last line has those of modules other than setup, which a role may have run before its template.
	unsupportedNames = strings.Fields(`env python python_version userspace_bits userspace_architecture cmdline proc_cmdline is_chroot systemd flags
		devices device_links lvm form_factor locally_reachable_ips fibre_channel_wwn iscsi_iqn hostnqn gather_subset module_setup
		real_user_id effective_user_id real_group_id effective_group_id system_capabilities system_capabilities_enforced
		virtualization_tech_guest virtualization_tech_host discovered_interpreter_python
		distribution_file_parsed distribution_file_path distribution_file_variety distribution_file_search_string
		packages services getent_passwd getent_group getent_shadow getent_hosts mount_points`)
)

func linuxNames() []string {
	return slices.Concat(memoryNames, processorNames, networkNames, dmiNames,
		strings.Fields(`machine_id lsb virtualization_type virtualization_role selinux selinux_python_present apparmor fips mounts`))
}

func hostKeyNames() (names []string) {
	for _, algorithm := range []string{"dsa", "rsa", "ecdsa", "ed25519"} {
		names = append(names, "ssh_host_key_"+algorithm+"_public", "ssh_host_key_"+algorithm+"_public_keytype")
	}
	return names
}

var (
	allNames = slices.Concat(distributionNames, userNames, linuxNames(), hostKeyNames(), otherSystemsNames, volatileNames, unsupportedNames)

	// ownVariable has those of Ansible's settings and special variables that are short enough for an interface's name.
	ownVariable = regexp.MustCompile(`^(host|port|user|password|connection|timeout|pipelining|private_key|control_path|network_os|async_dir|` +
		`facts|facts_modules|managed|version|verbosity|check_mode|diff_mode|forks|limit|run_tags|skip_tags|config_file|search_path|index_var|` +
		`(become|loop)(_.*)?|(ssh|scp|sftp|sshpass|paramiko|winrm|psrp|httpapi|su|sudo|runas|shell|remote|play|role|failed)_.*|.*_interpreter)$`)
)

// IsName tells whether the variable ansible_NAME may be a fact on some host. Nearly any short name may be that of an interface.
func IsName(name string) bool {
	const maxInterfaceName = 15
	return slices.Contains(allNames, name) || name != "" && len(name) <= maxInterfaceName && !ownVariable.MatchString(name)
}
