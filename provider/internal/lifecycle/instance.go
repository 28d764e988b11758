package lifecycle

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/legacy"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/provider/internal/undo"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// instance is one resource during one call from Terraform: its plan or its state, the Model decoded from that, and its private state.
type instance struct {
	*kind
	fleet.Fleet
	session *Session
	model   adapter
	// restored says that the private state did not come from Terraform.
	restored bool
	// unset is On.Unset. A state has none.
	unset map[string]bool
	// plan is what else the apply does. It is nil outside one, and if that is not known.
	plan *planned.View
	// texts are what a template has given the hosts that it was rendered for.
	texts render.Texts
}

var _ undo.Model = (*instance)(nil)

func (m *managed) decode(v tfvalue.Values, private *privatestate.State) *instance {
	i := &instance{kind: m.kind, Fleet: fleet.Fleet{Block: m.session.Block(v), Private: private}, session: m.session, model: m.newModel()}
	i.ResourceID = func() string { return i.Private.ID }
	i.model.Load(v)
	return i
}

// with is the same resource with other values.
func (i *instance) with(v tfvalue.Values) *instance {
	other := (&managed{i.kind, i.session}).decode(maps.Clone(v), i.Private)
	other.plan, other.texts = i.plan, i.texts
	return other
}

func (i *instance) object() tftypes.Value { return i.Values.Object(i.wholeType) }

// load decodes a resource that exists. It returns nil if that fails.
func (m *managed) load(ctx context.Context, state tftypes.Value, store privatestate.Store, diagnostics *diag.Diagnostics) *instance {
	i := m.decode(tfvalue.Of(state), nil)
	if i.model.Upgrade() {
		i.model.Store()
	}
	var err error
	if i.Private, err = privatestate.Load(ctx, store, i.model.checkMemo); err == nil && i.Private == nil {
		err = i.restorePrivate()
	}
	if err != nil {
		diagnostics.Append(report.Error(err)...)
		return nil
	}
	return i
}

// save is the reverse of load.
func (i *instance) save(ctx context.Context, state *tfsdk.State, store privatestate.Store) diag.Diagnostics {
	state.Raw = i.object()
	return i.Private.Save(ctx, store)
}

// backupName names a resource for the backup of its private state, and version the state in which an apply has left it.
func (i *instance) backupName() (resource, version string) {
	version = i.Values.Text("revision")
	return i.Name + " " + revision.Origin(version), version
}

// restorePrivate stands in for the private state that Terraform withholds from the destroy of a tainted resource,
// or has lost when the provider died. Without a backup, it is guessed from the attributes.
func (i *instance) restorePrivate() error {
	i.restored = true
	if i.Private, _ = privatestate.Decode(i.Plans.PrivateBackup(i.backupName()), i.model.checkMemo); i.Private != nil {
		return nil
	}
	members, err := i.Members()
	if err != nil {
		return err
	}
	i.Private = privatestate.New()
	i.Private.Guessed = true
	if text := i.Values.Text("revision"); text != "" {
		i.Private.ID, i.Private.Unfinished = revision.Resource(text)
	}
	for _, name := range members {
		i.Add(name).MarkUnsure()
	}
	return nil
}

// key names the resource in messages. It is empty while it is unknown.
func (i *instance) key() string {
	if key, known := i.model.Key(); known {
		return key
	}
	return ""
}

// specGroup is one spec, and the hosts that want it.
type specGroup struct {
	on    rawOn
	spec  schemas.Spec
	need  Need
	hosts []string
	// restated is sent although Nothing is needed.
	restated schemas.Spec
}

// specGroups asks the model once for each set of hosts that look alike to it. stamps may be nil.
func (i *instance) specGroups(purpose Purpose, hosts []string, stamps func(host string) []string) (all []*specGroup) {
	type groupKey struct {
		variant, memo, stamps, drift string
		lacksText                    bool
	}
	byKey := map[groupKey]*specGroup{}
	_, variants := i.variants()
	hasTemplate := i.hasTemplate()
	for _, name := range hosts {
		host := i.Host(name)
		on := rawOn{
			Purpose: purpose, Fleet: i.IsFleet(), Salt: i.Private.ID, Unset: i.unset,
			Variant: variants.of(name), Memo: host.Memo, Drift: host.Observed.Drift,
		}
		if stamps != nil {
			on.Stamps = stamps(name)
		}
		key := groupKey{variants[name], string(on.Memo), strings.Join(on.Stamps, "\n"), schemas.JoinDrift(on.Drift, "\n"), hasTemplate && on.Variant == nil}
		if byKey[key] == nil {
			spec, need := i.model.toSpec(on)
			if key.lacksText {
				need = Nothing
			}
			byKey[key] = &specGroup{on: on, spec: spec, need: need}
			all = append(all, byKey[key])
		}
		byKey[key].hosts = append(byKey[key].hosts, name)
	}
	return all
}

