package resources

import (
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
)

// packageSet is what resources of packages have in common, whatever their manager.
type packageSet struct {
	Name      types.String `tfsdk:"name"`
	Names     types.List   `tfsdk:"names"`
	Installed types.Map    `tfsdk:"installed"`
}

func (s *packageSet) written() []string {
	if s.Name.IsNull() {
		return texts(s.Names)
	}
	return []string{s.Name.ValueString()}
}

func (s *packageSet) namesUnknown() bool {
	return s.Name.IsUnknown() || s.Names.IsUnknown() || slices.ContainsFunc(s.Names.Elements(), attr.Value.IsUnknown)
}

// importNames reads NAME[,NAME...].
func (s *packageSet) importNames(list string) {
	if !strings.Contains(list, ",") {
		s.Name = types.StringValue(list)
		return
	}
	var names []attr.Value
	for name := range strings.SplitSeq(list, ",") {
		names = append(names, types.StringValue(strings.TrimSpace(name)))
	}
	s.Names = types.ListValueMust(types.StringType, names)
}

func (s *packageSet) setInstalled(versions map[string]string) {
	elements := map[string]attr.Value{}
	for name, version := range versions {
		elements[name] = types.StringValue(version)
	}
	s.Installed = types.MapValueMust(types.StringType, elements)
}

// reportInstalled leaves installed null for a fleet, whose hosts need not agree.
func reportInstalled[State any](s *packageSet, report lifecycle.Report[State], versions func(State) map[string]string) {
	if report.Fleet {
		s.Installed = types.MapNull(types.StringType)
		return
	}
	for _, found := range report.States {
		s.setInstalled(versions(found))
	}
}
