package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var sysctlResource = lifecycle.Resource[sysctl, kinds.Sysctl, kinds.SysctlState, noMemo](lifecycle.Definition{
	Name: "sysctl",
	Description: "A setting of the Linux kernel, both now and after a boot. A plan shows a difference in either.\n\n" +
		"The kernel gets the value first. If it refuses that, or reads it back differently, the old one stays and no file is written. " +
		"The setting is then kept in `/etc/sysctl.d/99-tfsystem-NAME.conf`. That file is private if the setting is, and a plan then shows " +
		"a [digest](../guides/hosts.md#private-content) of the value that it finds. " +
		"A line that would override it, in a later file of that folder, in `/etc/sysctl.conf` or in that of an enabled ufw, is made a comment; a later file elsewhere is an error. " +
		"A host that has the value already, now and from any file, is left alone, and only such a setting can be imported.\n\n" +
		"Destroy deletes the file, brings back the lines that were made comments, and gives the kernel the value that it had before. " +
		"Where the kernel refuses that, as for `kernel.modules_disabled`, it comes back with the next boot. A change of `name` replaces the resource.",
	ImportKey: "NAME",
	Attributes: attributes{
		"name": required("Such as `vm.swappiness`. If a part has a dot, separate the parts by slashes: `net/ipv4/conf/eth0.100/rp_filter`.",
			kinds.CheckSysctlName),
		"value": required("As the kernel prints it, in decimal and with all of its words. The white space between them does not count.",
			kinds.CheckSysctlValue),
	},
})

type sysctl struct {
	Name  types.String `tfsdk:"name"`
	Value types.String `tfsdk:"value"`
}

func (s *sysctl) Key() types.String {
	if !isKnown(s.Name) {
		return s.Name
	}
	return types.StringValue(kinds.Sysctl{Name: s.Name.ValueString()}.Key())
}

func (s *sysctl) Import(key string) error {
	s.Name = types.StringValue(key)
	return nil
}

func (s *sysctl) Plan(plan *lifecycle.Planning, prior *sysctl) {
	if prior != nil {
		plan.ReplaceIfChanged("name", s.Key(), prior.Key())
	}
}

func (s *sysctl) Contents() (string, []string) {
	return "/proc/sys/" + kinds.Sysctl{Name: s.Name.ValueString()}.Path(), []string{"value"}
}

func (s *sysctl) Want(lifecycle.On[noMemo]) (kinds.Sysctl, lifecycle.Need) {
	return kinds.Sysctl{Name: s.Key().ValueString(), Value: s.Value.ValueStringPointer()}, lifecycle.IfDifferent
}

func (*sysctl) Remember(lifecycle.On[noMemo], lifecycle.Done[kinds.Sysctl, kinds.SysctlState]) noMemo {
	return noMemo{}
}

func (s *sysctl) Show(on lifecycle.On[noMemo], found kinds.SysctlState) {
	if found.Live == nil || kinds.CheckSysctlValue(*found.Live) != nil {
		return
	}
	if on.Purpose == lifecycle.Import || *found.Live != kinds.SysctlValue(s.Value.ValueString()) {
		s.Value = types.StringValue(*found.Live)
	}
}
