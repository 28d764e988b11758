package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"

	"terraform.local/tfsystem/schemas"
)

// query is one list block being answered.
type query struct {
	resource        importable
	request         list.ListRequest
	config, filters values
	diagnostics     diag.Diagnostics
	// skipped has, for each host, why some things could not be imported.
	skipped map[string][]string
}

// candidate is a thing that a host has named.
type candidate struct{ host, key string }

// collect makes results of the candidates, up to the limit.
func (q *query) collect(ctx context.Context, candidates []candidate) (results []list.ListResult) {
	const atOnce = 32
	limit := q.request.Limit
	for len(candidates) > 0 && int64(len(results)) <= limit && !q.diagnostics.HasError() {
		batch := candidates[:min(atOnce, len(candidates))]
		if len(q.filters) == 0 {
			batch = batch[:min(int64(len(batch))-1, limit-int64(len(results)))+1] // One more shows that the limit was reached.
		}
		candidates = candidates[len(batch):]
		read, problems := make([]*instance, len(batch)), make([]diag.Diagnostics, len(batch))
		var reading sync.WaitGroup
		for n, c := range batch {
			reading.Go(func() { read[n], problems[n] = q.read(ctx, c) })
		}
		reading.Wait()
		for n, i := range read {
			if problems[n].HasError() {
				q.skip(batch[n].host, i, problems[n])
			} else if q.passes(i) {
				results = append(results, q.result(ctx, i))
			}
		}
	}
	q.reportSkipped()
	if int64(len(results)) > limit {
		q.diagnostics.AddWarning(fmt.Sprintf("The list of system_%s stops at its limit of %d", q.resource.Name, limit),
			"There are more. Raise the limit of the list block, or narrow its config.")
		results = results[:limit]
	}
	return results
}

// read imports a candidate, as far as the query needs it.
func (q *query) read(ctx context.Context, c candidate) (*instance, diag.Diagnostics) {
	i, diagnostics := q.resource.beginImport(ctx, c.host+":"+c.key, func(i *instance) error { return i.readImportKey(c.host, c.key) })
	if diagnostics.HasError() || !q.request.IncludeResource && len(q.filters) == 0 {
		return i, diagnostics
	}
	i.values["timeout"] = q.config["timeout"]
	diagnostics = i.finishImport(ctx)
	i.values.setNull("timeout")
	diagnostics.Append(i.absorb(ctx)...)
	if !diagnostics.HasError() {
		i.concealPrivate(ctx, nil)
	}
	return i, diagnostics
}

func (q *query) passes(i *instance) bool {
	for name, wanted := range q.filters {
		if !i.values[name].Equal(wanted) {
			return false
		}
	}
	return true
}

func (q *query) result(ctx context.Context, i *instance) list.ListResult {
	result := q.request.NewListResult(ctx)
	result.DisplayName, result.Resource.Raw = printable(i.values.text("id")), i.object()
	result.Identity.Raw = i.identityForm.of(result.Resource.Raw)
	return result
}

// skip goes on without a thing that cannot be imported, but not without a host or the queue.
func (q *query) skip(host string, i *instance, problems diag.Diagnostics) {
	if i != nil {
		if failure := i.ledger.Hosts[host].Sight.Problem; failure != nil && !slices.Contains(faultsOfAThing, failure.Code) {
			q.diagnostics.Append(problems...)
			return
		}
	}
	q.skipped[host] = append(q.skipped[host], problems.Errors()[0].Summary())
}

var faultsOfAThing = []schemas.Code{
	schemas.CodeNotFound, schemas.CodePermission, schemas.CodeHost, schemas.CodeInvalid, schemas.CodeUnsupported, schemas.CodeTooLarge,
}

func (q *query) reportSkipped() {
	const shown = 10
	for _, host := range slices.Sorted(maps.Keys(q.skipped)) {
		reasons := q.skipped[host]
		q.diagnostics.AddWarning(fmt.Sprintf("%s: the list of system_%s leaves out %d that cannot be imported", host, q.resource.Name, len(reasons)),
			strings.Join(reasons[:min(shown, len(reasons))], "\n"))
	}
}
