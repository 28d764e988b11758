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

// replayLogin holds the flags that say how to get into a host. The history keeps no credentials.
type replayLogin struct {
	address, pool, user, hostKey          string
	keyFile, configFile, sudoPasswordFile string
	acceptNewKey, noSudo                  bool
}

func (l *replayLogin) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&l.address, "address", "", "dial this `[user@]name[:port]` (default the recorded address)")
	flags.StringVar(&l.pool, "pool", "", "the `pool` of workers that reach the host (default the recorded one)")
	flags.StringVar(&l.user, "user", "", "log in as this `user`")
	flags.StringVar(&l.keyFile, "private-key-file", "", "log in with the key in this `file`")
	flags.StringVar(&l.configFile, "ssh-config", "", "an SSH client configuration `file`, on the worker's machine")
	flags.StringVar(&l.sudoPasswordFile, "sudo-password-file", "", "a `file` that holds the password for sudo")
	flags.BoolVar(&l.noSudo, "no-sudo", false, "use no sudo, where the recorded jobs did")
	flags.StringVar(&l.hostKey, "host-key", "", "trust this host `key` or SHA256 fingerprint, and no other")
	flags.BoolVar(&l.acceptNewKey, "accept-new-host-key", false, "trust whatever key the host shows first, for this replay only")
}

func (l *replayLogin) recipient(target schemas.Target, remoteWorkers bool) (recipient broker.Recipient, err error) {
	target.Address, target.Pool = cmp.Or(l.address, target.Address), cmp.Or(l.pool, target.Pool)
	endpoint, err := schemas.ParseEndpoint(cmp.Or(target.Address, target.Host))
	if err != nil {
		return recipient, err
	}
	if l.user != "" {
		// A user in the address outranks any other.
		target.Address = l.user + "@" + strings.TrimPrefix(cmp.Or(target.Address, target.Host), endpoint.User+"@")
	}
	access := &schemas.Access{SSH: schemas.SSH{ConfigFile: l.configFile, HostKey: l.hostKey}}
	if l.acceptNewKey {
		if l.hostKey != "" {
			return recipient, errors.New("--accept-new-host-key does not go with --host-key")
		}
		access.SSH.HostKeyPolicy = schemas.Off
	}
	if access.SudoPassword, err = readSecretFile("--sudo-password-file", l.sudoPasswordFile); err != nil {
		return recipient, err
	}
	key, err := readSecretFile("--private-key-file", l.keyFile)
	if err == nil && key != "" && remoteWorkers {
		access.SSH.PrivateKey = key + "\n"
	} else if err == nil && key != "" {
		access.SSH.PrivateKeyFile, err = filepath.Abs(l.keyFile) // A certificate may lie beside it.
	}
	return broker.Recipient{Target: target, Access: access}, err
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
