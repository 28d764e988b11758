package resources

import (
	"encoding/json"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
)

var upgradeDocs = catalog.Docs{
	"triggers": "A list, a map or any other value. If it is set, a host is upgraded once, and again only when this changes.",
	"pending":  "What the apply installs, by host and package, as `OLD -> NEW`. A new dependency has only its version.",
}

const upgradeArrow = " -> "

type upgrade struct {
	declare.Base[kinds.PkgUpgrade, kinds.PkgUpgradeState, upgradeMemo]
	TriggerValues tftypes.Value                `json:"triggers" attr:"optional"`
	Pending       map[string]map[string]string `json:"pending" attr:"computed"`
}

type upgradeMemo struct {
	// Stamp is that of the triggers for which the host was last upgraded.
	Stamp string `json:"stamp,omitempty"`
}

var _ lifecycle.Previewer = (*upgrade)(nil)

func (u *upgrade) Triggers() [][]string { return [][]string{revision.Flatten(u.TriggerValues)} }

func (u *upgrade) Question() schemas.Spec {
	if !u.IsKnown("security_only", "exclude") {
		return nil
	}
	question := u.Spec
	question.Preview = true
	return question
}

func (u *upgrade) IsDue(encoded json.RawMessage, stamps []string) bool {
	memo, _ := dispatch.Decode[upgradeMemo](encoded) // It was checked when the state was read.
	return !u.IsKnown("triggers") || memo.isDue(stamps)
}

func (m upgradeMemo) isDue(stamps []string) bool {
	stamp := strings.Join(stamps, "")
	return stamp == "" || stamp != m.Stamp
}

// Matters lists a host that needs nothing only if it has a trigger to catch up with.
func (u *upgrade) Matters(state json.RawMessage) bool {
	found, err := dispatch.Decode[kinds.PkgUpgradeState](state)
	return err != nil || len(found.Pending) > 0 || !u.IsNull("triggers")
}

func (u *upgrade) SetAnswers(states map[string]json.RawMessage) error {
	if states == nil {
		u.SetUnknown("pending")
		return nil
	}
	u.Pending = map[string]map[string]string{}
	for host, encoded := range states {
		found, err := dispatch.Decode[kinds.PkgUpgradeState](encoded)
		if err != nil {
			return err
		}
		u.Pending[host] = map[string]string{}
		for name, step := range found.Pending {
			u.Pending[host][name] = strings.TrimPrefix(step.From+upgradeArrow+step.To, upgradeArrow)
		}
	}
	return nil
}

func (u *upgrade) Variants() (attribute string, byHost map[string]string) {
	byHost = map[string]string{}
	for host, steps := range u.Pending {
		encoded, _ := json.Marshal(steps) // Text always encodes.
		byHost[host] = string(encoded)
	}
	return "", byHost
}

func (u *upgrade) ToSpec(on lifecycle.On[upgradeMemo]) (kinds.PkgUpgrade, lifecycle.Need) {
	if on.Purpose != lifecycle.Apply || on.Variant == nil || !on.Memo.isDue(on.Stamps) {
		return u.Spec, lifecycle.Nothing
	}
	spec := kinds.PkgUpgrade{Packages: map[string]kinds.PkgStep{}}
	steps, _ := dispatch.Decode[map[string]string]([]byte(*on.Variant)) // Variants has encoded it.
	for name, step := range steps {
		from, to, upgrades := strings.Cut(step, upgradeArrow)
		if !upgrades {
			from, to = "", from
		}
		spec.Packages[name] = kinds.PkgStep{From: from, To: to}
	}
	return spec, lifecycle.Now
}

func (*upgrade) Remember(on lifecycle.On[upgradeMemo], done lifecycle.Done[kinds.PkgUpgrade, kinds.PkgUpgradeState]) upgradeMemo {
	if done.Failed {
		return on.Memo
	}
	return upgradeMemo{strings.Join(on.Stamps, "")}
}
