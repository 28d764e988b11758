package facts

import (
	"cmp"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas/kinds"
)

func (d dict) setLinux(linux *kinds.FactsLinux) {
	d.setNetwork(linux.Network)
	d.setIfAny("machine_id", linux.MachineID)
	d.child("lsb").setLSB(linux.LSB)
	d.setMemory(linux.MemoryMB, linux.SwapMB)
	d.setProcessors(linux.Processors)
	d.setKnown("virtualization_type", linux.VirtualizationType)
	d.setKnown("virtualization_role", linux.VirtualizationRole)
	d.setDMI(linux.DMI)
	d.child("selinux").setSELinux(linux.SELinux)
	d.Set("selinux_python_present", linux.SELinux.HasLibrary)
	d.child("apparmor").Set("status", status(linux.AppArmor))
	d.Set("fips", linux.FIPS)
	d.setMounts(linux.Mounts)
}

func status(enabled bool) string {
	if enabled {
		return "enabled"
	}
	return "disabled"
}

func (d dict) setLSB(fields []kinds.FactsLSBField) {
	for _, field := range fields {
		d.Set(field.Name, field.Value)
	}
	if release, has := d.Get("release"); has {
		major, _, _ := strings.Cut(release.(string), ".")
		d.Set("major_release", major)
	}
}

func (d dict) setMemory(memory, swap int64) {
	if memory == 0 {
		d.refuse(isUnknownHere, memoryNames...)
		return
	}
	d.Set("memtotal_mb", memory)
	d.Set("swaptotal_mb", swap)
	all := d.child("memory_mb")
	physical := all.child("real")
	physical.Set("total", memory)
	physical.refuse(isVolatile, "used", "free")
	all.refuse(isVolatile, "nocache")
	swapped := all.child("swap")
	swapped.Set("total", swap)
	swapped.refuse(isVolatile, "free", "used", "cached")
}

func (d dict) setProcessors(p *kinds.FactsProcessors) {
	if p == nil {
		d.refuse(isUnknownHere, processorNames...)
		return
	}
	d.Set("processor", vars.List(p.Descriptions))
	d.Set("processor_count", p.Sockets)
	d.Set("processor_cores", p.CoresPerSocket)
	d.Set("processor_threads_per_core", p.ThreadsPerCore)
	d.Set("processor_vcpus", p.VCPUs)
	d.Set("processor_nproc", p.Usable)
}

// setDMI has NA for what the login may not read, such as serial numbers without sudo.
func (d dict) setDMI(files map[string]string) {
	if len(files) == 0 { // Ansible would ask dmidecode.
		d.refuse(isUnknownHere, dmiNames...)
		return
	}
	for _, name := range dmiNames {
		d.Set(name, cmp.Or(files[strings.Replace(name, "system_", "sys_", 1)], "NA"))
	}
}

func (d dict) setSELinux(selinux kinds.FactsSELinux) {
	if !selinux.HasLibrary {
		d.Set("status", "Missing selinux Python library")
		return
	}
	d.Set("status", status(selinux.Mode != ""))
	if selinux.Mode != "" {
		d.Set("policyvers", selinux.PolicyVersion)
		d.Set("config_mode", selinux.ConfigMode)
		d.Set("mode", selinux.Mode)
		d.Set("type", selinux.Policy)
	}
}

func (d dict) setMounts(mounts []kinds.InfoMount) {
	// One set of refusals serves all.
	refusals := dict{&vars.Dict{}, d.prefix + "mounts[]."}
	refusals.refuse(isUnsupported, "options", "dump", "passno", "size_total", "block_size", "block_total", "inode_total", "uuid")
	refusals.refuse(isVolatile, "size_available", "block_available", "block_used", "inode_available", "inode_used")
	all := make([]vars.Value, len(mounts))
	for at, mount := range mounts {
		one := &vars.Dict{}
		one.Set("mount", mount.Path)
		one.Set("device", mount.Device)
		one.Set("fstype", mount.Type)
		for key, refused := range refusals.All() {
			one.Set(key, refused)
		}
		all[at] = one
	}
	d.Set("mounts", all)
}
