// Package hostkeys decides whether the key that a host shows is to be trusted.
//
// It takes names and lines from skeema/knownhosts, but keeps an index of its own. That library's
// database refuses a whole file over one line that ssh would pass over, scans every line for every
// host, and cannot take in the lines that a run adds without reading the file again.
package hostkeys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/shellwords"
	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

// Trust is what the user's settings say about one host's key.
type Trust struct {
	Name string
	Port int
	// Alias replaces name and port in known_hosts.
	Alias      string
	InstanceID string
	Policy     schemas.HostKeyPolicy
	Pins       string
	// UserFiles are known_hosts files. New keys go to the first.
	UserFiles   []string
	GlobalFiles []string
	// Via sets the host's Register apart from that of the same name on other routes.
	Via string
	// Command may be nil.
	Command *sshconfig.KnownHostsCommand
	Limits  sshconfig.Limits
}

// Address is where the host listens.
func (t Trust) Address() string { return net.JoinHostPort(t.Name, strconv.Itoa(t.Port)) }

// names lists what known_hosts may call the host. Any of them can vouch for a key, but only the
// first can speak against one: the others may belong to an earlier instance or another port.
func (t Trust) names() []string {
	name, port := strings.ToLower(t.Name), strconv.Itoa(t.Port)
	if t.Alias != "" {
		name, port = t.Alias, "22"
	}
	var names []string
	if t.InstanceID != "" {
		names = append(names, knownhosts.Normalize(net.JoinHostPort(escape(name)+"+"+escape(t.InstanceID), port)))
	}
	if sshName := knownhosts.Normalize(net.JoinHostPort(name, port)); strings.ContainsAny(name, " \t,*?!|#@") {
		return append(names, knownhosts.Normalize(net.JoinHostPort(escape(name), port)))
	} else if t.Alias == "" && sshName != name {
		names = append(names, sshName)
	}
	return append(names, name)
}

// escape leaves nothing that known_hosts would read as a pattern or a separator, or fold in case.
func escape(text string) string {
	var out strings.Builder
	for _, char := range []byte(text) {
		if 'a' <= char && char <= 'z' || '0' <= char && char <= '9' || strings.IndexByte(".-_", char) >= 0 {
			out.WriteByte(char)
		} else {
			fmt.Fprintf(&out, "%%%02x", char)
		}
	}
	return out.String()
}

// Store keeps known_hosts files parsed. The zero value is ready to use.
type Store struct {
	// Registers, if set, is where new keys are kept. The files are then only read.
	Registers func(name string) Register
	files     sync.Map
}

func (s *Store) file(path string) *file {
	f, ok := s.files.Load(path)
	if !ok {
		f, _ = s.files.LoadOrStore(path, &file{path: path, unsaved: map[string][]entry{}})
	}
	return f.(*file)
}

// Check verifies the key of one host for one dial.
type Check struct {
	trust  Trust
	expect Expectation
	name   string
	pins   []pin
	// own are the keys under the host's first name, and vouching the user's keys under any name.
	own, vouching []entry
	authorities   []entry
	revoked       []ssh.PublicKey
	files         []*file
	// userFile takes new keys. It is nil if the user keeps none.
	userFile *file
	// register takes its place in a shared store.
	register Register
	// shown holds the algorithms of the keys that the host has shown so far.
	shown []string
}

// Prepare gathers what is known about a host.
func (s *Store) Prepare(ctx context.Context, trust Trust, expect Expectation) (*Check, error) {
	pins, err := parsePins(trust.Pins)
	if err != nil {
		return nil, err
	}
	names := trust.names()
	c := &Check{trust: trust, expect: expect, name: names[0], pins: pins}
	if trust.Policy == schemas.Off {
		return c, nil
	}
	if s.Registers == nil && len(trust.UserFiles) > 0 && trust.UserFiles[0] != os.DevNull {
		c.userFile = s.file(trust.UserFiles[0])
	}
	for _, path := range slices.Concat(trust.UserFiles, trust.GlobalFiles) {
		c.files = append(c.files, s.file(path))
		if err := c.gather(s.file(path), names); err != nil {
			return nil, schemas.Failf(schemas.CodeHostKey, "cannot read the known hosts: %v; correct that, or set ssh.known_hosts_file", err)
		}
	}
	if err := c.ask(ctx, nil); err != nil {
		return nil, err
	}
	if s.Registers != nil && c.pins == nil && len(c.own) == 0 {
		c.register = s.Registers(trust.Via + c.name)
		c.own, err = readRegister(ctx, c.register)
	}
	return c, err
}

