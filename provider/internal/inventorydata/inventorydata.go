// Package inventorydata is the data source system_inventory.
package inventorydata

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/ansible/hostvars"
	"terraform.local/tfsystem/provider/internal/ansible/jinja"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas/lists"
)

// New makes the data source.
func New() datasource.DataSource { return &inventory{} }

// inventory asks no host.
type inventory struct{ variables *settings.Variables }

var _ datasource.DataSourceWithConfigure = (*inventory)(nil)

func (*inventory) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_inventory"
}

func (*inventory) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = dataschema.Schema{
		MarkdownDescription: "The provider's hosts, groups and variables, with those of its `ansible_inventory`. It asks no host. " +
			"The variables end up in the state, and Terraform does not know which were sensitive; `names` keeps the others out.",
		Attributes: map[string]dataschema.Attribute{
			"names": dataschema.ListAttribute{
				Optional: true, ElementType: types.StringType,
				MarkdownDescription: "The variables to give. One of these that cannot be worked out is an error. By default all, but for Ansible's passwords.",
			},
			"hosts":  dataschema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "Every host that is not gone."},
			"groups": dataschema.MapAttribute{Computed: true, ElementType: types.ListType{ElemType: types.StringType}, MarkdownDescription: "The hosts of each group, with those of the groups in it."},
			"vars":   dataschema.DynamicAttribute{Computed: true, MarkdownDescription: "The variables of each host, with their references to others worked out."},
			"omitted": dataschema.MapAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: "The variables that some host lacks in `vars`, each with the reason, such as that it is vaulted or reads a fact.",
			},
		},
	}
}

func (i *inventory) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	if session, has := req.ProviderData.(*lifecycle.Session); has {
		i.variables = session.Settings.Variables()
	}
}

func (i *inventory) Read(_ context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	values := tfvalue.Of(req.Config.Raw)
	err := i.fill(values)
	if errors.Is(err, settings.ErrUnknown) {
		err = errors.New("the provider's inventory is known only after apply; add a depends_on for the resources that it comes from")
	}
	if resp.Diagnostics.Append(report.Error(err)...); err == nil {
		resp.State.Raw = values.Object(resp.State.Schema.Type().TerraformType(context.Background()))
	}
}

func (i *inventory) fill(values tfvalue.Values) error {
	groupNames, err := i.variables.GroupNames()
	if err != nil {
		return err
	}
	groups := map[string]tftypes.Value{}
	for _, name := range groupNames {
		members, _, err := i.variables.Group(name)
		if err != nil {
			return err
		}
		groups[name] = tfvalue.List(members)
	}
	hosts, err := i.variables.Hosts()
	if err != nil {
		return err
	}

	reading := inventoryReading{task: &hostvars.Task{Inventory: i.variables, Facts: func(string) *vars.Dict { return nil }}, omitted: map[string]string{}}
	if !values["names"].IsNull() {
		reading.names = append([]string{}, lists.Map(tfvalue.As[[]tftypes.Value](values["names"]), tfvalue.As[string])...)
	}
	byHost := map[string]tftypes.Value{}
	for _, host := range hosts {
		if byHost[host], err = reading.of(host); err != nil {
			return err
		}
	}
	values["hosts"], values["groups"] = tfvalue.List(hosts), tftypes.NewValue(values["groups"].Type(), groups)
	values["vars"], values["omitted"] = objectOf(byHost), tfvalue.Map(reading.omitted)
	return nil
}

type inventoryReading struct {
	task *hostvars.Task
	// names is nil for all.
	names   []string
	omitted map[string]string
}

var ansiblePassword = regexp.MustCompile(`^ansible_\w*(pass|password|passphrase|private_key)$`)

func (r inventoryReading) of(host string) (tftypes.Value, error) {
	names, err := r.task.Inventory.VarNames(host)
	if err != nil {
		return tftypes.Value{}, err
	}
	all := map[string]tftypes.Value{}
	for _, name := range names {
		if r.names != nil && !slices.Contains(r.names, name) {
			continue
		}
		if r.names == nil && ansiblePassword.MatchString(name) {
			r.omitted[name] = "it is a password; list it in names"
			continue
		}
		switch value, err := r.resolve(host, name); {
		case err == nil:
			all[name] = terraformValue(value)
		case r.names != nil || errors.Is(err, settings.ErrUnknown):
			return tftypes.Value{}, fmt.Errorf("%s: %s: %w", host, name, err)
		case r.omitted[name] == "":
			r.omitted[name] = host + ": " + err.Error()
		}
	}
	return objectOf(all), nil
}

func (r inventoryReading) resolve(host, name string) (vars.Value, error) {
	value, _, err := r.task.Inventory.Var(host, name)
	if err != nil {
		return nil, err
	}
	return jinja.Resolve(value, r.task.InventoryScope(host))
}

func objectOf(attributes map[string]tftypes.Value) tftypes.Value {
	of := tftypes.Object{AttributeTypes: make(map[string]tftypes.Type, len(attributes))}
	for name, value := range attributes {
		of.AttributeTypes[name] = value.Type()
	}
	return tftypes.NewValue(of, attributes)
}

// terraformValue converts plain data.
func terraformValue(value vars.Value) tftypes.Value {
	switch value := value.(type) {
	case string:
		return tftypes.NewValue(tftypes.String, value)
	case bool:
		return tftypes.NewValue(tftypes.Bool, value)
	case int64:
		return tftypes.NewValue(tftypes.Number, value)
	case float64:
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			number, _, _ := big.ParseFloat(fmt.Sprint(value), 10, 512, big.ToNearestEven) // As Terraform reads the same digits.
			return tftypes.NewValue(tftypes.Number, number)
		}
		return tftypes.NewValue(tftypes.String, fmt.Sprint(value))
	case []vars.Value:
		elements, of := make([]tftypes.Value, len(value)), tftypes.Tuple{ElementTypes: make([]tftypes.Type, len(value))}
		for n, element := range value {
			elements[n] = terraformValue(element)
			of.ElementTypes[n] = elements[n].Type()
		}
		return tftypes.NewValue(of, elements)
	case *vars.Dict:
		attributes := map[string]tftypes.Value{}
		for key, element := range value.All() {
			attributes[fmt.Sprint(key)] = terraformValue(element)
		}
		return objectOf(attributes)
	}
	return tftypes.NewValue(tftypes.String, nil)
}
