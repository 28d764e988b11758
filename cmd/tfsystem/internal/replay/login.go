package replay

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

// Login says how to get into a host. It overrides the provider block.
type Login struct {
	Address, Pool, User, HostKey      string
	KeyFile, ConfigFile, SudoPassword string
	AcceptNewKey, NoSudo              bool
}

// Amend gives the recipient an Access of its own, with what is set.
func (l *Login) Amend(recipient *broker.Recipient) error {
	target, access := &recipient.Target, *recipient.Access
	target.Address, target.Pool = cmp.Or(l.Address, target.Address), cmp.Or(l.Pool, target.Pool)
	endpoint, err := schemas.ParseEndpoint(cmp.Or(target.Address, target.Host))
	if err != nil {
		return err
	}
	if l.User != "" {
		// A user in the address overrides any other.
		target.Address = l.User + "@" + strings.TrimPrefix(cmp.Or(target.Address, target.Host), endpoint.User+"@")
	}
	ssh := &access.SSH
	ssh.ConfigFile, ssh.HostKey = cmp.Or(l.ConfigFile, ssh.ConfigFile), cmp.Or(l.HostKey, ssh.HostKey)
	if l.AcceptNewKey {
		if l.HostKey != "" {
			return errors.New("--accept-new-host-key cannot be used with --host-key")
		}
		ssh.HostKeyPolicy, ssh.HostKey = schemas.Off, ""
	}
	access.SudoPassword = cmp.Or(l.SudoPassword, access.SudoPassword)
	if l.KeyFile != "" {
		ssh.PrivateKey, ssh.Certificate = "", ""
		ssh.PrivateKeyFile, err = filepath.Abs(l.KeyFile) // A certificate may lie beside it.
	}
	recipient.Access = &access
	return err
}

// loginAdvice names the flags that stand for the provider's settings, which a worker's messages speak of.
var loginAdvice = map[schemas.Code]string{
	schemas.CodeHostKey:     "\nFor a replay, pass --host-key or --accept-new-host-key.",
	schemas.CodeLogin:       "\nFor a replay, pass --user, --private-key-file or --ssh-config.",
	schemas.CodeSudo:        "\nFor a replay, pass --sudo-password-file or --no-sudo.",
	schemas.CodeUnreachable: "\nFor a replay, pass --address or --ssh-config.",
}
