package kinds

import (
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// Info asks what a host is.
type Info struct{ schemas.NoLocks }

func (Info) Kind() string { return "info" }

func (Info) Key() string { return "info" }

var _ = catalog.RegisterData[Info, InfoState](catalog.DataSource{
	Doc: "Facts about a host, gathered in one round trip and without root. The host sends nothing and asks no name server or directory. " +
		"What it lacks the tool for is null or empty: on Linux, interfaces and addresses need `ip`. Figures that change by the second, such as free space, " +
		"are left out, so that plans stay empty.\n\n" +
		"It is read during the plan, before any resource changes the host. To see a user or a mount that the same apply makes, name that resource in `depends_on`.\n\n" +
		"Tested on Debian and BusyBox hosts. Red Hat, Alpine and macOS were not run: their tests use samples of the output.",
	Outputs: catalog.Docs{
		"os":               "The operating system.",
		"os.id":            "`ID` of os-release, such as `debian`, `ubuntu`, `rocky` or `alpine`; or `macos`.",
		"os.family":        "`debian`, `redhat`, `alpine`, `suse`, `arch` or `darwin`. For any other system, the same as `id`.",
		"os.version":       "Such as `12`, `24.04` or `9.4`. Null on a rolling release.",
		"os.codename":      "Such as `bookworm`, `Blue Onyx` or `sonoma`. Null if the release has none, as on Alpine.",
		"kernel":           "The kernel's release, as `uname -r` gives it.",
		"arch":             "As `uname -m` gives it, such as `x86_64`, `aarch64` or, on macOS, `arm64`.",
		"hostname":         "As `uname -n` gives it.",
		"fqdn":             "The host's full name in `/etc/hosts`. It is `hostname` if that has a dot already, or if the file has no longer name. DNS is not asked.",
		"primary_ipv4":     "The source address of the best default route in the main table. Null if there is no such route.",
		"primary_ipv6":     "The same for IPv6. It is never link-local, and a lasting address wins over a temporary one.",
		"cpus":             "The logical processors that are online.",
		"memory_bytes":     "The memory that the kernel can use. A container's limit is not counted.",
		"interfaces":       "The network interfaces.",
		"interfaces.name":  "Such as `eth0`.",
		"interfaces.mac":   "The hardware address, or null.",
		"interfaces.mtu":   "The MTU in bytes.",
		"interfaces.up":    "Whether it is switched on.",
		"interfaces.ipv4":  "Its addresses, such as `192.0.2.10/24`.",
		"interfaces.ipv6":  "Its addresses, such as `2001:db8::10/64`.",
		"disks":            "Whole disks, without partitions and without loop, RAID or mapped devices.",
		"disks.name":       "The name in `/dev`, such as `sda`.",
		"disks.size_bytes": "The capacity.",
		"disks.model":      "The model, or null.",
		"mounts":           "The mounted file systems, in the order of mounting.",
		"mounts.path":      "The mount point.",
		"mounts.device":    "What is mounted.",
		"mounts.type":      "Such as `ext4`.",
		"mounts.options":   "Such as `rw` and `noatime`.",
		"users":            "The local users. For one in LDAP or the like, use the data source `system_user`.",
		"users.name":       "The login name.",
		"users.uid":        "The user's id.",
		"users.gid":        "The id of the primary group.",
		"users.home":       "The home directory.",
		"users.shell":      "The login shell.",
		"groups":           "The local groups.",
		"groups.name":      "The group's name.",
		"groups.gid":       "The group's id.",
		"groups.members":   "The users that it lists, which need not include those whose primary group it is.",
	},
})

// InfoState is what a host says of itself. What it could not say is the zero value.
type InfoState struct {
	OS          InfoOS `json:"os"`
	Kernel      string `json:"kernel,omitempty"`
	Arch        string `json:"arch,omitempty"`
	Hostname    string `json:"hostname,omitempty"`
	FQDN        string `json:"fqdn,omitempty"`
	PrimaryIPv4 string `json:"primary_ipv4,omitempty"`
	PrimaryIPv6 string `json:"primary_ipv6,omitempty"`
	CPUs        int64  `json:"cpus,omitempty"`
	MemoryBytes int64  `json:"memory_bytes,omitempty"`

	Interfaces []InfoInterface `json:"interfaces,omitempty" secret:"reply" attr:"never_null"`
	Disks      []InfoDisk      `json:"disks,omitempty" secret:"reply" attr:"never_null"`
	Mounts     []InfoMount     `json:"mounts,omitempty" secret:"reply" attr:"never_null"`
	Users      []InfoUser      `json:"users,omitempty" secret:"reply" attr:"never_null"`
	Groups     []InfoGroup     `json:"groups,omitempty" secret:"reply" attr:"never_null"`
}

// InfoOS is an operating system.
type InfoOS struct {
	ID       string `json:"id,omitempty"`
	Family   string `json:"family,omitempty"`
	Version  string `json:"version,omitempty"`
	Codename string `json:"codename,omitempty"`
}

// InfoInterface is a network interface. Its addresses are in CIDR form.
type InfoInterface struct {
	Name string   `json:"name"`
	MAC  string   `json:"mac,omitempty"`
	MTU  int64    `json:"mtu,omitempty"`
	Up   bool     `json:"up,omitempty"`
	IPv4 []string `json:"ipv4,omitempty" attr:"never_null"`
	IPv6 []string `json:"ipv6,omitempty" attr:"never_null"`
}

// InfoDisk is a whole disk.
type InfoDisk struct {
	Name      string `json:"name"`
	SizeBytes int64  `json:"size_bytes"`
	Model     string `json:"model,omitempty"`
}

// InfoMount is a mounted file system.
type InfoMount struct {
	Path    string   `json:"path"`
	Device  string   `json:"device" attr:"never_null"`
	Type    string   `json:"type" attr:"never_null"`
	Options []string `json:"options,omitempty" attr:"never_null"`
}

// InfoUser is a local account.
type InfoUser struct {
	Name  string `json:"name"`
	UID   int64  `json:"uid" attr:"never_null"`
	GID   int64  `json:"gid" attr:"never_null"`
	Home  string `json:"home,omitempty" attr:"never_null"`
	Shell string `json:"shell,omitempty" attr:"never_null"`
}

// InfoGroup is a local group.
type InfoGroup struct {
	Name    string   `json:"name"`
	GID     int64    `json:"gid" attr:"never_null"`
	Members []string `json:"members,omitempty" attr:"never_null"`
}

// Platform asks only for the facts that choose hosts. Any system can tell them.
type Platform struct{ schemas.NoLocks }

func (Platform) Kind() string { return "platform" }

func (Platform) Key() string { return "platform" }

// PlatformState is a part of an InfoState.
type PlatformState struct {
	OS   InfoOS `json:"os"`
	Arch string `json:"arch,omitempty"`
}

// Ping asks nothing of a host but that it answers. The outcome says which machine did.
type Ping struct{ schemas.NoLocks }

func (Ping) Kind() string { return "ping" }

func (Ping) Key() string { return "" }
