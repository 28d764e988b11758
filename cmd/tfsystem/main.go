// Command tfsystem installs the provider, writes configuration from what hosts hold, reads the history,
// and runs the brokers and workers of a shared queue.
package main

import (
	"os"

	"terraform.local/tfsystem/cmd/tfsystem/internal/cli"
)

func main() { os.Exit(cli.Main()) }
