package lifecycle

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"terraform.local/tfsystem/provider/internal/check"
)

// variants are the texts of an Individual model, by host.
type variants map[string]string

func (v variants) of(host string) *string {
	if text, has := v[host]; has {
		return &text
	}
	return nil
}

func (i *instance) variants() variants {
	_, byHost := i.namedVariants()
	return byHost
}

func (i *instance) namedVariants() (attribute string, byHost variants) {
	if individual, ok := i.subject.model().(Individual); ok {
		return individual.Variants()
	}
	return "", nil
}

func (i *instance) checkVariants(members []string) diag.Diagnostics {
	attribute, byHost := i.namedVariants()
	if byHost == nil {
		return nil
	}
	if lacking := keep(members, func(name string) bool { return byHost.of(name) == nil }); len(lacking) > 0 {
		return diag.Diagnostics{check.Invalid(path.Root(attribute), fmt.Errorf("has no entry for %s", printable(hostList(lacking))))}
	}
	return nil
}
