package resources

import (
	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

// Each of these has an attribute with a default, in place of which an import takes what the host has.

type firewallRule struct {
	declare.Base[kinds.FirewallRule, kinds.FirewallRuleState, declare.NoMemo]
}

func (f *firewallRule) Import(key string) error {
	rule := kinds.ParseFirewallKey(key)
	f.Spec.Port, f.Spec.Protocol, f.Spec.From, f.Spec.Zone = rule.Port, rule.Protocol, rule.From, rule.Zone
	return nil
}

func (f *firewallRule) ToSpec(on lifecycle.On[declare.NoMemo]) (kinds.FirewallRule, lifecycle.Need) {
	spec, need := f.Base.ToSpec(on)
	if on.Purpose == lifecycle.Import {
		spec.Action = ""
	}
	return spec, need
}

type mount struct {
	declare.Base[kinds.Mount, kinds.MountState, declare.NoMemo]
}

func (m *mount) ToSpec(on lifecycle.On[declare.NoMemo]) (kinds.Mount, lifecycle.Need) {
	spec, need := m.Base.ToSpec(on)
	if on.Purpose == lifecycle.Import {
		spec.Mounted = nil
	}
	return spec, need
}

type kernelModule struct {
	declare.Base[kinds.KernelModule, kinds.KernelModuleState, declare.NoMemo]
}

func (k *kernelModule) ToSpec(on lifecycle.On[declare.NoMemo]) (kinds.KernelModule, lifecycle.Need) {
	spec, need := k.Base.ToSpec(on)
	if on.Purpose == lifecycle.Import {
		spec.State = ""
	}
	return spec, need
}
