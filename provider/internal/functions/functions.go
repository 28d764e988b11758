// Package functions has the provider's functions.
package functions

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/unitfile"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/shellwords"
)

// All returns every function.
func All() []func() function.Function {
	return []func() function.Function{shellQuote.make, shellJoin.make, systemdUnit.make}
}

var shellQuote = textFunction[string]{
	name:      "shell_quote",
	summary:   "Quotes text as one literal word for a POSIX shell",
	parameter: function.StringParameter{Name: "text", MarkdownDescription: "Any text without a NUL byte."},
	run:       func(text string) (string, error) { return quotable(shellwords.Quote(text)) },
}

var shellJoin = textFunction[[]*string]{
	name:      "shell_join",
	summary:   "Makes a command line for a POSIX shell whose words are exactly the given ones",
	parameter: function.ListParameter{Name: "words", ElementType: types.StringType, MarkdownDescription: "A program and its arguments."},
	run: func(arguments []*string) (string, error) {
		words := make([]string, len(arguments))
		for i, word := range arguments {
			if word == nil {
				return "", fmt.Errorf("word %d is null; drop it with compact()", i+1)
			}
			words[i] = *word
		}
		return quotable(shellwords.Join(words...))
	},
}

func quotable(line string) (string, error) { return line, schemas.CheckText(line) }

// textFunction makes text of one argument.
type textFunction[Argument any] struct {
	name, summary string
	parameter     function.Parameter
	run           func(Argument) (string, error)
}

func (f textFunction[_]) make() function.Function { return f }

func (f textFunction[_]) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = f.name
}

func (f textFunction[_]) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Summary: f.summary, MarkdownDescription: f.summary + ".",
		Parameters: []function.Parameter{f.parameter}, Return: function.StringReturn{},
	}
}

func (f textFunction[Argument]) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var argument Argument
	if resp.Error = req.Arguments.Get(ctx, &argument); resp.Error != nil {
		return
	}
	text, err := f.run(argument)
	if err != nil {
		resp.Error = function.NewArgumentFuncError(0, err.Error())
		return
	}
	resp.Error = resp.Result.Set(ctx, text)
}

var systemdUnit = textFunction[types.Dynamic]{
	name:    "systemd_unit",
	summary: "Formats a systemd unit file or drop-in",
	parameter: function.DynamicParameter{
		Name:                "sections",
		MarkdownDescription: unitfile.Sections + " The data source [`system_systemd_unit`](../data-sources/systemd_unit.md) says how values are written.",
	},
	run: unitfile.Format,
}
