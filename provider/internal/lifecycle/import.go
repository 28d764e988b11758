package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

var (
	// importID is HOST:KEY, where HOST is [user@]name[:port] and KEY may hold anything.
	importID = regexp.MustCompile(`(?s)^((?:[^@:/]+@)?(?:\[[^\]]+\]|[^:/]+)(?::\d+)?):(.+)$`)
	// importSetting is NAME=VALUE and a space, before the host of an import id. No host holds a space.
	importSetting = regexp.MustCompile(`^([a-z][a-z0-9_]*)=("(?:[^"\\]|\\.)*"|[^\s":]+) +`)
)

// ImportState only reads the id or the identity. Terraform follows it with a Read.
func (m *managed) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	if word, hosts, has := strings.Cut(req.ID, " "); has && (word == AppliedID || word == RecordedID) {
		m.importApplied(ctx, word, hosts, resp)
		return
	}
	what, name := req.ID, func(i *instance) error { return i.readImportID(req.ID) }
	if req.Identity != nil && !req.Identity.Raw.IsNull() {
		what, name = "system_"+m.Name, func(i *instance) error { return i.readIdentity(tfvalue.Of(req.Identity.Raw)) }
	}
	i, diagnostics := m.beginImport(what, name)
	if resp.Diagnostics.Append(diagnostics...); !diagnostics.HasError() {
		resp.Diagnostics.Append(i.save(ctx, &resp.State, resp.Private)...)
	}
}

func (r importable) ImportKeyed(ctx context.Context, host, key string, read bool, timeout tftypes.Value) query.Imported {
	i, diagnostics := r.beginImport(host+":"+key, func(i *instance) error { return i.readImportKey(host, key) })
	if diagnostics.HasError() {
		return query.Imported{Diagnostics: diagnostics}
	}
	if read {
		i.Values["timeout"] = timeout
		diagnostics = i.finishImport(ctx)
		i.Values.SetNull("timeout")
		if diagnostics.HasError() {
			return query.Imported{Diagnostics: diagnostics, Failure: i.Host(host).Observed.Problem}
		}
		i.concealPrivate(ctx, nil)
	}
	state := i.object()
	return query.Imported{State: state, Identity: r.identity.of(state)}
}

// beginImport returns an instance that has only what name gives it: a host, and the attributes that tell which thing is meant.
func (m *managed) beginImport(what string, name func(*instance) error) (*instance, diag.Diagnostics) {
	i := m.decode(tfvalue.Nulls(m.wholeType), privatestate.New())
	err := name(i)
	if err == nil {
		i.model.Store()
		spec, _ := i.model.toSpec(rawOn{Purpose: Import})
		err = field.Validate(spec)
	}
	if err != nil {
		return nil, report.Errorf("cannot import %q: %v", what, err)
	}
	i.Private.Importing = true
	i.Add(i.SingleHost())
	i.SetID(i.model.Key())
	return i, nil
}

func (i *instance) readImportID(id string) error {
	if i.ImportKey == "" {
		return fmt.Errorf("a system_%s leaves nothing on a host to read", i.Name)
	}
	for parts := importSetting.FindStringSubmatch(id); parts != nil; parts = importSetting.FindStringSubmatch(id) {
		if err := i.readImportSetting(parts[1], parts[2]); err != nil {
			return err
		}
		id = id[len(parts[0]):]
	}
	i.model.Load(i.Values)
	parts := importID.FindStringSubmatch(id)
	if parts == nil {
		return fmt.Errorf("the id must have the form HOST:%s", i.ImportKey)
	}
	if err := i.readImportKey(parts[1], parts[2]); err != nil {
		return fmt.Errorf("%w; the id has the form HOST:%s", err, i.ImportKey)
	}
	return nil
}

// readImportSetting sets an attribute that is plain, and that no host supplies. Terraform shows an import no configuration,
// so only this can make it use sudo, or leave a state that a block with such attributes matches.
func (i *instance) readImportSetting(name, text string) (err error) {
	attribute, settable := i.whole.Attributes[name], false
	switch attribute.(type) {
	case schema.StringAttribute, schema.BoolAttribute, schema.Int64Attribute:
		settable = !attribute.IsComputed() && !attribute.IsWriteOnly() && !attribute.IsSensitive()
	}
	if !settable {
		return fmt.Errorf("%s is not an attribute of system_%s that an id can set", name, i.Name)
	}
	if i.Values[name], err = settingValue(i.Values[name].Type(), text); err != nil {
		return fmt.Errorf("%s cannot be %s", name, text)
	}
	return nil
}

func settingValue(of tftypes.Type, text string) (_ tftypes.Value, err error) {
	if of.Is(tftypes.String) && text[0] == '"' {
		text, err = strconv.Unquote(text)
		return tftypes.NewValue(of, text), err
	}
	return tfvalue.Parse(of, text)
}

func (i *instance) readImportKey(host, key string) error {
	i.Values.SetText("host", host)
	return cmp.Or(check.Host(host), i.model.Import(key))
}

func (i *instance) readIdentity(identity tfvalue.Values) error {
	maps.Copy(i.Values, identity)
	if i.UseDefaultHost().HasError() || !i.Values["host"].IsKnown() {
		return errors.New("set host in the identity, or as the provider's host")
	}
	i.model.Load(i.Values)
	return cmp.Or(check.Host(i.SingleHost()), i.identity.check(identity))
}

// finishImport reads the thing from its host.
func (i *instance) finishImport(ctx context.Context) diag.Diagnostics {
	name := i.SingleHost()
	if i.Settings.Host(name).Certainty != settings.Known {
		return report.Errorf("%s: the provider's settings for this host are known only after apply; import afterwards", name)
	}
	g := i.specGroups(Import, []string{name}, nil)[0]
	result := i.Observe(ctx, g.spec, g.hosts, i.ToMember)[name]
	if drift := lists.Without(result.Drift, []schemas.Drift{schemas.DriftLabel}); len(drift) > 0 {
		result.Failure = schemas.Failf(schemas.CodeNotFound, "cannot be imported: %s", schemas.JoinDrift(drift, ", "))
	}
	if failure := i.noteObservation(g, result); failure != nil {
		return report.Failures{name: failure}.Errors(i.key(), "")
	}
	var err error
	if i.Host(name).Memo, err = i.model.remember(g.on, g.spec, result); err != nil {
		return report.Error(err)
	}
	i.Host(name).Adopt()
	i.Private.Importing, i.Private.AsImported = false, true
	i.SetRevision()
	return nil
}
