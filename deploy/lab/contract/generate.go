package main

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"

	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// textPatterns describes the types that travel as text, and are not strings in Go.
var textPatterns = map[reflect.Type]string{
	reflect.TypeFor[schemas.Duration]():   `^(0|(\d*\.?\d+(ns|us|µs|ms|s|m|h))+)$`,
	reflect.TypeFor[schemas.Mode]():       `^0?[0-7]{3,4}$`,
	reflect.TypeFor[schemas.ModeChange](): `^(0?[0-7]{3,4}|[ugoa]*[-+=][-+=,ugoarwxXst]*)$`,
}

// generate returns each file by its path under outputDir.
func generate() (map[string][]byte, error) {
	reflector, err := newReflector()
	if err != nil {
		return nil, err
	}
	// A later release may add a field to a message. A spec with one is refused.
	reflector.AllowAdditionalProperties = true
	job, event := reflector.Reflect(schemas.Job{}), reflector.Reflect(schemas.Event{})
	reflector.AllowAdditionalProperties = false

	// The outcome of a malformed job repeats whatever that had.
	event.Properties.Value("action").Enum = nil
	documents := map[string]*jsonschema.Schema{"job.json": job, "event.json": event}
	for _, spec := range specs() {
		name := "spec/" + spec.Kind() + ".json"
		documents[name] = reflector.Reflect(spec)
		job.AllOf = append(job.AllOf, specRule(spec.Kind(), name))
	}
	files := map[string][]byte{}
	for name, document := range documents {
		encoded, err := json.MarshalIndent(document, "", "  ")
		if err != nil {
			return nil, err
		}
		files[name] = append(encoded, '\n')
	}
	return files, nil
}

func specs() []schemas.Spec {
	specs := []schemas.Spec{kinds.Ping{}}
	for _, kind := range all.Kinds() {
		empty, _ := kind.Decode([]byte("{}")) // It need not be valid to have a type.
		specs = append(specs, empty)
	}
	return specs
}

// specRule ties a job's spec to its kind. Beside a sealed spec it is only a description, without the secret fields.
func specRule(kind, file string) *jsonschema.Schema {
	with := func(name string, property *jsonschema.Schema) *jsonschema.Schema {
		object := &jsonschema.Schema{Properties: jsonschema.NewProperties(), Required: []string{name}}
		object.Properties.Set(name, property)
		return object
	}
	condition := with("kind", &jsonschema.Schema{Const: kind})
	condition.Not = &jsonschema.Schema{Required: []string{"sealed_spec"}}
	return &jsonschema.Schema{If: condition, Then: with("spec", &jsonschema.Schema{Ref: file})}
}

func newReflector() (*jsonschema.Reflector, error) {
	values, err := stringConstants()
	if err != nil {
		return nil, err
	}
	delete(values, "Drift") // Its constants are only those that code acts on.
	values["RepoManager"] = values["PkgManager"]
	ours := reflect.TypeFor[schemas.Job]().PkgPath()
	reflector := &jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, Mapper: func(t reflect.Type) *jsonschema.Schema {
		switch {
		case !strings.HasPrefix(t.PkgPath(), ours):
		case textPatterns[t] != "" || t.Kind() == reflect.String:
			return &jsonschema.Schema{Type: "string", Pattern: textPatterns[t], Enum: values[t.Name()]}
		case (t.Kind() == reflect.Slice || t.Kind() == reflect.Map) && t.Elem().PkgPath() == "": // It has a name only to validate itself.
			inline := (&jsonschema.Reflector{Anonymous: true, DoNotReference: true}).ReflectFromType(t)
			inline.Version = ""
			return inline
		}
		return nil
	}}
	err = reflector.AddGoComments(strings.TrimSuffix(ours, "/"+sourceDir), sourceDir)
	for name, comment := range reflector.CommentMap {
		reflector.CommentMap[name] = strings.ReplaceAll(comment, "\n", " ")
	}
	return reflector, err
}

// stringConstants reads from the source what reflection cannot tell: the values of each named string type.
func stringConstants() (map[string][]any, error) {
	values := map[string][]any{}
	paths, _ := filepath.Glob(filepath.Join(sourceDir, "*.go"))
	ofKinds, _ := filepath.Glob(filepath.Join(sourceDir, "kinds", "*.go"))
	for _, path := range append(paths, ofKinds...) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if spec, is := node.(*ast.ValueSpec); is && len(spec.Values) == 1 {
				typeName, named := spec.Type.(*ast.Ident)
				if literal, is := spec.Values[0].(*ast.BasicLit); named && is && literal.Kind == token.STRING {
					value, _ := strconv.Unquote(literal.Value) // It has parsed.
					values[typeName.Name] = append(values[typeName.Name], value)
				}
			}
		}
	}
	return values, nil
}
