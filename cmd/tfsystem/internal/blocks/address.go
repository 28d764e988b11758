package blocks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
)

// Address is the steps to a module, a resource or an instance. A key is a step in brackets.
type Address []string

// ParseAddress reads an address as Terraform writes it.
func ParseAddress(text string) (address Address, err error) {
	traversal, problems := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	if problems.HasErrors() {
		return nil, fmt.Errorf(`%q is not an address; one with a key needs quotes in the shell, as in 'system_file.motd["web1"]'`, text)
	}
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			address = append(address, step.Name)
		case hcl.TraverseAttr:
			address = append(address, step.Name)
		case hcl.TraverseIndex:
			address = append(address, "["+hcltext.Inline(step.Key)+"]")
		}
	}
	return address, nil
}

func isKey(step string) bool { return strings.HasPrefix(step, "[") }

// WithoutKeys is the address in the configuration.
func (a Address) WithoutKeys() Address { return slices.DeleteFunc(slices.Clone(a), isKey) }

// covers reports whether an instance lies within a. A key that a leaves out stands for all.
func (a Address) covers(instance Address) bool {
	for _, step := range instance {
		switch {
		case len(a) == 0:
		case step == a[0]:
			a = a[1:]
		case !isKey(step) || isKey(a[0]):
			return false
		}
	}
	return len(a) == 0
}

// selectInstances returns the instances of a state that the addresses name, each once.
func selectInstances(state *tfjson.State, addresses []string) (selected []*tfjson.StateResource, err error) {
	all, chosen := Instances(state), map[*tfjson.StateResource]bool{}
	if len(all) == 0 {
		return nil, errors.New("the state is empty; run this in the root module, or see tfsystem recover")
	}
	parsed := make([]Address, len(all))
	for i, instance := range all {
		if parsed[i], err = ParseAddress(instance.Address); err != nil {
			return nil, err
		}
	}
	for _, text := range addresses {
		address, err := ParseAddress(text)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(parsed, address.covers) {
			return nil, fmt.Errorf("the state has no %s; terraform state list shows what it has", text)
		}
		for i, instance := range all {
			if address.covers(parsed[i]) && !chosen[instance] {
				selected = append(selected, instance)
				chosen[instance] = true
			}
		}
	}
	return selected, nil
}

// Instances lists those of all modules, but for the deposed.
func Instances(state *tfjson.State) []*tfjson.StateResource {
	if state.Values == nil || state.Values.RootModule == nil {
		return nil
	}
	return instances(state.Values.RootModule)
}

func instances(module *tfjson.StateModule) []*tfjson.StateResource {
	all := slices.DeleteFunc(slices.Clone(module.Resources), func(r *tfjson.StateResource) bool { return r.DeposedKey != "" })
	for _, child := range module.ChildModules {
		all = append(all, instances(child)...)
	}
	return all
}
