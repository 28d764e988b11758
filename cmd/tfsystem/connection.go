package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
)

// connection holds the flags of every command that talks to a shared queue.
type connection struct{ server, keys, credentials, caFile string }

func (c *connection) addFlags(command *cobra.Command, role keys.Role) {
	flags := command.Flags()
	flags.StringVar(&c.server, "server", "", "the brokers' `URLs`, with commas between (default $"+broker.URLVariable+")")
	flags.StringVar(&c.keys, "keys", "", "the `folder` of a role's keys, such as keys/"+string(role)+" (default $"+broker.KeysVariable+")")
	flags.StringVar(&c.credentials, "credentials", "", "a NATS .creds `file`, in place of the login in --keys")
	flags.StringVar(&c.caFile, "ca-file", "", "a `file` of certificates that vouch for the brokers, in place of the authority in --keys")
}

// remote reads the variables late, so that the help cannot show a password from the URL.
func (c connection) remote() (broker.Remote, error) {
	remote := broker.Remote{
		URL: cmp.Or(c.server, os.Getenv(broker.URLVariable)), Keys: keys.Folder(cmp.Or(c.keys, os.Getenv(broker.KeysVariable))),
		CredentialsFile: c.credentials, CAFile: c.caFile,
	}
	switch {
	case remote.URL == "":
		return remote, errors.New("name the broker with --server or " + broker.URLVariable)
	case remote.Keys == "" && remote.CredentialsFile == "":
		return remote, errors.New("name a folder of keys with --keys or " + broker.KeysVariable)
	}
	return remote, nil
}
