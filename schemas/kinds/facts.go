package kinds

import "terraform.local/tfsystem/schemas"

// Facts asks a host for what Ansible's setup module would say of it. Where that differs from Info, the answer is Ansible's.
type Facts struct{ schemas.NoLocks }

func (Facts) Kind() string { return "facts" }

func (Facts) Key() string { return "facts" }

// FactsState has no figure that changes by itself. What could not be found just as Ansible finds it is the zero value.
type FactsState struct {
	System         string             `json:"system"`
	Nodename       string             `json:"nodename,omitempty"`
	FQDN           string             `json:"fqdn,omitempty"`
	Kernel         string             `json:"kernel,omitempty"`
	KernelVersion  string             `json:"kernel_version,omitempty"`
	Machine        string             `json:"machine,omitempty"`
	Distribution   *FactsDistribution `json:"distribution,omitempty"`
	PackageManager string             `json:"package_manager,omitempty"`
	ServiceManager string             `json:"service_manager,omitempty"`
	// Resolver has the lines of resolv.conf.
	Resolver []string   `json:"resolver,omitempty" secret:"reply"`
	User     *FactsUser `json:"user,omitempty" secret:"reply"`
	// HostKeys has the type and the public key of each SSH host key, by the algorithm in its file's name.
	HostKeys map[string]FactsHostKey `json:"host_keys,omitempty" secret:"reply"`
	// HasLocalFacts says that /etc/ansible/facts.d has some. They are never read or run.
	HasLocalFacts bool `json:"has_local_facts,omitempty"`

	// Linux is nil on any other system, of whose network only InterfaceNames is known.
	Linux          *FactsLinux `json:"linux,omitempty" secret:"reply"`
	InterfaceNames []string    `json:"interface_names,omitempty" secret:"reply"`
}

// FactsDistribution has Ansible's spellings, such as RedHat. Minor is empty where Ansible has none.
type FactsDistribution struct {
	Name    string `json:"name"`
	Family  string `json:"family"`
	Version string `json:"version"`
	Major   string `json:"major"`
	Minor   string `json:"minor,omitempty"`
	Release string `json:"release"`
}

// FactsUser is the account that the job acts as.
type FactsUser struct {
	Name  string `json:"name"`
	UID   int64  `json:"uid"`
	GID   int64  `json:"gid"`
	Gecos string `json:"gecos,omitempty"`
	Home  string `json:"home,omitempty"`
	Shell string `json:"shell,omitempty"`
}

// FactsHostKey is a public key in base64.
type FactsHostKey struct {
	Type string `json:"type"`
	Key  string `json:"key"`
}

// FactsLinux is what only Linux is asked for.
type FactsLinux struct {
	MachineID          string           `json:"machine_id,omitempty"`
	LSB                []FactsLSBField  `json:"lsb,omitempty"`
	MemoryMB           int64            `json:"memory_mb,omitempty"`
	SwapMB             int64            `json:"swap_mb,omitempty"`
	Processors         *FactsProcessors `json:"processors,omitempty"`
	VirtualizationType string           `json:"virtualization_type,omitempty"`
	VirtualizationRole string           `json:"virtualization_role,omitempty"`
	// DMI has the readable files of /sys/devices/virtual/dmi/id, by name.
	DMI      map[string]string `json:"dmi,omitempty"`
	SELinux  FactsSELinux      `json:"selinux"`
	AppArmor bool              `json:"apparmor,omitempty"`
	FIPS     bool              `json:"fips,omitempty"`
	// Mounts has those of devices and of the network, without their options.
	Mounts  []InfoMount   `json:"mounts,omitempty"`
	Network *FactsNetwork `json:"network,omitempty"`
}

// FactsLSBField is one of id, description, release and codename.
type FactsLSBField struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// FactsProcessors counts as Ansible does, which takes every socket to be like the first.
type FactsProcessors struct {
	// Descriptions has each processor's number, vendor and model, in one flat list.
	Descriptions   []string `json:"descriptions,omitempty"`
	Sockets        int64    `json:"sockets"`
	CoresPerSocket int64    `json:"cores_per_socket"`
	ThreadsPerCore int64    `json:"threads_per_core"`
	VCPUs          int64    `json:"vcpus"`
	// Usable is how many the login may run on.
	Usable int64 `json:"usable"`
}

// FactsSELinux has more than HasLibrary only if it is enabled.
type FactsSELinux struct {
	HasLibrary    bool   `json:"has_library,omitempty"`
	Mode          string `json:"mode,omitempty"`
	ConfigMode    string `json:"config_mode,omitempty"`
	Policy        string `json:"policy,omitempty"`
	PolicyVersion int64  `json:"policy_version,omitempty"`
}

// FactsNetwork has its interfaces in the order in which the kernel lists them, as Ansible has.
type FactsNetwork struct {
	Interfaces []FactsInterface `json:"interfaces,omitempty"`
	// The routes to the internet.
	Route4 FactsRoute `json:"route4"`
	Route6 FactsRoute `json:"route6"`
	// HasEthtool says that Ansible would know more of each interface.
	HasEthtool bool `json:"has_ethtool,omitempty"`
}

// FactsRoute is empty if there is no route.
type FactsRoute struct {
	Gateway   string `json:"gateway,omitempty"`
	Interface string `json:"interface,omitempty"`
	Source    string `json:"source,omitempty"`
}

// FactsInterface is a network interface. Its primary addresses come first.
type FactsInterface struct {
	Name        string         `json:"name"`
	Type        string         `json:"type"`
	MAC         string         `json:"mac,omitempty"`
	MTU         int64          `json:"mtu"`
	Active      bool           `json:"active,omitempty"`
	Promiscuous bool           `json:"promiscuous,omitempty"`
	InBond      bool           `json:"in_bond,omitempty"`
	Module      string         `json:"module,omitempty"`
	Device      string         `json:"device,omitempty"`
	Speed       *int64         `json:"speed,omitempty"`
	IPv4        []FactsAddress `json:"ipv4,omitempty"`
	IPv6        []FactsAddress `json:"ipv6,omitempty"`
}

// FactsAddress has Broadcast and Label for IPv4, and Scope for IPv6.
type FactsAddress struct {
	Address   string `json:"address"`
	Prefix    int64  `json:"prefix"`
	Broadcast string `json:"broadcast,omitempty"`
	Label     string `json:"label,omitempty"`
	Scope     string `json:"scope,omitempty"`
	Secondary bool   `json:"secondary,omitempty"`
	// Temporary marks an IPv6 address that the host replaces by itself.
	Temporary bool `json:"temporary,omitempty"`
}
