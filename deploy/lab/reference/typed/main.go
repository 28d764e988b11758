// Command typed is the provider with the nested types of its block, which the real one hides from Terraform. It serves only its schema.
package main

import (
	"context"
	"log"

	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"terraform.local/tfsystem/provider"
)

func main() {
	system, _ := provider.New("typed", nil)
	plugin := func() framework.Provider { return system }
	if err := providerserver.Serve(context.Background(), plugin, providerserver.ServeOpts{Address: provider.Address}); err != nil {
		log.Fatal(err)
	}
}
