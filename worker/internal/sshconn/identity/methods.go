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
	byName := map[string]ssh.AuthMethod{
		"publickey": keys, "password": ssh.PasswordCallback(o.spendPassword), "keyboard-interactive": ssh.KeyboardInteractive(o.answer),
	}
	var methods []ssh.AuthMethod
	for _, name := range o.methodNames() {
		if o.limits.Permits(name) {
			methods = append(methods, byName[name])
		}
	}
	return methods
}

func (o *Offer) methodNames() []string {
	switch {
	case o.password == "":
		return []string{"publickey"}
	case o.keysFirst:
		return []string{"publickey", "password", "keyboard-interactive"}
	}
	return []string{"password", "keyboard-interactive", "publickey"}
}

// within keeps a signer to the algorithms that the client configuration permits. It is nil if there are none.
func (o *Offer) within(signer ssh.Signer) ssh.Signer {
	key := signer.PublicKey()
	suffix, isRSA := strings.CutPrefix(key.Type(), ssh.KeyAlgoRSA)
	switch {
	case !o.limits.IsLargeEnough(key):
		return nil
	case o.limits.UserKeys == "", !isRSA && len(o.limits.UserKeys.Of([]string{key.Type()})) > 0:
		return signer
	}
	// An RSA key has three, whose names for a certificate end as its type does.
	permitted := o.limits.UserKeys.Of([]string{ssh.KeyAlgoRSASHA512 + suffix, ssh.KeyAlgoRSASHA256 + suffix}, ssh.KeyAlgoRSA+suffix)
	flexible, can := signer.(ssh.AlgorithmSigner)
	if !isRSA || !can {
		return nil
	}
	for i, name := range permitted {
		permitted[i] = strings.TrimSuffix(name, suffix)
	}
	limited, err := ssh.NewSignerWithAlgorithms(flexible, permitted)
	if err != nil {
		return nil
	}
	return limited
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
	forbidden := slices.DeleteFunc(o.methodNames(), o.limits.Permits)
	if len(forbidden) > 0 {
		notes = append(notes, "the SSH client configuration forbids "+strings.Join(forbidden, " and "))
	}
	if slices.Contains(forbidden, "publickey") {
		offered = nil
	}
	if o.PasswordSent {
		offered = append(offered, "the password")
	} else if o.password != "" && len(forbidden) == 0 {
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