func (i *instance) observeRequests(groups []*specGroup, route dispatch.Route) (requests []broker.Request) {
	for _, g := range groups {
		requests = append(requests, i.Request(schemas.Observe, g.spec, g.hosts, route))
	}
	return requests
}

func (i *instance) Spec() schemas.Spec {
	spec, _ := i.model.toSpec(rawOn{})
	return spec
}

// Declarations is what a plan can know of the resource's things. It is empty while their key is unknown.
func (i *instance) Declarations() []schemas.Declaration {
	if _, known := i.model.Key(); !known {
		return nil
	}
	spec, _ := i.model.toSpec(rawOn{Unset: i.unset})
	return catalog.Declarations(spec)
}

func (i *instance) AppliedSpec(host *hoststate.Host) schemas.Spec {
	spec, _ := i.model.toSpec(rawOn{Purpose: Leave, Memo: host.Memo})
	return spec
}

func (i *instance) LegacyDeclarations(host *hoststate.Host) []schemas.Declaration {
	if host.LegacyMemo == nil {
		return nil
	}
	return legacy.Declarations(i.Spec(), i.Values, host.LegacyMemo)
}

func (i *instance) UndoCommand(host *hoststate.Host) (schemas.Spec, bool) {
	return i.model.undo(host.Memo)
}

// stamper returns the function that gives a host its On.Stamps.
func (i *instance) stamper(members []string) func(host string) []string {
	return revision.Stamper(i.model.Triggers(), members, i.Settings)
}

// variants are the texts of Model.Variants, by host.
type variants map[string]string

func (v variants) of(host string) *string {
	if text, has := v[host]; has {
		return &text
	}
	return nil
}

// lacks reports whether a host has no text in an attribute, and needs one.
func (v variants) lacks(attribute, host string) bool {
	return attribute != "" && v != nil && v.of(host) == nil
}

func (i *instance) variants() (attribute string, byHost variants) {
	if i.hasTemplate() {
		return "", i.texts.ByHost
	}
	return i.model.Variants()
}

// fullKey tells apart the things that share a key.
func (i *instance) fullKey() string {
	return strings.Join(append([]string{i.key()}, i.model.Identity()...), "\x00")
}

// signature is the same for a resource and its successor. Release 0.1.0 gave its notes this name.
func (i *instance) signature() string {
	text := i.Name + "\x00" + i.fullKey()
	if i.RunsOnce {
		// Two resources may run one command for different reasons.
		for _, value := range slices.Concat(i.model.Triggers()...) {
			text += "\x00" + revision.Origin(value)
		}
	}
	return i.Name + "-" + schemas.Digest([]byte(text))[:32]
}

// recordName is how the hosts' records name the resource.
func (i *instance) recordName() schemas.ResourceName {
	return schemas.ResourceName{ID: i.Private.ID, Project: i.Project(), Kind: i.Name, Key: i.key()}
}

func (i *instance) forUndo() undo.Resource {
	self := schemas.Resource{ResourceName: i.recordName(), Signature: i.signature(), Selectors: i.SelectorsTag(), Lineage: i.Private.Lineage()}
	return undo.Resource{Fleet: &i.Fleet, Model: i, Self: self, RunsOnce: i.RunsOnce, Plan: i.plan, Shared: &i.session.undos}
}

// asApplied is a state without the "absent" that a refresh shows for what has gone missing.
func (i *instance) asApplied() *instance {
	if _, has := i.Values["ensure"]; !has {
		return i
	}
	present := maps.Clone(i.Values)
	present.SetText("ensure", string(schemas.Present))
	return i.with(present)
}
