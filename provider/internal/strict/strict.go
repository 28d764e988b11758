// Package strict makes a misspelt name in a nested attribute of the provider block an error.
//
// Terraform converts a value to the attribute's type before a provider sees it, and drops the names that the type lacks.
// So Terraform is told that those attributes take any type, and the conversion is done here. The framework still gets the typed value.
package strict

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Server is what the framework serves of this provider.
type Server interface {
	tfprotov6.ProviderServer
	tfprotov6.ListResourceServer
}

type server struct {
	Server
	// typed is the schema of the provider block.
	typed *tfprotov6.Schema
}

// Wrap takes the server of a provider, and one of a provider that has only its block. Terraform may not ask each process for its schema.
func Wrap(whole Server, blockOnly tfprotov6.ProviderServer) Server {
	described, _ := blockOnly.GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{}) // The framework returns no error.
	return server{whole, described.Provider}
}

func (s server) GetProviderSchema(ctx context.Context, req *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	resp, err := s.Server.GetProviderSchema(ctx, req)
	if err == nil {
		resp.Provider = loosen(s.typed)
	}
	return resp, err
}

func loosen(typed *tfprotov6.Schema) *tfprotov6.Schema {
	block := *typed.Block
	block.Attributes = slices.Clone(block.Attributes)
	for i, attribute := range block.Attributes {
		if attribute.NestedType != nil {
			loose := *attribute
			loose.Type, loose.NestedType, loose.Sensitive = tftypes.DynamicPseudoType, nil, holdsSecret(attribute)
			block.Attributes[i] = &loose
		}
	}
	return &tfprotov6.Schema{Version: typed.Version, Block: &block}
}

func holdsSecret(attribute *tfprotov6.SchemaAttribute) bool {
	return attribute.Sensitive || attribute.NestedType != nil && slices.ContainsFunc(attribute.NestedType.Attributes, holdsSecret)
}

func (s server) ValidateProviderConfig(ctx context.Context, req *tfprotov6.ValidateProviderConfigRequest) (*tfprotov6.ValidateProviderConfigResponse, error) {
	var err error
	if req.Config, err = retype(req.Config, s.typed); err != nil {
		return &tfprotov6.ValidateProviderConfigResponse{Diagnostics: refusal(err)}, nil
	}
	return s.Server.ValidateProviderConfig(ctx, req)
}

func (s server) ConfigureProvider(ctx context.Context, req *tfprotov6.ConfigureProviderRequest) (*tfprotov6.ConfigureProviderResponse, error) {
	var err error
	if req.Config, err = retype(req.Config, s.typed); err != nil {
		return &tfprotov6.ConfigureProviderResponse{Diagnostics: refusal(err)}, nil
	}
	return s.Server.ConfigureProvider(ctx, req)
}

// refusal points at no attribute, since Terraform would quote its source, with any password in it.
func refusal(err error) []*tfprotov6.Diagnostic {
	return []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: "Invalid provider settings", Detail: err.Error() + "."}}
}
