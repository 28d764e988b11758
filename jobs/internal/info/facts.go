package info

import (
	"cmp"
	"context"
	_ "embed" // For the script.
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
)

// AnsibleFacts runs a kinds.Facts. It follows the rules of Ansible 2.20, odd ones too, as templates are written for their results.
var AnsibleFacts = jobs.ReadOnly(func(ctx context.Context, job jobs.Job, _ kinds.Facts) (kinds.FactsState, error) {
	output, err := job.Query(ctx, sectionsScript+factsScript)
	return parseFacts(string(output.Stdout)), cmp.Or(err, output.ErrOnly().Err("gather facts"))
})

//go:embed facts.sh
var factsScript string

// survey is what facts.sh printed.
type survey struct {
	sections
	// files has the text of each that is readable and not blank, or the lines that were asked for. It is trimmed.
	files map[string]string
}

func newSurvey(printed string) survey {
	s := survey{sections: parseSections(printed), files: map[string]string{}}
	lines := map[string][]string{}
	for line := range strings.Lines(s.sections["files"] + s.sections["excerpts"]) {
		file, text, _ := strings.Cut(line, ":")
		lines[file] = append(lines[file], text)
	}
	for file, all := range lines {
		if text := strings.TrimSpace(strings.Join(all, "")); text != "" {
			s.files[file] = text
		}
	}
	return s
}

func (s survey) lists(section, line string) bool {
	return slices.Contains(strings.Split(s.sections[section], "\n"), line)
}

func (s survey) exists(path string) bool { return s.lists("exists", path) }

func (s survey) has(program string) bool { return s.lists("programs", program) }

func parseFacts(printed string) (state kinds.FactsState) {
	s := newSurvey(printed)
	if uname := strings.Fields(s.sections["uname"]); len(uname) == 4 {
		state.System, state.Nodename, state.Kernel, state.Machine = uname[0], uname[1], uname[2], uname[3]
	}
	state.FQDN = firstQualified(strings.Fields(s.sections["names"]))
	state.Resolver = texts.Significant(s.files["/etc/resolv.conf"])
	state.User, state.HostKeys = s.user(), s.hostKeys()
	state.HasLocalFacts = strings.Contains(s.sections["exists"], "/etc/ansible/facts.d/")
	state.InterfaceNames = strings.Fields(s.sections["interface-names"])

	switch version := strings.TrimSpace(s.sections["sw_vers"]); {
	case state.System == "Linux":
		state.KernelVersion = s.files["/proc/sys/kernel/version"]
		state.Linux = s.linux(state.Machine)
		state.Distribution, state.ServiceManager = s.distribution(), s.serviceManager()
	case version != "":
		state.Distribution = &kinds.FactsDistribution{Name: "MacOSX", Family: "Darwin", Version: version, Major: major(version), Release: state.Kernel}
		state.ServiceManager = "launchd"
	}
	if state.Distribution != nil {
		state.PackageManager = s.packageManager(state.Distribution.Family)
	}
	return state
}

func (s survey) linux(machine string) *kinds.FactsLinux {
	memory := strings.Fields(s.files["/proc/meminfo"])
	linux := &kinds.FactsLinux{
		MachineID:  firstLine(cmp.Or(s.files["/var/lib/dbus/machine-id"], s.files["/etc/machine-id"])),
		LSB:        s.lsb(),
		MemoryMB:   number(after(memory, "MemTotal:")) >> 10,
		SwapMB:     number(after(memory, "SwapTotal:")) >> 10,
		Processors: s.processors(machine),
		DMI:        s.dmi(),
		SELinux:    s.selinux(),
		AppArmor:   s.exists("/sys/kernel/security/apparmor"),
		FIPS:       s.files["/proc/sys/crypto/fips_enabled"] == "1",
		Mounts:     s.mounts(),
		Network:    s.network(),
	}
	linux.VirtualizationType, linux.VirtualizationRole = s.virtualization()
	return linux
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// firstQualified takes an address and its names.
func firstQualified(words []string) string {
	if len(words) < 2 {
		return ""
	}
	names := words[1:]
	return names[max(0, slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, ".") }))]
}

func (s survey) user() *kinds.FactsUser {
	for _, fields := range records(s.sections["passwd"], 7) {
		for _, user := range appendUser(nil, fields[0], fields[2], fields[3], fields[5], fields[6]) {
			return &kinds.FactsUser{Name: user.Name, UID: user.UID, GID: user.GID, Gecos: fields[4], Home: user.Home, Shell: user.Shell}
		}
	}
	return nil
}

