package resources

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

func schemaOf(t *testing.T, kind *declare.Resource) schema.Schema {
	var resp resource.SchemaResponse
	kind.New().Schema(t.Context(), resource.SchemaRequest{}, &resp)
	return resp.Schema
}

// The compiler refuses a method with the wrong signature. One with the wrong name would never be called.
func TestEveryExportedMethodOfAModelOverridesOne(t *testing.T) {
	known := []reflect.Type{
		reflect.TypeFor[*declare.Base[schemas.Spec, any, declare.NoMemo]](),
		reflect.TypeFor[lifecycle.Previewer](), reflect.TypeFor[lifecycle.Inliner](), reflect.TypeFor[declare.Pacer](),
		reflect.TypeFor[lifecycle.Awaiter](),
	}
	paths, _ := filepath.Glob("*.go")
	checked := 0
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return path == "service_unit.go" }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			if method, is := decl.(*ast.FuncDecl); is && method.Recv != nil && method.Name.IsExported() && method.Name.Name != "Check" {
				checked++
				has := func(t reflect.Type) bool { _, found := t.MethodByName(method.Name.Name); return found }
				if !slices.ContainsFunc(known, has) {
					t.Errorf("%s: lifecycle.Model has no method %s", path, method.Name)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no method")
	}
}

func TestDeclarationsNameOnlyWhatExists(t *testing.T) {
	for name, kind := range All() {
		named, nulls := slices.Clone(kind.Resource.Leading), tfvalue.Nulls(schemaOf(t, kind).Type().TerraformType(t.Context()))
		for described := range kind.Resource.Attributes {
			named = append(named, described)
		}
		for _, f := range kind.Attributes {
			named = slices.Concat(named, f.Args(field.Conflicts), f.Args(field.OneOf), f.Args(field.Requires), f.Args(field.SameAs))
			for _, text := range f.Args(field.Default) {
				if _, err := tfvalue.Parse(nulls[f.Name].Type(), text); err != nil {
					t.Errorf("%s: the default of %s: %v", name, f.Name, err)
				}
			}
		}
		for _, unknown := range lists.Without(named, kind.Attributes.Names()) {
			t.Errorf("%s has no attribute %s", name, unknown)
		}
	}
}
