package declare_test

import (
	"errors"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"pgregory.net/rapid"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// rule is a kind without a model, which has an attribute of each sort.
type rule struct {
	schemas.NoLocks
	catalog.Base
	Protocol string              `json:"protocol,omitempty" attr:"default=tcp,key"`
	Port     int64               `json:"port" attr:"required,key"`
	Comment  string              `json:"comment" attr:"required,key"`
	Ensure   schemas.Ensure      `json:"ensure,omitempty" attr:"importable"`
	Action   action              `json:"action,omitempty" attr:"needed"`
	Mode     *schemas.Mode       `json:"mode,omitempty" attr:"importable"`
	Logged   *bool               `json:"logged,omitempty" attr:"importable"`
	Users    []field.AccountName `json:"users,omitempty" attr:"optional"`
	Values   map[string]*string  `json:"values,omitempty" attr:"optional"`
	Token    string              `json:"token_wo,omitempty" secret:"write-only" attr:"optional"`
}

type ruleState struct {
	Exists bool         `json:"exists"`
	Action string       `json:"action"`
	Mode   schemas.Mode `json:"mode"`
	Logged bool         `json:"logged"`
	Users  []string     `json:"users"`
	Number int64        `json:"number" attr:"output"`
}

type action string

func (a action) Check() error { return field.CheckOneOf(a, "allow", "deny") }

func (rule) Kind() string { return "rule" }

func (r rule) Key() string { return r.Protocol + ":" + strconv.FormatInt(r.Port, 10) + ":" + r.Comment }

var ruleResource = declare.Plain(catalog.Register[rule, ruleState](catalog.Resource{
	ImportKey: "[PROTOCOL:]PORT:COMMENT",
	Attributes: catalog.Docs{
		"protocol": "-", "port": "-", "comment": "-", "action": "-", "mode": "-", "logged": "-", "users": "-", "values": "-", "token_wo": "-", "number": "-",
	},
}))

type (
	model = declare.Base[schemas.Spec, any, declare.NoMemo]
	on    = lifecycle.On[declare.NoMemo]
)

func ruleSchema(t testing.TB) schema.Schema {
	var resp resource.SchemaResponse
	ruleResource.New().Schema(t.Context(), resource.SchemaRequest{}, &resp)
	return resp.Schema
}

// load reads attributes that are written in JSON.
func load(t testing.TB, attributes string) (*model, tfvalue.Values) {
	t.Helper()
	object, err := tftypes.ValueFromJSONWithOpts([]byte("{"+attributes+"}"), ruleSchema(t).Type().TerraformType(t.Context()), tftypes.ValueFromJSONOpts{})
	if err != nil {
		t.Fatal(err)
	}
	m, values := new(model), tfvalue.Of(object)
	m.Bind(ruleResource, m)
	m.Load(values)
	return m, values
}

func expectValues(t *testing.T, m *model, got tfvalue.Values, attributes string) {
	t.Helper()
	m.Store()
	_, want := load(t, attributes)
	for name := range want {
		if !got[name].Equal(want[name]) {
			t.Errorf("%s: got %v, want %v", name, got[name], want[name])
		}
	}
}

func TestRolesGiveTheSchema(t *testing.T) {
	attributes := ruleSchema(t).Attributes
	for name, want := range map[string][4]bool{
		"port": {true}, "action": {false, true}, "protocol": {false, true, true}, "number": {false, false, true}, "token_wo": {false, true, false, true},
	} {
		if a := attributes[name]; [4]bool{a.IsRequired(), a.IsOptional(), a.IsComputed(), a.IsWriteOnly() && a.IsSensitive()} != want {
			t.Errorf("%s is %+v", name, a)
		}
	}
}

func TestAttributesBecomeTheSpec(t *testing.T) {
	m, _ := load(t, `"port": 22, "action": "deny", "mode": "600", "logged": false, "users": ["a", "-b"], "values": {"a": "", "b": null}, "token_wo": "t"`)
	spec, _ := m.ToSpec(on{})
	want := rule{
		Protocol: "tcp", Port: 22, Action: "deny", Mode: new(schemas.Mode(0o600)), Logged: new(false),
		Users: []field.AccountName{"a", "-b"}, Values: map[string]*string{"a": new(""), "b": nil}, Token: "t",
	}
	if !reflect.DeepEqual(spec, want) {
		t.Errorf("got %+v", spec)
	}
	if fault, _ := errors.AsType[*schemas.FieldError](field.Validate(spec)); fault == nil || fault.Field != "users" {
		t.Errorf("an invalid element gave %v", fault)
	}
}

func TestARefreshShowsOnlyWhatIsManagedAndCouldBeConfigured(t *testing.T) {
	m, values := load(t, `"port": 22, "action": "deny", "mode": "600", "users": ["a"]`)
	m.FromState(on{Purpose: lifecycle.Refresh}, ruleState{Exists: true, Action: "limit", Mode: 0o600, Logged: true, Users: []string{"b"}, Number: 3})
	expectValues(t, m, values, `"port": 22, "ensure": "present", "action": "deny", "mode": "600", "users": ["b"], "number": 3`)

	m.Report(lifecycle.Report[any]{Fleet: true})
	if !values["number"].IsNull() {
		t.Errorf("a fleet has the output %v", values["number"])
	}
}

func TestAnImportFillsIn(t *testing.T) {
	m, values := load(t, "")
	if err := m.Import("udp:53:a:b"); err != nil {
		t.Fatal(err)
	}
	if spec, _ := m.ToSpec(on{Purpose: lifecycle.Import}); field.Validate(spec) != nil {
		t.Errorf("it would ask with %+v", spec)
	}
	m.FromState(on{Purpose: lifecycle.Import}, ruleState{Exists: true, Action: "allow", Mode: 0o644, Users: []string{"b"}, Number: 1})
	expectValues(t, m, values, `"protocol": "udp", "port": 53, "comment": "a:b", "ensure": "present", "action": "allow", "mode": "0644", "logged": false, "number": 1`)

	for key, want := range map[string]string{"53": "the comment is missing", "udp:x:a": `the port cannot be "x"`} {
		if err := m.Import(key); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", key, err, want)
		}
	}
}

func TestAPlanKeepsTheSpellingAndLeavesUnknownValues(t *testing.T) {
	_, prior := load(t, `"port": 22, "mode": "0600"`)
	m, values := load(t, `"port": 22, "mode": "600"`)
	values.SetUnknown("comment")
	m.Load(values)
	m.Plan(&lifecycle.Planning{Prior: prior})
	m.Store()
	if _, known := m.Key(); known || values["comment"].IsKnown() || values.Text("mode") != "0600" {
		t.Errorf("got %v, and a key that is known: %v", values, known)
	}
}

func TestAnImportReadsTheKey(t *testing.T) {
	m, blank := load(t, "")
	rapid.Check(t, func(t *rapid.T) {
		want := rule{Protocol: rapid.StringMatching(`[a-z]+`).Draw(t, "protocol"), Port: rapid.Int64().Draw(t, "port"), Comment: rapid.String().Draw(t, "comment")}
		m.Load(maps.Clone(blank))
		err := m.Import(want.Key())
		if got, _ := m.ToSpec(on{}); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func FuzzImport(f *testing.F) {
	for _, seed := range []string{"", "tcp:22:a", ":0:", "22:a", "a:+1:b:c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, key string) {
		m, values := load(t, "")
		if m.Import(key) == nil && !strings.HasSuffix(key, ":"+values.Text("comment")) {
			t.Errorf("%q was read as %v", key, values)
		}
	})
}
