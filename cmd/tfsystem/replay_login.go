package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

// replayLogin holds the flags that say how to get into a host. They outrank the provider block.
type replayLogin struct {
	address, pool, user, hostKey          string
	keyFile, configFile, sudoPasswordFile string
	acceptNewKey, noSudo                  bool
}

func (l *replayLogin) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&l.address, "address", "", "dial this `[user@]name[:port]` (default the inventory's address, or the recorded one)")
	flags.StringVar(&l.pool, "pool", "", "the `pool` of workers that reach the host (default the inventory's, or the recorded one)")
	flags.StringVar(&l.user, "user", "", "log in as this `user`")
	flags.StringVar(&l.keyFile, "private-key-file", "", "log in with the key in this `file`")
	flags.StringVar(&l.configFile, "ssh-config", "", "an SSH client configuration `file`, on the worker's machine")
	flags.StringVar(&l.sudoPasswordFile, "sudo-password-file", "", "a `file` that holds the password for sudo")
	flags.BoolVar(&l.noSudo, "no-sudo", false, "use no sudo, where the recorded jobs did")
	flags.StringVar(&l.hostKey, "host-key", "", "trust this host `key` or SHA256 fingerprint, and no other")
	flags.BoolVar(&l.acceptNewKey, "accept-new-host-key", false, "trust whatever key the host shows first, for this replay only")
}

func (l *replayLogin) amend(recipient *broker.Recipient) error {
	target, access := &recipient.Target, *recipient.Access
	target.Address, target.Pool = cmp.Or(l.address, target.Address), cmp.Or(l.pool, target.Pool)
	endpoint, err := schemas.ParseEndpoint(cmp.Or(target.Address, target.Host))
	if err != nil {
		return err
	}
	if l.user != "" {
		// A user in the address outranks any other.
		target.Address = l.user + "@" + strings.TrimPrefix(cmp.Or(target.Address, target.Host), endpoint.User+"@")
	}
	ssh := &access.SSH
	ssh.ConfigFile, ssh.HostKey = cmp.Or(l.configFile, ssh.ConfigFile), cmp.Or(l.hostKey, ssh.HostKey)
	if l.acceptNewKey {
		if l.hostKey != "" {
			return errors.New("--accept-new-host-key does not go with --host-key")
		}
		ssh.HostKeyPolicy, ssh.HostKey = schemas.Off, ""
	}
	password, err := readSecretFile("--sudo-password-file", l.sudoPasswordFile)
	if err != nil {
		return err
	}
	access.SudoPassword = cmp.Or(password, access.SudoPassword)
	key, err := readSecretFile("--private-key-file", l.keyFile)
	if key != "" {
		ssh.PrivateKey, ssh.Certificate = "", ""
		ssh.PrivateKeyFile, err = filepath.Abs(l.keyFile) // A certificate may lie beside it.
	}
	recipient.Access = &access
	return err
}

// readSecretFile refuses an empty file, which would read as a flag that was not given.
func readSecretFile(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	secret := strings.TrimRight(string(content), "\r\n")
	if secret == "" {
		return "", fmt.Errorf("%s: %s is empty", flag, path)
	}
	return secret, nil
}

// loginAdvice names the flags that stand for the provider's settings, which a worker's messages speak of.
func loginAdvice(code schemas.Code) string {
	switch code {
	case schemas.CodeHostKey:
		return "\nFor a replay, pass --host-key or --accept-new-host-key."
	case schemas.CodeLogin:
		return "\nFor a replay, pass --user, --private-key-file or --ssh-config."
	case schemas.CodeSudo:
		return "\nFor a replay, pass --sudo-password-file or --no-sudo."
	case schemas.CodeUnreachable:
		return "\nFor a replay, pass --address or --ssh-config."
	}
	return ""
}
