package info

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
)

const dmiFolder = "/sys/devices/virtual/dmi/id/"

func (s survey) dmi() map[string]string {
	dmi := map[string]string{}
	for file, text := range s.files {
		if name, is := strings.CutPrefix(file, dmiFolder); is {
			dmi[name] = text
		}
	}
	return dmi
}

// processors is nil on IBM Z and SPARC, which Ansible counts in other ways.
func (s survey) processors(machine string) *kinds.FactsProcessors {
	p := &kinds.FactsProcessors{Usable: countCPUs(after(strings.Fields(s.files["/proc/self/status"]), "Cpus_allowed_list:"))}
	values := map[string][]string{}
	for line := range strings.Lines(s.files["/proc/cpuinfo"]) {
		key, value, _ := strings.Cut(line, ":")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		values[key] = append(values[key], value)
		if slices.Contains([]string{"processor", "Processor", "vendor_id", "Vendor", "model name", "cpu"}, key) {
			p.Descriptions = append(p.Descriptions, value)
		}
	}
	count := len(p.Descriptions)
	switch vendors := len(values["vendor_id"]); {
	case count == 0, p.Usable == 0, machine == "s390x", values["ncpus active"] != nil:
		return nil
	case strings.HasPrefix(machine, "armv"), strings.HasPrefix(machine, "aarch"), strings.HasPrefix(machine, "ppc"):
		count = len(values["processor"])
	case vendors > 0 && vendors == len(values["model name"]):
		count = vendors
	}

	isXen := s.exists("/proc/xen") || s.files["/sys/hypervisor/type"] == "xen"
	if flags := s.sections["cpu-flags"]; isXen && flags != "" && !strings.Contains(flags, "vme") { // paravirtual
		p.Sockets, p.CoresPerSocket, p.ThreadsPerCore, p.VCPUs = int64(count), int64(count), 1, int64(count)
		return p
	}
	first := func(key string) int64 { return max(1, number(cmp.Or(values[key]...))) }
	p.Sockets = int64(cmp.Or(len(slices.Compact(slices.Sorted(slices.Values(values["physical id"])))), count))
	p.CoresPerSocket = first("cpu cores")
	p.ThreadsPerCore = int64(math.RoundToEven(float64(first("siblings")) / float64(p.CoresPerSocket)))
	p.VCPUs = p.Sockets * p.CoresPerSocket * p.ThreadsPerCore
	// The list may have processors that could be plugged in, and are not.
	p.Usable = min(p.Usable, int64(len(values["processor"])))
	return p
}

// countCPUs takes a list such as 0-3,8.
func countCPUs(list string) (count int64) {
	for span := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		first, last, _ := strings.Cut(span, "-")
		count += number(cmp.Or(last, first)) - number(first) + 1
	}
	return count
}

// A sign of virtualization is a file whose text has a pattern, or without a pattern one that exists.
type sign struct {
	file       string
	pattern    *regexp.Regexp
	kind, role string // empty for a technology that is not told apart here
}

const (
	initEnvironment  = "/proc/1/environ"
	systemdContainer = "/run/systemd/container"
)

// signs is in Ansible's order: the first that holds decides.
var signs = []sign{
	{"/proc/1/cgroup", regexp.MustCompile(`/docker(/|-[0-9a-f]+\.scope)`), "docker", "guest"},
	{"/proc/1/cgroup", regexp.MustCompile(`/lxc/|/machine.slice/machine-lxc`), "lxc", "guest"},
	{"/proc/1/cgroup", regexp.MustCompile(`/system.slice/containerd.service`), "containerd", "guest"},
	{initEnvironment, regexp.MustCompile(`^container=lxc`), "lxc", "guest"},
	{initEnvironment, regexp.MustCompile(`^container=podman`), "podman", "guest"},
	{initEnvironment, regexp.MustCompile(`^container=.`), "container", "guest"},
	{"/proc/vz", nil, "", ""},
	{systemdContainer, regexp.MustCompile(`.`), "", "guest"}, // The file names it.
	{"/.dockerenv", nil, "docker", "guest"},
	{"/.dockerinit", nil, "docker", "guest"},
	{"/proc/xen/capabilities", regexp.MustCompile(`control_d`), "xen", "host"},
	{"/proc/xen", nil, "xen", "guest"},
	{dmiFolder + "product_name", regexp.MustCompile(`^(KVM|KVM Server|Bochs|AHV|CloudStack KVM Hypervisor)$`), "kvm", "guest"},
	{dmiFolder + "sys_vendor", regexp.MustCompile(`^oVirt$`), "oVirt", "guest"},
	{dmiFolder + "product_family", regexp.MustCompile(`^RHV$`), "RHV", "guest"},
	{dmiFolder + "product_name", regexp.MustCompile(`^RHEV Hypervisor$`), "RHEV", "guest"},
	{dmiFolder + "product_name", regexp.MustCompile(`^VMware`), "VMware", "guest"},
	{dmiFolder + "product_name", regexp.MustCompile(`^OpenStack (Compute|Nova)$`), "openstack", "guest"},
	{dmiFolder + "bios_vendor", regexp.MustCompile(`^Xen$`), "xen", "guest"},
	{dmiFolder + "bios_vendor", regexp.MustCompile(`^innotek GmbH$`), "virtualbox", "guest"},
	{dmiFolder + "bios_vendor", regexp.MustCompile(`^(Amazon EC2|DigitalOcean|Hetzner|Linode)$`), "kvm", "guest"},
	{dmiFolder + "sys_vendor", regexp.MustCompile(`^(QEMU|Amazon EC2|DigitalOcean|Google|Scaleway|Nutanix)$`), "kvm", "guest"},
	{dmiFolder + "sys_vendor", regexp.MustCompile(`^KubeVirt$`), "KubeVirt", "guest"},
	{dmiFolder + "sys_vendor", regexp.MustCompile(`^Microsoft Corporation$`), "VirtualPC", "guest"},
	{dmiFolder + "sys_vendor", regexp.MustCompile(`^Parallels Software International Inc\.$`), "parallels", "guest"},
	{dmiFolder + "sys_vendor", regexp.MustCompile(`^OpenStack Foundation$`), "openstack", "guest"},
	{"/proc/self/status", regexp.MustCompile(`VxID:`), "", ""},
	{"/proc/cpuinfo", regexp.MustCompile(`QEMU Virtual CPU|IBM pSeries .emulated by qemu`), "kvm", "guest"},
	{"/proc/cpuinfo", regexp.MustCompile(`User Mode Linux|UML|PowerVM Lx86|IBM/S390`), "", ""},
	{"/rhev", nil, "", ""},
	{"/proc/modules", regexp.MustCompile(`(?m)^kvm `), "kvm", "host"},
	{"/proc/modules", regexp.MustCompile(`(?m)^vboxdrv `), "virtualbox", "host"},
	{"/proc/modules", regexp.MustCompile(`(?m)^virtio `), "kvm", "guest"},
	{dmiFolder + "product_name", regexp.MustCompile(`BHYVE`), "", ""},
	{"/dev/kvm", nil, "kvm", "host"},
}

func (s survey) virtualization() (kind, role string) {
	for _, sign := range signs {
		text := s.files[sign.file]
		if sign.file == initEnvironment {
			text = s.sections["container"]
		}
		if sign.pattern == nil && !s.exists(sign.file) || sign.pattern != nil && !sign.pattern.MatchString(text) {
			continue
		}
		if sign.file == systemdContainer {
			return text, sign.role
		}
		return sign.kind, sign.role
	}
	return "NA", "NA"
}
