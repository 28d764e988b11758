package main

import (
	"io/fs"
	"path"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"terraform.local/tfsystem/provider"
)

// Both forms of an import must name the same thing, or an identity could not stand for an id.
func TestImportExamplesAgree(t *testing.T) {
	system, _ := provider.New("test", nil)
	server := providerserver.NewProtocol6(system)()
	offered, err := server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	must(t, err)
	identities, err := server.GetResourceIdentitySchemas(t.Context(), &tfprotov6.GetResourceIdentitySchemasRequest{})
	must(t, err)
	_, err = server.ConfigureProvider(t.Context(), &tfprotov6.ConfigureProviderRequest{Config: &tfprotov6.DynamicValue{JSON: []byte("{}")}})
	must(t, err)

	byID, _ := fs.Glob(checkout, examplesDir+"/resources/*/import-by-string-id.tf")
	if len(byID) == 0 || len(byID) != len(identities.IdentitySchemas) {
		t.Errorf("%d resources have an identity, and %d an example of an import", len(identities.IdentitySchemas), len(byID))
	}
	for _, example := range byID {
		dir := path.Dir(example)
		resource := path.Base(dir)
		t.Run(resource, func(t *testing.T) {
			imported := func(request tfprotov6.ImportResourceStateRequest) tftypes.Value {
				request.TypeName = resource
				response, err := server.ImportResourceState(t.Context(), &request)
				must(t, err)
				for _, diagnostic := range response.Diagnostics {
					t.Fatal(diagnostic.Summary, diagnostic.Detail)
				}
				state, err := response.ImportedResources[0].State.Unmarshal(offered.ResourceSchemas[resource].ValueType())
				must(t, err)
				return state
			}
			argument := func(file, name string) ctyjson.SimpleJSONValue {
				value, _ := parseSnippet(t, file, readSnippetText(t, checkout, file)).body.Blocks[0].Body.Attributes[name].Expr.Value(nil)
				return ctyjson.SimpleJSONValue{Value: value}
			}
			identity, err := argument(dir+"/import-by-identity.tf", "identity").MarshalJSON()
			must(t, err)
			want := imported(tfprotov6.ImportResourceStateRequest{ID: argument(example, "id").AsString()})
			got := imported(tfprotov6.ImportResourceStateRequest{Identity: &tfprotov6.ResourceIdentityData{IdentityData: &tfprotov6.DynamicValue{JSON: identity}}})
			if !got.Equal(want) {
				t.Errorf("by identity: %v\nby id: %v", got, want)
			}
		})
	}
}
