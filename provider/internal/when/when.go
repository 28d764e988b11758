// Package when is the attribute that chooses hosts by their facts.
package when

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Attribute is the schema of when. It is a map, since Terraform would drop a misspelt name from an object, and every host would match.
var Attribute = schema.MapAttribute{
	Optional: true, ElementType: types.ListType{ElemType: types.StringType},
	MarkdownDescription: "Lists of allowed values for `os_family`, `os_id`, `os_version` and `arch`. " +
		"[Other hosts are left alone](../guides/second-day.md#choose-hosts-by-their-facts).",
	Validators: []validator.Map{
		mapvalidator.KeysAre(stringvalidator.OneOf(lists.Keys(facts)...)), mapvalidator.ValueListsAre(listvalidator.NoNullValues()),
	},
}

// facts tell whether a host has a value, which is in lower case.
var facts = map[string]func(host kinds.PlatformState, value string) bool{
	"os_family": func(host kinds.PlatformState, value string) bool { return host.OS.Family == value },
	"os_id":     func(host kinds.PlatformState, value string) bool { return host.OS.ID == value },
	"os_version": func(host kinds.PlatformState, value string) bool {
		return strings.HasPrefix(strings.ToLower(host.OS.Version)+".", value+".") // 9 stands for 9.4 too.
	},
	"arch": func(host kinds.PlatformState, value string) bool {
		return archSynonyms.Replace(host.Arch) == archSynonyms.Replace(value)
	},
}

var archSynonyms = strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64")

// IsSet reports whether a block has the attribute.
func IsSet(b dispatch.Block) bool { return !b.Values["when"].IsNull() }

func matches(when tftypes.Value, host kinds.PlatformState) bool {
	for name, allowed := range tfvalue.Of(when) {
		has := func(value tftypes.Value) bool { return facts[name](host, strings.ToLower(tfvalue.As[string](value))) }
		if !allowed.IsNull() && !slices.ContainsFunc(tfvalue.As[[]tftypes.Value](allowed), has) {
			return false
		}
	}
	return true
}

// Choose asks the hosts for their facts. It returns those that match and those that do not, and the failures of the rest.
func Choose(ctx context.Context, b dispatch.Block, hosts []string, route dispatch.Route) (chosen, others []string, problems report.Failures) {
	if !IsSet(b) {
		return hosts, nil, nil
	}
	request := b.Request(schemas.Observe, kinds.Platform{}, hosts, route.WithSudo(false)) // A host that is left alone need not allow sudo.
	all := b.DoBookkeeping(ctx, request)
	problems = all.Failures()
	for _, name := range problems.Passed(hosts) {
		switch found, err := dispatch.Decode[kinds.PlatformState](all[name].Before); {
		case err != nil:
			problems[name] = schemas.AsFailure(err)
		case matches(b.Values["when"], found):
			chosen = append(chosen, name)
		default:
			others = append(others, name)
		}
	}
	return chosen, others, problems
}
