package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"terraform.local/tfsystem/jobs/all"
)

// completeFlags tells the shell what each flag of the command and its subcommands takes.
// A flag's help already names that, as in "--keys folder".
func completeFlags(command *cobra.Command) {
	var kinds []string
	for _, kind := range all.Kinds() {
		kinds = append(kinds, kind.Name)
	}
	words := map[string][]string{
		"kind":       kinds,
		"status":     strings.Fields(strings.NewReplacer(",", "", " or", "").Replace(statusNames)),
		"run":        {lastRun},
		"log-format": {"text", "json"},
		"log-level":  {"debug", "info", "warn", "error"},
		"engine":     {"terraform", "tofu"},
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		complete := cobra.FixedCompletions(words[flag.Name], cobra.ShellCompDirectiveNoFileComp)
		switch takes, _ := pflag.UnquoteUsage(flag); takes {
		case "file":
			return
		case "folder":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		}
		_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // It fails if the flag has a better one.
	})
	for _, subcommand := range command.Commands() {
		completeFlags(subcommand)
	}
}
