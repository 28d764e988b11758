package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// importID is HOST:KEY, where HOST is [user@]name[:port] and KEY may hold anything.
var importID = regexp.MustCompile(`(?s)^((?:[^@:/]+@)?(?:\[[^\]]+\]|[^:/]+)(?::\d+)?):(.+)$`)

// ImportState only reads the id. Terraform follows it with a Read.
func (m *managed) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	i, diagnostics := m.decode(ctx, nulls(m.wholeType), newLedger())
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	if err := i.readImportID(req.ID); err != nil {
		resp.Diagnostics.Append(failed(fmt.Errorf("cannot import %q: %w", req.ID, err))...)
		return
	}
	i.ledger.Importing = true
	i.enter(i.values.text("host"))
	resp.Diagnostics.Append(i.absorb(ctx)...)
	i.setID()
	resp.State.Raw = i.object()
	resp.Diagnostics.Append(i.ledger.save(ctx, resp.Private)...)
}

func (i *instance) readImportID(id string) error {
	importer, ok := i.subject.model().(Importer)
	if !ok {
		return fmt.Errorf("a system_%s leaves nothing on a host to read", i.Name)
	}
	parts := importID.FindStringSubmatch(id)
	if parts == nil {
		return fmt.Errorf("the id must have the form HOST:%s", i.ImportKey)
	}
	i.values.setText("host", parts[1])
	if err := cmp.Or(check.Host(parts[1]), importer.Import(parts[2])); err != nil {
		return fmt.Errorf("%w; the id has the form HOST:%s", err, i.ImportKey)
	}
	spec, _ := i.subject.want(situation{Purpose: Import})
	return spec.Validate()
}

func (i *instance) finishImport(ctx context.Context) diag.Diagnostics {
	name := i.values.text("host")
	if i.session.settings.Host(name).Certainty != settings.Known {
		return failed(fmt.Errorf("%s: the provider's settings for this host are known only after apply; import afterwards", name))
	}
	errands := i.errands(Import, []string{name}, nil)
	result := i.session.do(ctx, i.requests(schemas.Observe, errands, i.toMember)...)[name]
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
	i.ledger.Importing, i.ledger.AsImported = false, true
	i.values.setText("revision", i.ledger.revision(i.selectors()))
	return nil
}
