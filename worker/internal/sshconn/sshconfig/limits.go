package sshconfig

import (
	"crypto/rsa"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas/sshsyntax"
)

// Limits is what the configuration forbids: ways to a host, keys to trust, and ways to log in.
type Limits struct {
	Ciphers, MACs, KeyExchanges Algorithms
	// HostKeys are the algorithms of a host's key, Authorities of the signature on its certificate, and UserKeys of ours.
	HostKeys, Authorities, UserKeys Algorithms
	// RSABits is the least size of an RSA key, or 0 for ssh's own.
	RSABits      int
	RekeyBytes   uint64
	RevokedFiles []string
	CheckHostIP  bool

	NoKeys, NoPassword, NoPrompts bool
	// Methods are the only ways to log in, unless that is nil.
	Methods []string

	// Network is empty, "tcp4" or "tcp6".
	Network, BindAddress, BindInterface string
}

// LeastRSABits is the size of the smallest RSA key that may be used.
func (l Limits) LeastRSABits() int { return max(l.RSABits, 1024) }

// IsLargeEnough reports whether a key, or the one that a certificate certifies, is no RSA key below that size.
func (l Limits) IsLargeEnough(key ssh.PublicKey) bool {
	if !strings.HasPrefix(key.Type(), ssh.KeyAlgoRSA) {
		return true
	}
	key, _ = ssh.ParsePublicKey(key.Marshal()) // An agent's key is only bytes.
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	known, ok := key.(ssh.CryptoPublicKey)
	return ok && known.CryptoPublicKey().(*rsa.PublicKey).N.BitLen() >= l.LeastRSABits()
}

// Permits reports whether a method of logging in, by its name in the protocol, may be tried.
func (l Limits) Permits(method string) bool {
	forbidden := map[string]bool{"publickey": l.NoKeys, "password": l.NoPassword, "keyboard-interactive": l.NoPrompts}
	return !forbidden[method] && (l.Methods == nil || slices.Contains(l.Methods, method))
}

// Algorithms is a list of patterns. With a leading +, - or ^ it adds to the usual ones, takes from them, or goes before them.
type Algorithms string

// Of returns the algorithms that the list permits, in its order. Those of more count only if it asks for them.
func (a Algorithms) Of(usual []string, more ...string) []string {
	if a == "" {
		return usual
	}
	patterns := strings.Split(string(a[1:]), ",")
	switch a[0] {
	case '-':
		return slices.DeleteFunc(slices.Clone(usual), func(name string) bool { return sshsyntax.Matches(patterns, name) })
	case '+':
		patterns = slices.Concat(usual, patterns)
	case '^':
		patterns = slices.Concat(patterns, usual)
	default:
		patterns = strings.Split(string(a), ",")
	}
	var permitted []string
	for _, pattern := range patterns {
		for _, name := range slices.Concat(usual, more) {
			if sshsyntax.MatchesOne(pattern, name) && !slices.Contains(permitted, name) {
				permitted = append(permitted, name)
			}
		}
	}
	return permitted
}
