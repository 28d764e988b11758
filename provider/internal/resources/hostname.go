package resources

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var hostnameResource = lifecycle.Resource[hostname, kinds.Hostname, kinds.HostnameState, noMemo](lifecycle.Definition{
	Name: "hostname",
	Description: "A Linux host's name for itself, both now and, through `/etc/hostname`, after a boot. A plan shows a difference in either.\n\n" +
		"sudo and other programs need the name to have an address. If neither `/etc/hosts` nor DNS gives it one, `/etc/hosts` gets the line " +
		"`127.0.1.1 NAME # tfsystem[hostname]`; its other lines stay. Only a name that is set both ways and has an address can be imported. " +
		"cloud-init or a DHCP client that is told to set the name will fight over it.\n\n" +
		"Destroy brings back the name that the resource found, if it changed that, and takes its line out.",
	ImportKey: "hostname",
	Attributes: attributes{
		"name": optional("A short or fully qualified name of up to 64 bytes.", kinds.CheckHostname,
			stringvalidator.ExactlyOneOf(check.Siblings("name_by_host")...)),
		"name_by_host": schema.MapAttribute{
			Optional: true, ElementType: types.StringType,
			Validators:          []validator.Map{mapvalidator.NoNullValues(), mapvalidator.ValueStringsAre(check.String(kinds.CheckHostname)...)},
			MarkdownDescription: "In place of `name`: one for each host, by what `hosts` or the group calls it. Every member needs one.",
		},
	},
})

type hostname struct {
	Name       types.String `tfsdk:"name"`
	NameByHost types.Map    `tfsdk:"name_by_host"`
}

func (*hostname) Key() types.String                   { return types.StringValue(kinds.Hostname{}.Key()) }
func (*hostname) Import(string) error                 { return nil }
func (*hostname) Plan(*lifecycle.Planning, *hostname) {}

func (h *hostname) Variants() (string, map[string]string) {
	if !isKnown(h.NameByHost) {
		return "", nil
	}
	return "name_by_host", textsByKey(h.NameByHost)
}

func (h *hostname) Want(on lifecycle.On[noMemo]) (kinds.Hostname, lifecycle.Need) {
	if on.Variant != nil {
		return kinds.Hostname{Name: *on.Variant}, lifecycle.IfDifferent
	}
	return kinds.Hostname{Name: h.Name.ValueString()}, lifecycle.IfDifferent
}

func (*hostname) Remember(lifecycle.On[noMemo], lifecycle.Done[kinds.Hostname, kinds.HostnameState]) noMemo {
	return noMemo{}
}

func (h *hostname) Show(_ lifecycle.On[noMemo], found kinds.HostnameState) {
	if h.NameByHost.IsNull() && kinds.CheckHostname(found.Live) == nil {
		h.Name = types.StringValue(found.Live)
	}
}
