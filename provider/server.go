package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/tfsystem/provider/internal/strict"
)

// NewServer speaks Terraform's protocol for a provider that New has made.
func NewServer(system provider.Provider) tfprotov6.ProviderServer {
	return strict.Wrap(providerserver.NewProtocol6(system)().(strict.Server), providerserver.NewProtocol6(blockOnly{system})())
}

// blockOnly spares a process that needs only the provider block's schema the making of all others.
type blockOnly struct{ provider.Provider }

func (blockOnly) Resources(context.Context) []func() resource.Resource       { return nil }
func (blockOnly) DataSources(context.Context) []func() datasource.DataSource { return nil }
