package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var infoDataSource = lifecycle.DataSource[infoQuestion, kinds.Info, kinds.InfoState, infoAnswer](lifecycle.DataDefinition{
	Name: "info",
	Description: "Facts about a host, gathered in one round trip and without root. The host sends nothing and asks no name server " +
		"or directory. What it lacks the tool for is null or empty: on Linux, interfaces and addresses need `ip`. " +
		"Figures that change by the second, such as free space, are left out, so that plans stay empty.\n\n" +
		"It is read during the plan, before any resource changes the host. To see a user or a mount that the same apply makes, " +
		"name that resource in `depends_on`.\n\n" +
		"Tested on Debian and BusyBox hosts. Red Hat, Alpine and macOS were not run: their tests use samples of the output.",
	Inputs: attributes{},
	Outputs: attributes{
		"os": schema.SingleNestedAttribute{Computed: true, MarkdownDescription: "The operating system.", Attributes: attributes{
			"id":      computedText("`ID` of os-release, such as `debian`, `ubuntu`, `rocky` or `alpine`; or `macos`."),
			"family":  computedText("`debian`, `redhat`, `alpine`, `suse`, `arch` or `darwin`. For any other system, the same as `id`."),
			"version": computedText("Such as `12`, `24.04` or `9.4`. Null on a rolling release."),
			"codename": computedText("Such as `bookworm`, `Blue Onyx` or `sonoma`. " +
				"Null if the release has none, as on Alpine."),
		}},
		"kernel":   computedText("The kernel's release, as `uname -r` gives it."),
		"arch":     computedText("As `uname -m` gives it, such as `x86_64`, `aarch64` or, on macOS, `arm64`."),
		"hostname": computedText("As `uname -n` gives it."),
		"fqdn": computedText("The host's full name in `/etc/hosts`. " +
			"It is `hostname` if that has a dot already, or if the file has no longer name. DNS is not asked."),
		"primary_ipv4": computedText("The source address of the best default route in the main table. Null if there is no such route."),
		"primary_ipv6": computedText("The same for IPv6. It is never link-local, and a lasting address wins over a temporary one."),
		"cpus":         computedNumber("The logical processors that are online."),
		"memory_bytes": computedNumber("The memory that the kernel can use. A container's limit is not counted."),
		"interfaces": infoList("The network interfaces.", attributes{
			"name": computedText("Such as `eth0`."),
			"mac":  computedText("The hardware address, or null."),
			"mtu":  computedNumber("The MTU in bytes."),
			"up":   computedFlag("Whether it is switched on."),
			"ipv4": computedTexts("Its addresses, such as `192.0.2.10/24`."),
			"ipv6": computedTexts("Its addresses, such as `2001:db8::10/64`."),
		}),
		"disks": infoList("Whole disks, without partitions and without loop, RAID or mapped devices.", attributes{
			"name":       computedText("The name in `/dev`, such as `sda`."),
			"size_bytes": computedNumber("The capacity."),
			"model":      computedText("The model, or null."),
		}),
		"mounts": infoList("The mounted file systems, in the order of mounting.", attributes{
			"path":    computedText("The mount point."),
			"device":  computedText("What is mounted."),
			"type":    computedText("Such as `ext4`."),
			"options": computedTexts("Such as `rw` and `noatime`."),
		}),
		"users": infoList("The local users. For one in LDAP or the like, use the data source `system_user`.", attributes{
			"name":  computedText("The login name."),
			"uid":   computedNumber("The user's id."),
			"gid":   computedNumber("The id of the primary group."),
			"home":  computedText("The home directory."),
			"shell": computedText("The login shell."),
		}),
		"groups": infoList("The local groups.", attributes{
			"name":    computedText("The group's name."),
			"gid":     computedNumber("The group's id."),
			"members": computedTexts("The users that it lists, which need not include those whose primary group it is."),
		}),
	},
})

func infoList(description string, element attributes) schema.Attribute {
	return schema.ListNestedAttribute{Computed: true, MarkdownDescription: description, NestedObject: schema.NestedAttributeObject{Attributes: element}}
}

type infoQuestion struct{}

func (*infoQuestion) Ask() kinds.Info { return kinds.Info{} }