func (s survey) hostKeys() map[string]kinds.FactsHostKey {
	keys := map[string]kinds.FactsHostKey{}
	for _, algorithm := range []string{"dsa", "rsa", "ecdsa", "ed25519"} {
		if words := strings.Fields(s.files["/etc/ssh/ssh_host_"+algorithm+"_key.pub"]); len(words) >= 2 {
			keys[algorithm] = kinds.FactsHostKey{Type: words[0], Key: words[1]}
		}
	}
	return keys
}

// mounts has a path once, in the place of its first mount and with the device of its last.
func (s survey) mounts() (mounts []kinds.InfoMount) {
	places := map[string]int{}
	for _, mount := range parseMounts(s.sections["mounts"]) {
		mount.Options = nil
		if at, seen := places[mount.Path]; seen {
			mounts[at] = mount
		} else if mount.Type != "selinuxfs" && mount.Type != "none" {
			places[mount.Path] = len(mounts)
			mounts = append(mounts, mount)
		}
	}
	return mounts
}

var selinuxMode = regexp.MustCompile(`^(enforcing|permissive|disabled)`)

func (s survey) selinux() kinds.FactsSELinux {
	found := kinds.FactsSELinux{HasLibrary: strings.Contains(s.sections["exists"], "/libselinux.so.1")}
	config, isConfigured := s.files["/etc/selinux/config"]
	if !found.HasLibrary || !isConfigured || !strings.Contains(s.sections["mounts"], " selinuxfs rw") {
		return found
	}
	settings := parseAssignments(config)
	found.Mode = cmp.Or(map[string]string{"0": "permissive", "1": "enforcing"}[s.files["/sys/fs/selinux/enforce"]], "unknown")
	found.ConfigMode = cmp.Or(selinuxMode.FindString(strings.ToLower(strings.TrimSpace(settings["SELINUX"]))), "unknown")
	found.Policy = cmp.Or(strings.TrimSpace(settings["SELINUXTYPE"]), "targeted")
	found.PolicyVersion = number(s.files["/sys/fs/selinux/policyvers"])
	return found
}

// serviceManager is the name of process 1, unless that says nothing.
func (s survey) serviceManager() string {
	name := s.files["/proc/1/comm"]
	renamed := map[string]string{"procd": "openwrt_init", "runit-init": "runit", "svscan": "svc", "openrc-init": "openrc"}
	switch hasSystemd := s.has("systemctl"); {
	case name != "" && name != "init" && !strings.HasSuffix(name, "sh"):
		return cmp.Or(renamed[name], path.Base(name))
	case hasSystemd && s.exists("/run/systemd/system"):
		return "systemd"
	case name == "", s.files["/etc/openwrt_release"] != "":
		return ""
	case s.has("initctl") && s.exists("/etc/init"):
		return "upstart"
	case s.exists("/sbin/openrc"):
		return "openrc"
	case hasSystemd && path.Base(firstLine(s.sections["init"])) == "systemd":
		return "systemd"
	case s.exists("/etc/init.d"):
		return "sysvinit"
	case s.exists("/etc/dinit.d"):
		return "dinit"
	}
	return "service"
}

// packageManagers is in the order of Ansible's preference.
var packageManagers = []struct{ program, name string }{
	{"/sbin/apk", "apk"},
	{"/opt/homebrew/bin/brew", "homebrew"},
	{"/usr/local/bin/brew", "homebrew"},
	{"/opt/local/bin/port", "macports"},
	{"/usr/bin/pacman", "pacman"},
	{"/usr/bin/zypper", "zypper"},
}

func (s survey) packageManager(family string) string {
	switch {
	case family == "Debian":
		return "apt"
	case family == "RedHat" && s.exists("/run/ostree-booted"):
		return "atomic_container"
	case family == "RedHat":
		for _, program := range []string{"/usr/bin/dnf", "/usr/bin/microdnf"} {
			if s.lists("dnf5", program) {
				return "dnf5"
			} else if s.exists(program) {
				return "dnf"
			}
		}
		return ""
	}
	for _, manager := range packageManagers {
		if s.exists(manager.program) {
			return manager.name
		}
	}
	return ""
}
