package unitfile_test

import (
	"context"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/unitfile"
)

func object(fields map[string]attr.Value) attr.Value {
	fieldTypes := map[string]attr.Type{}
	for name, field := range fields {
		fieldTypes[name] = field.Type(context.Background())
	}
	return types.ObjectValueMust(fieldTypes, fields)
}

func setting(key, text string) attr.Value {
	return object(map[string]attr.Value{key: types.StringValue(text)})
}

func TestOrder(t *testing.T) {
	calendar, _ := types.ListValueFrom(t.Context(), types.StringType, []string{"", "daily", "12:00"})
	got, err := unitfile.Format(types.DynamicValue(object(map[string]attr.Value{
		"Install": setting("WantedBy", "timers.target"),
		"Unit":    setting("Description", "%i"),
		"Timer": object(map[string]attr.Value{
			"OnBootSec": types.Int64Value(90), "OnCalendar": calendar, "Persistent": types.BoolValue(true), "Unit": types.StringNull(),
		}),
	})))
	const want = "[Unit]\nDescription=%i\n\n[Timer]\nOnCalendar=\nOnBootSec=90\nOnCalendar=daily\nOnCalendar=12:00\nPersistent=yes\n\n" +
		"[Install]\nWantedBy=timers.target\n"
	if got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestStringsKeepToTheirLine(t *testing.T) {
	for _, c := range []struct{ key, text, line, problem string }{
		{key: "ExecStart", text: " a \\\r\n#b\r\n", line: "a  #b"},
		{key: "Environment", text: "A=two words", line: `"A=two words"`},
		{key: "Environment", text: "A=1 B=2", line: "A=1 B=2"},
		{key: "User", text: "a\nUser=root", problem: "line break"},
		{key: "User", text: "a\rUser=root", problem: "control character"},
		{key: "User", text: `a\`, problem: "backslash"},
		{key: "ExecStart", text: "--verbose", problem: "list in a list"},
		{key: "exec_start", text: "a", problem: "not a name"},
	} {
		got, err := unitfile.Format(types.DynamicValue(object(map[string]attr.Value{"Service": setting(c.key, c.text)})))
		if c.problem == "" && got != "[Service]\n"+c.key+"="+c.line+"\n" || c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%s = %q: got %q, %v", c.key, c.text, got, err)
		}
	}
}
