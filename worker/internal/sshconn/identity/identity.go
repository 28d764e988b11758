// Package identity turns login settings into the keys and passwords to offer to a host.
package identity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

// Credentials is what a login may draw on. Paths are expanded already.
type Credentials struct {
	PrivateKey     string
	PrivateKeyFile string
	Passphrase     string
	// Certificate is the text of one, or its path.
	Certificate string
	Password    string

	// IdentityFiles come from the SSH client configuration, and may be missing.
	IdentityFiles []string
	// DefaultFiles are tried last, after the agent.
	DefaultFiles     []string
	CertificateFiles []string

	AgentSocket string
	// WholeAgent offers every key of the agent, not only those that the files name.
	WholeAgent bool
}

// Ring keeps keys decoded. It is safe for concurrent use.
type Ring struct {
	keys       sync.Map
	agentTurns chan struct{}
}

// NewRing returns an empty ring.
func NewRing() *Ring { return &Ring{agentTurns: make(chan struct{}, agentCalls)} }

// Forget drops the decoded keys.
func (r *Ring) Forget() { r.keys.Clear() }

// Offer is what one login puts to the host, in order.
type Offer struct {
	signers  []ssh.Signer
	password string
	limits   sshconfig.Limits
	// keysFirst is set when the settings name a key. Otherwise a password leads, so that stray
	// keys cannot use up the host's MaxAuthTries.
	keysFirst bool

	held         []ssh.Signer
	certificates []*ssh.Certificate
	// offered and notes explain a refusal.
	offered, notes []string

	// Started and PasswordSent say how far the login got.
	Started, PasswordSent bool
	// AgentError is why the agent did not sign with a key that the host would have taken.
	AgentError error
}

// Offer loads the credentials. ctx and timeout bound the calls to the agent, now and during the login.
func (r *Ring) Offer(ctx context.Context, c Credentials, limits sshconfig.Limits, timeout time.Duration) (*Offer, error) {
	o := &Offer{password: c.Password, limits: limits}
	named, err := r.namedKeys(c)
	if err != nil {
		return nil, err
	}
	o.keysFirst = len(named) > 0
	needsAgent := c.WholeAgent || !o.keysFirst || slices.ContainsFunc(named, func(k key) bool { return k.signer == nil })
	if needsAgent && c.AgentSocket != "" {
		if o.held, err = (agentClient{ctx, c.AgentSocket, timeout, r.agentTurns, &o.AgentError}).signers(); err != nil {
			o.note("the agent does not answer: %v", err)
		}
	}
	chosen, err := o.loadCertificates(c)
	if err != nil {
		return nil, err
	}
	for _, k := range named {
		if !o.addKey(k) {
			return nil, schemas.Failf(schemas.CodeLogin, "cannot use the key in %s: %v", k.name, k.err)
		}
	}
	o.addFiles(r, c.IdentityFiles, c.Passphrase, true)
	if c.WholeAgent {
		for _, signer := range o.held {
			o.add("the agent's keys", signer)
		}
	}
	o.addFiles(r, c.DefaultFiles, c.Passphrase, false)
	if chosen != nil && !o.has(chosen) {
		return nil, schemas.Failf(schemas.CodeLogin, "ssh.certificate belongs to none of the keys; set ssh.private_key_file to the key that it certifies")
	}
	return o, nil
}

func (r *Ring) namedKeys(c Credentials) ([]key, error) {
	var named []key
	if c.PrivateKey != "" {
		named = append(named, r.parse("ssh.private_key", []byte(c.PrivateKey), c.Passphrase))
	}
	if c.PrivateKeyFile != "" {
		k := r.read(c.PrivateKeyFile, c.Passphrase)
		if k.public == nil && looksLikeKey(c.PrivateKeyFile) {
			return nil, schemas.Failf(schemas.CodeInvalid, "ssh.private_key_file is not a path; give the text of a key in ssh.private_key")
		}
		named = append(named, k)
	}
	return named, nil
}

// loadCertificates returns the one that the settings name, if any.
func (o *Offer) loadCertificates(c Credentials) (chosen *ssh.Certificate, err error) {
	if c.Certificate != "" {
		if chosen, err = readCertificate(c.Certificate); err != nil {
			return nil, schemas.Failf(schemas.CodeLogin, "cannot use ssh.certificate: %v; give the text or the path of a -cert.pub file", err)
		}
		o.certificates = append(o.certificates, chosen)
	}
	for _, path := range c.CertificateFiles {
		if certificate, err := readCertificate(path); err != nil {
			o.note("cannot use %s: %v", path, err)
		} else {
			o.certificates = append(o.certificates, certificate)
		}
	}
	for _, path := range slices.Concat([]string{c.PrivateKeyFile}, c.IdentityFiles, c.DefaultFiles) {
		if path == "" {
			continue
		}
		if certificate, err := readCertificate(strings.TrimSuffix(path, ".pub") + "-cert.pub"); err == nil {
			o.certificates = append(o.certificates, certificate)
		}
	}
	return chosen, nil
}

func (o *Offer) addFiles(r *Ring, paths []string, passphrase string, expected bool) {
	for _, path := range paths {
		if k := r.read(path, passphrase); !o.addKey(k) && (expected || !errors.Is(k.err, fs.ErrNotExist)) {
			o.note("cannot use %s: %v", path, k.err)
		}
	}
}

// addKey reports whether the key can sign, by itself or through the agent.
func (o *Offer) addKey(k key) bool {
	usable := k.signer != nil
	if usable {
		o.add(k.name, k.signer)
	}
	for _, held := range o.held {
		if sameKey(held.PublicKey(), k.public) || certifies(held.PublicKey(), k.public) {
			o.add(k.name, held)
			usable = true
		}
	}
	return usable
}

// add offers a key's certificates, and then the key.
func (o *Offer) add(name string, signer ssh.Signer) {
	for _, certificate := range o.certificates {
		if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
			o.add("a certificate", certified)
		}
	}
	if o.has(signer.PublicKey()) {
		return
	}
	if certificate, ok := signer.PublicKey().(*ssh.Certificate); ok && expired(certificate) {
		o.note("the certificate %q has expired", certificate.KeyId)
	}
	if signer = o.within(signer); signer == nil {
		o.note("the SSH client configuration forbids the algorithm or size of %s", name)
		return
	}
	o.signers = append(o.signers, signer)
	if !slices.Contains(o.offered, name) {
		o.offered = append(o.offered, name)
	}
}

func (o *Offer) has(key ssh.PublicKey) bool {
	return slices.ContainsFunc(o.signers, func(signer ssh.Signer) bool { return sameKey(signer.PublicKey(), key) })
}

func (o *Offer) note(format string, args ...any) {
	o.notes = append(o.notes, fmt.Sprintf(format, args...))
}