func (c *Check) gather(f *file, names []string) error {
	for i, name := range names {
		entries, revoked, err := f.lookup(name)
		if err != nil {
			return err
		}
		if i == 0 {
			c.revoked = append(c.revoked, revoked...)
		}
		c.note(entries, i == 0)
	}
	return nil
}

func (c *Check) note(entries []entry, own bool) {
	for _, e := range entries {
		if e.authority {
			c.authorities = append(c.authorities, e)
			continue
		}
		if own {
			c.own = append(c.own, e)
		}
		if !e.learnt {
			c.vouching = append(c.vouching, e)
		}
	}
}

// Algorithms lists the host key algorithms to offer. A host with several keys shows the first
// that it has, so those that could be recognised lead.
func (c *Check) Algorithms() []string {
	var order []string
	knownType, _, _ := strings.Cut(c.expect.Known.HostKey, " ")
	if c.expect.Only {
		order = algorithmsOf(knownType)
	}
	for _, p := range c.pins {
		order = append(order, algorithmsOf(p.keyType)...)
	}
	if len(c.authorities) > 0 && c.pins == nil {
		order = append(order, certificateAlgorithms...)
	}
	// Among the keys on file, the one that the state remembers keeps the machine's identity steady.
	if len(c.own) == 0 && c.trust.Policy != schemas.Strict || slices.ContainsFunc(c.own, func(e entry) bool { return e.learnt || e.key.Type() == knownType }) {
		order = append(order, algorithmsOf(knownType)...)
	}
	for _, e := range slices.Concat(c.own, c.vouching) {
		order = append(order, algorithmsOf(e.key.Type())...)
	}
	supported := c.trust.Limits.HostKeys.Of(slices.Concat(keyAlgorithms, certificateAlgorithms), ssh.KeyAlgoRSA)
	var offer []string
	for _, algorithm := range append(order, supported...) {
		if slices.Contains(supported, algorithm) && !slices.Contains(offer, algorithm) && !slices.Contains(c.shown, algorithm) {
			offer = append(offer, algorithm)
		}
	}
	return offer
}

// AskForAnother reports, after a refusal, whether a key of another type might be the pinned one,
// since a fingerprint does not tell its type. If so, Algorithms now leaves out what was shown.
func (c *Check) AskForAnother(refused ssh.PublicKey) bool {
	if c.expect.Only || !slices.ContainsFunc(c.pins, func(p pin) bool { return p.keyType == "" }) {
		return false
	}
	c.shown = slices.Concat(c.shown, algorithmsOf(refused.Type()), certificateAlgorithms)
	return len(c.Algorithms()) > 0
}

// Verify judges the key that the host showed, and remembers it if it is new and acceptable.
// ip is the address that answered, or empty behind a proxy.
func (c *Check) Verify(ctx context.Context, shown ssh.PublicKey, ip string) (Verdict, error) {
	if err := c.ask(ctx, shown); err != nil {
		return Verdict{}, err
	}
	if err := cmp.Or(c.checkLimits(ctx, shown), c.checkAddress(shown, ip)); err != nil {
		return Verdict{}, err
	}
	verdict := c.judge(shown)
	if err := verdict.Admit(c.expect); err != nil {
		return verdict, err
	}
	var err error
	switch {
	case verdict.vouched || verdict.refusal != nil || len(c.own) > 0:
		return verdict, verdict.Admit(c.expect)
	case c.register != nil:
		c.own, err = addToRegister(ctx, c.register, plain(shown))
	case c.userFile != nil:
		c.own = c.userFile.learn(c.name, plain(shown))
	}
	verdict = c.judge(shown)
	return verdict, cmp.Or(err, verdict.Admit(c.expect))
}

