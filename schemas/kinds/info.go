package kinds

import "terraform.local/tfsystem/schemas"

// Info asks what a host is.
type Info struct{ schemas.Unlocked }

// Kind implements Spec.
func (Info) Kind() string { return "info" }

// Key implements Spec.
func (Info) Key() string { return "info" }

// Validate implements Spec.
func (Info) Validate() error { return nil }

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

	Interfaces []InfoInterface `json:"interfaces,omitempty" secret:"reply"`
	Disks      []InfoDisk      `json:"disks,omitempty" secret:"reply"`
	Mounts     []InfoMount     `json:"mounts,omitempty" secret:"reply"`
	Users      []InfoUser      `json:"users,omitempty" secret:"reply"`
	Groups     []InfoGroup     `json:"groups,omitempty" secret:"reply"`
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
	IPv4 []string `json:"ipv4,omitempty"`
	IPv6 []string `json:"ipv6,omitempty"`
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
	Device  string   `json:"device"`
	Type    string   `json:"type"`
	Options []string `json:"options,omitempty"`
}

// InfoUser is a local account.
type InfoUser struct {
	Name  string `json:"name"`
	UID   int64  `json:"uid"`
	GID   int64  `json:"gid"`
	Home  string `json:"home,omitempty"`
	Shell string `json:"shell,omitempty"`
}

// InfoGroup is a local group.
type InfoGroup struct {
	Name    string   `json:"name"`
	GID     int64    `json:"gid"`
	Members []string `json:"members,omitempty"`
}
