package sshconfig

import (
	"crypto/rsa"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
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
		return slices.DeleteFunc(slices.Clone(usual), func(name string) bool { return Matches(patterns, name) })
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
			if wildcardMatch(pattern, name) && !slices.Contains(permitted, name) {
				permitted = append(permitted, name)
			}
		}
	}
	return permitted
}

// limiters are the setters of Limits.
var limiters = map[string]setter{
	"ciphers":                  always(func(h *Host, l line) { h.Ciphers = Algorithms(l.words[0]) }),
	"macs":                     always(func(h *Host, l line) { h.MACs = Algorithms(l.words[0]) }),
	"kexalgorithms":            always(func(h *Host, l line) { h.KeyExchanges = Algorithms(l.words[0]) }),
	"hostkeyalgorithms":        always(func(h *Host, l line) { h.HostKeys = Algorithms(l.words[0]) }),
	"casignaturealgorithms":    always(func(h *Host, l line) { h.Authorities = Algorithms(l.words[0]) }),
	"pubkeyacceptedalgorithms": always(func(h *Host, l line) { h.UserKeys = Algorithms(l.words[0]) }),
	"revokedhostkeys":          always(func(h *Host, l line) { h.RevokedFiles = l.words }),
	"preferredauthentications": always(func(h *Host, l line) { h.Methods = strings.Split(l.words[0], ",") }),
	"bindaddress":              always(func(h *Host, l line) { h.BindAddress = l.words[0] }),
	"bindinterface":            always(func(h *Host, l line) { h.BindInterface = l.words[0] }),
	"refuseconnection": func(_ *Host, l line) error {
		return fmt.Errorf("RefuseConnection forbids this host: %s", l.words[0])
	},
	"checkhostip": func(h *Host, l line) (err error) {
		h.CheckHostIP, err = choose(l, isYes)
		return err
	},
	"pubkeyauthentication": func(h *Host, l line) (err error) {
		h.NoKeys, err = choose(l, map[string]bool{"yes": false, "true": false, "unbound": false, "host-bound": false, "no": true, "false": true})
		return err
	},
	"passwordauthentication": func(h *Host, l line) error {
		yes, err := choose(l, isYes)
		h.NoPassword = h.NoPassword || !yes
		return err
	},
	"kbdinteractiveauthentication": func(h *Host, l line) error {
		yes, err := choose(l, isYes)
		h.NoPrompts = h.NoPrompts || !yes
		return err
	},
	"numberofpasswordprompts": func(h *Host, l line) error {
		count, err := number(l)
		if count == 0 {
			h.NoPassword, h.NoPrompts = true, true
		}
		return err
	},
	"requiredrsasize": func(h *Host, l line) (err error) {
		h.RSABits, err = number(l)
		return err
	},
	"addressfamily": func(h *Host, l line) (err error) {
		h.Network, err = choose(l, map[string]string{"any": "", "inet": "tcp4", "inet6": "tcp6"})
		return err
	},
	"rekeylimit": func(h *Host, l line) (err error) {
		h.RekeyBytes, err = parseSize(l.words[0])
		return err
	},
}

func number(l line) (int, error) {
	n, err := strconv.ParseUint(l.words[0], 10, 31)
	if err != nil {
		return 0, fmt.Errorf("the value of %s is not a number", l.keyword)
	}
	return int(n), nil
}

var size = regexp.MustCompile(`^(\d{1,12}(?:\.\d+)?)([bkmgt]?)$`)

func parseSize(text string) (uint64, error) {
	text = strings.ToLower(text)
	if text == "default" || text == "none" {
		return 0, nil
	}
	parts := size.FindStringSubmatch(text)
	if parts == nil {
		return 0, errors.New("the limit is not a size, such as 1G")
	}
	count, _ := strconv.ParseFloat(parts[1], 64) // The pattern admits only numbers.
	unit := 1 << (10 * strings.Index("bkmgt", parts[2]))
	return uint64(min(count*float64(unit), 1<<62)), nil
}