func (c *Check) judge(shown ssh.PublicKey) Verdict {
	key := plain(shown)
	v := Verdict{Machine: schemas.Machine{Address: c.trust.Address(), HostKey: describe(key)}}
	if c.userFile != nil && c.trust.InstanceID == "" {
		v.forget = c.forgetCommand(c.userFile.path)
	}
	refuse := func(format string, args ...any) {
		v.refusal = schemas.Failf(schemas.CodeHostKey, "the host key of %s is %s, %s", v.Machine.Address, v.Machine.HostKey, fmt.Sprintf(format, args...))
	}
	holdsKey := func(e entry) bool { return equal(e.key, key) }
	certified, flaw := c.certified(shown)
	switch {
	case c.pins != nil:
		if v.vouched = slices.ContainsFunc(c.pins, func(p pin) bool { return p.fingerprint == ssh.FingerprintSHA256(key) }); !v.vouched {
			refuse("not the one in ssh.host_key; if the host was rebuilt, update that setting")
		}
	case c.trust.Policy == schemas.Off, certified, slices.ContainsFunc(c.vouching, holdsKey):
		v.vouched = true
	case slices.ContainsFunc(c.own, holdsKey):
	case flaw != nil:
		refuse("and its certificate is not valid (%v); sign the key anew", flaw)
	case len(c.own) > 0:
		sameType := slices.IndexFunc(c.own, func(e entry) bool { return e.key.Type() == key.Type() })
		v.otherType = sameType < 0 && !slices.ContainsFunc(c.own, func(e entry) bool { return !e.learnt })
		refuse("but %s", c.conflict(c.own[max(sameType, 0)]))
	case c.trust.Policy == schemas.Strict:
		refuse("which is not known, and the policy is strict; check the key, then add it to known_hosts or set ssh.host_key")
	}
	return v
}

// certified reports whether a known authority stands behind the key, or what spoils its word.
func (c *Check) certified(shown ssh.PublicKey) (bool, error) {
	certificate, ok := shown.(*ssh.Certificate)
	if !ok || certificate.CertType != ssh.HostCert ||
		!slices.ContainsFunc(c.authorities, func(e entry) bool { return equal(e.key, certificate.SignatureKey) }) {
		return false, nil
	}
	limits, algorithm := c.trust.Limits, certificate.Signature.Format
	if !slices.Contains(limits.Authorities.Of(signatureAlgorithms, ssh.KeyAlgoRSA), algorithm) {
		return false, fmt.Errorf("CASignatureAlgorithms does not permit %s", algorithm)
	}
	if !limits.IsLargeEnough(certificate.SignatureKey) {
		return false, errors.New("the authority's key is below RequiredRSASize")
	}
	err := new(ssh.CertChecker).CheckCert(cmp.Or(c.trust.Alias, c.trust.Name), certificate)
	return err == nil, err
}

func (c *Check) conflict(e entry) string {
	const warning = "someone may be intercepting the connection. If the host was rebuilt,"
	if e.printed {
		return fmt.Sprintf("the KnownHostsCommand gives %s; %s correct what that command reads", describe(e.key), warning)
	}
	if e.pooled {
		return fmt.Sprintf("the pool's workers accepted %s; %s %s", describe(e.key), warning, acceptAnew)
	}
	if e.line == 0 {
		return fmt.Sprintf("it was %s earlier; %s set ssh.host_key to the new key", describe(e.key), warning)
	}
	return fmt.Sprintf("%s:%d has %s; %s run `%s`, or give it a new instance_id in inventory",
		e.path, e.line, describe(e.key), warning, c.forgetCommand(e.path))
}

func (c *Check) forgetCommand(path string) string {
	return "ssh-keygen -f " + shellwords.Quote(path) + " -R " + shellwords.Quote(c.name)
}
