package identity

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// defaultMaxAuthTries is how many refused keys sshd puts up with.
const defaultMaxAuthTries = 6

var errPasswordSpent = errors.New("the password was sent already")

// Methods returns the ways to log in, for one handshake.
func (o *Offer) Methods() []ssh.AuthMethod {
	keys := ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
		o.Started = true
		return o.signers, nil
	})
	if o.password == "" {
		return []ssh.AuthMethod{keys}
	}
	password, prompts := ssh.PasswordCallback(o.spendPassword), ssh.KeyboardInteractive(o.answer)
	if o.keysFirst {
		return []ssh.AuthMethod{keys, password, prompts}
	}
	return []ssh.AuthMethod{password, prompts, keys}
}

// spendPassword gives the password out once: a wrong one counts towards locking the account.
func (o *Offer) spendPassword() (string, error) {
	if o.PasswordSent {
		return "", errPasswordSpent
	}
	o.Started, o.PasswordSent = true, true
	return o.password, nil
}

func (o *Offer) answer(_, _ string, questions []string, echoed []bool) ([]string, error) {
	if len(questions) == 0 {
		return nil, nil
	}
	if len(questions) > 1 || echoed[0] {
		o.note("the host asks for more than a password")
		return nil, errors.New("a prompt cannot be answered")
	}
	password, err := o.spendPassword()
	return []string{password}, err
}

// Explain says what a host has refused, and what to do about it.
func (o *Offer) Explain() string {
	offered, notes := slices.Clone(o.offered), slices.Clone(o.notes)
	if o.PasswordSent {
		offered = append(offered, "the password")
	} else if o.password != "" {
		notes = append(notes, "the host did not ask for the password")
	}
	summary, wayOut := "offered "+strings.Join(offered, ", "), "check ssh.user and that account's keys or password"
	if len(offered) == 0 {
		summary, wayOut = "there was no key to offer", "set ssh.private_key_file or ssh.password, or add a key to the agent"
	} else if len(o.signers) > defaultMaxAuthTries {
		wayOut = "hosts stop listening after a few keys (MaxAuthTries), so name the right one in ssh.private_key_file"
	}
	return strings.Join(slices.Concat([]string{summary}, notes, []string{wayOut}), "; ")
}
