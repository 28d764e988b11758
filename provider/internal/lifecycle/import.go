package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// importID is HOST:KEY, where HOST is [user@]name[:port] and KEY may hold anything.
var importID = regexp.MustCompile(`(?s)^((?:[^@:/]+@)?(?:\[[^\]]+\]|[^:/]+)(?::\d+)?):(.+)$`)

// ImportState only reads the id or the identity. Terraform follows it with a Read.
func (m *managed) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	if word, hosts, has := strings.Cut(req.ID, " "); has && (word == AppliedID || word == RecordedID) {
		m.importApplied(ctx, word, hosts, resp)
		return
	}
	what, name := req.ID, func(i *instance) error { return i.readImportID(ctx, req.ID) }
	if req.Identity != nil && !req.Identity.Raw.IsNull() {
		what, name = "system_"+m.Name, func(i *instance) error { return i.readIdentity(ctx, valuesOf(req.Identity.Raw)) }
	}
	i, diagnostics := m.beginImport(ctx, what, name)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	resp.State.Raw = i.object()
	resp.Diagnostics.Append(i.ledger.save(ctx, resp.Private)...)
}

// beginImport returns an instance that has only what name gives it: a host, and the attributes that tell which thing is meant.
func (m *managed) beginImport(ctx context.Context, what string, name func(*instance) error) (*instance, diag.Diagnostics) {
	i, diagnostics := m.decode(ctx, nulls(m.wholeType), newLedger())
	if diagnostics.HasError() {
		return nil, diagnostics
	}
	err := name(i)
	if err == nil {
		spec, _ := i.subject.want(situation{Purpose: Import})
		err = spec.Validate()
	}
	if err != nil {
		return nil, failed(fmt.Errorf("cannot import %q: %w", what, err))
	}
	i.ledger.Importing = true
	i.enter(i.values.text("host"))
	diagnostics = i.absorb(ctx)
	i.setID()
	return i, diagnostics
}

func (i *instance) readImportID(ctx context.Context, id string) error {
	if _, ok := i.subject.model().(Importer); !ok {
		return fmt.Errorf("a system_%s leaves nothing on a host to read", i.Name)
	}
	id, err := i.readImportSettings(id)
	if err != nil {
		return err
	}
	if err := i.fillModel(ctx); err != nil {
		return err
	}
	parts := importID.FindStringSubmatch(id)
	if parts == nil {
		return fmt.Errorf("the id must have the form HOST:%s", i.ImportKey)
	}
	if err := i.readImportKey(parts[1], parts[2]); err != nil {
		return fmt.Errorf("%w; the id has the form HOST:%s", err, i.ImportKey)
	}
	return nil
}

func (i *instance) readImportKey(host, key string) error {
	i.values.setText("host", host)
	return cmp.Or(check.Host(host), i.subject.model().(Importer).Import(key))
}

func (i *instance) readIdentity(ctx context.Context, identity values) error {
	maps.Copy(i.values, identity)
	if i.useDefaultHost() != nil || !i.values["host"].IsKnown() {
		return errors.New("set host in the identity, or as the provider's host")
	}
	return cmp.Or(i.fillModel(ctx), check.Host(i.values.text("host")), i.identityForm.check(identity))
}

// fillModel is the reverse of absorb.
func (i *instance) fillModel(ctx context.Context) error {
	if diagnostics := (tfsdk.State{Schema: i.own, Raw: i.values.object(i.ownType)}).Get(ctx, i.subject.model()); diagnostics.HasError() {
		return errors.New(diagnostics[0].Detail())
	}
	return nil
}

func (i *instance) finishImport(ctx context.Context) diag.Diagnostics {
	name := i.values.text("host")
	if i.session.settings.Host(name).Certainty != settings.Known {
		return failed(fmt.Errorf("%s: the provider's settings for this host are known only after apply; import afterwards", name))
	}
	errands := i.errands(Import, []string{name}, nil)
	result := i.session.do(ctx, i.observations(errands, i.toMember)...)[name]
	if len(result.Drift) > 0 {
		result.Failure = schemas.Failf(schemas.CodeNotFound, "cannot be imported: %s", strings.Join(result.Drift, ", "))
	}
	if failure := i.noteObservation(errands[0], result); failure != nil {
		return failures{name: failure}.errors(i.thing(), "")
	}
	var err error
	if i.ledger.Hosts[name].Memo, err = i.subject.remember(errands[0].on, errands[0].spec, result); err != nil {
		return failed(err)
	}
	i.ledger.Hosts[name].Adopt()
	i.ledger.Importing, i.ledger.AsImported = false, true
	i.values.setText("revision", i.ledger.revision(i.selectors()))
	return nil
}
