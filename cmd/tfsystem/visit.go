package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// hostVisit is one job for one host, which is reached as the module in the current folder says.
type hostVisit struct {
	workspace workspace
	sudo      bool
}

func (v *hostVisit) addFlags(command *cobra.Command) {
	v.workspace.addLoginFlags(command)
	command.Flags().BoolVar(&v.sudo, "sudo", false, "act as root, through sudo (default the provider's)")
}

// ask decodes the state that the job finds into found, unless that is nil.
func (v *hostVisit) ask(command *cobra.Command, host string, request broker.Request, found any) (result broker.Result, err error) {
	if _, err := schemas.ParseEndpoint(host); err != nil || strings.HasPrefix(host, "@") {
		return result, fmt.Errorf("%q is not one host, as in web1 or deploy@web1:2222", host)
	}
	if err := request.Spec.Validate(); err != nil {
		return result, err
	}
	ctx := command.Context()
	if err := v.workspace.load(ctx); err != nil {
		return result, err
	}
	direct, queue, err := v.workspace.open(ctx)
	if err != nil {
		return result, err
	}
	defer queue.close()
	recipient := direct.Recipient(host)
	if command.Flags().Changed("sudo") {
		recipient.Target.Sudo = v.sudo
	}
	switch result = direct.Run(ctx, recipient, request); {
	case result.Failure != nil:
		if backup, is := request.Spec.(kinds.Backup); is {
			host += ": " + backup.Path
		}
		return result, fmt.Errorf("%s: %w", host, result.Failure)
	case found != nil:
		return result, json.Unmarshal(result.Before, found)
	}
	return result, nil
}
