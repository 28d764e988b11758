package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/schemas/kinds"
)

type infoAnswer struct {
	OS          infoOS          `tfsdk:"os"`
	Kernel      types.String    `tfsdk:"kernel"`
	Arch        types.String    `tfsdk:"arch"`
	Hostname    types.String    `tfsdk:"hostname"`
	FQDN        types.String    `tfsdk:"fqdn"`
	PrimaryIPv4 types.String    `tfsdk:"primary_ipv4"`
	PrimaryIPv6 types.String    `tfsdk:"primary_ipv6"`
	CPUs        types.Int64     `tfsdk:"cpus"`
	MemoryBytes types.Int64     `tfsdk:"memory_bytes"`
	Interfaces  []infoInterface `tfsdk:"interfaces"`
	Disks       []infoDisk      `tfsdk:"disks"`
	Mounts      []infoMount     `tfsdk:"mounts"`
	Users       []infoUser      `tfsdk:"users"`
	Groups      []infoGroup     `tfsdk:"groups"`
}

type infoOS struct {
	ID       types.String `tfsdk:"id"`
	Family   types.String `tfsdk:"family"`
	Version  types.String `tfsdk:"version"`
	Codename types.String `tfsdk:"codename"`
}

type infoInterface struct {
	Name string       `tfsdk:"name"`
	MAC  types.String `tfsdk:"mac"`
	MTU  types.Int64  `tfsdk:"mtu"`
	Up   bool         `tfsdk:"up"`
	IPv4 []string     `tfsdk:"ipv4"`
	IPv6 []string     `tfsdk:"ipv6"`
}

type infoDisk struct {
	Name      string       `tfsdk:"name"`
	SizeBytes types.Int64  `tfsdk:"size_bytes"`
	Model     types.String `tfsdk:"model"`
}

type infoMount struct {
	Path    string   `tfsdk:"path"`
	Device  string   `tfsdk:"device"`
	Type    string   `tfsdk:"type"`
	Options []string `tfsdk:"options"`
}

type infoUser struct {
	Name  string `tfsdk:"name"`
	UID   int64  `tfsdk:"uid"`
	GID   int64  `tfsdk:"gid"`
	Home  string `tfsdk:"home"`
	Shell string `tfsdk:"shell"`
}

type infoGroup struct {
	Name    string   `tfsdk:"name"`
	GID     int64    `tfsdk:"gid"`
	Members []string `tfsdk:"members"`
}

func (*infoQuestion) Answer(found kinds.InfoState, _ func(string)) (infoAnswer, error) {
	return infoAnswer{
		OS:     infoOS{textOrNull(found.OS.ID), textOrNull(found.OS.Family), textOrNull(found.OS.Version), textOrNull(found.OS.Codename)},
		Kernel: textOrNull(found.Kernel), Arch: textOrNull(found.Arch),
		Hostname: textOrNull(found.Hostname), FQDN: textOrNull(found.FQDN),
		PrimaryIPv4: textOrNull(found.PrimaryIPv4), PrimaryIPv6: textOrNull(found.PrimaryIPv6),
		CPUs: amountOrNull(found.CPUs), MemoryBytes: amountOrNull(found.MemoryBytes),
		Interfaces: convertEach(found.Interfaces, func(i kinds.InfoInterface) infoInterface {
			return infoInterface{i.Name, textOrNull(i.MAC), amountOrNull(i.MTU), i.Up, neverNull(i.IPv4), neverNull(i.IPv6)}
		}),
		Disks: convertEach(found.Disks, func(d kinds.InfoDisk) infoDisk {
			return infoDisk{d.Name, amountOrNull(d.SizeBytes), textOrNull(d.Model)}
		}),
		Mounts: convertEach(found.Mounts, func(m kinds.InfoMount) infoMount {
			return infoMount{m.Path, m.Device, m.Type, neverNull(m.Options)}
		}),
		Users: convertEach(found.Users, func(u kinds.InfoUser) infoUser { return infoUser(u) }),
		Groups: convertEach(found.Groups, func(g kinds.InfoGroup) infoGroup {
			return infoGroup{g.Name, g.GID, neverNull(g.Members)}
		}),
	}, nil
}

func amountOrNull(amount int64) types.Int64 {
	if amount == 0 {
		return types.Int64Null()
	}
	return types.Int64Value(amount)
}

// neverNull makes a list that a for expression can always walk.
func neverNull(list []string) []string { return append([]string{}, list...) }

func convertEach[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}
