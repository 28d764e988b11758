package functions

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func TestShellFunctions(t *testing.T) {
	text := types.StringValue
	list := func(words ...attr.Value) attr.Value { return types.ListValueMust(types.StringType, words) }
	for _, c := range []struct {
		function      function.Function
		argument      attr.Value
		want, refusal string
	}{
		{function: shellQuote, argument: text(""), want: "''"},
		{function: shellQuote, argument: text("a\x00"), refusal: "NUL"},
		{function: shellJoin, argument: list(text("echo"), text("$a b")), want: "echo '$a b'"},
		{function: shellJoin, argument: list(text("echo"), types.StringNull()), refusal: "word 2 is null"},
		{function: shellJoin, argument: list(text(strings.Repeat("a", 128<<10))), refusal: "128 KiB"},
	} {
		resp := function.RunResponse{Result: function.NewResultData(types.StringUnknown())}
		c.function.Run(t.Context(), function.RunRequest{Arguments: function.NewArgumentsData([]attr.Value{c.argument})}, &resp)
		if c.refusal != "" {
			if resp.Error == nil || resp.Error.FunctionArgument == nil || !strings.Contains(resp.Error.Text, c.refusal) {
				t.Errorf("%.40s: got %v, want the argument blamed for %q", c.argument, resp.Error, c.refusal)
			}
		} else if got := resp.Result.Value(); resp.Error != nil || !got.Equal(text(c.want)) {
			t.Errorf("%s: got %s, %v; want %s", c.argument, got, resp.Error, c.want)
		}
	}
}
