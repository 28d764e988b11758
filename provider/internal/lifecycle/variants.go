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

// lackingVariants lists the hosts that have no text of their own, and need one.
func (i *instance) lackingVariants(hosts []string) []string {
	byHost := i.variants()
	return keep(hosts, func(name string) bool { return byHost != nil && byHost.of(name) == nil })
}

// checkVariants excuses a host that did not answer, since the texts may be made of a data source's answers.
func (i *instance) checkVariants(members []string) diag.Diagnostics {
	lacking := keep(i.lackingVariants(members), func(name string) bool {
		host := i.ledger.Hosts[name]
		return !i.skipsSilent() || (host == nil || !host.Sight.Silent()) && !i.session.wasSilent(name)
	})
	if len(lacking) == 0 {
		return nil
	}
	attribute, _ := i.namedVariants()
	return diag.Diagnostics{check.Invalid(path.Root(attribute), fmt.Errorf("has no entry for %s", printable(hostList(lacking))))}
}
