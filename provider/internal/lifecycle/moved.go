package lifecycle

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/list"

	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/schemas"
)

// TEMPORARY: former names of what has moved or has a new name.
type (
	// DataDefinition is query's.
	DataDefinition = query.DataDefinition
	// ListDefinition is query's.
	ListDefinition = query.ListDefinition
)

// TEMPORARY.
var (
	ByHost  = query.ByHost
	Flatten = revision.Flatten
	Witness = Verifier
)

// DataSource is query's.
func DataSource[Self any, Spec schemas.Spec, State, Answer any, Q query.Question[Self, Spec, State, Answer]](d DataDefinition) func() datasource.DataSource {
	return query.DataSource[Self, Spec, State, Answer, Q](d)
}

// List is query's.
func List[Self any, Spec schemas.Spec, State any, S query.Search[Self, Spec, State]](d ListDefinition) func() list.ListResource {
	return query.List[Self, Spec, State, S](d)
}
