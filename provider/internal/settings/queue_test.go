package settings_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

func TestQueue(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	t.Setenv(broker.URLVariable, "")
	t.Setenv(broker.KeysVariable, "")
	for block, want := range map[string]string{
		`{"queue": {"pool": "dc2"}}`:                                                                   "queue: set url or TFSYSTEM_NATS_URL",
		`{"queue": {"url": "tls://me:secret@a"}}`:                                                      "the queue at tls://a needs a login",
		`{"queue": {"url": "a", "keys": "k"}, "ssh": {"config_file": "c"}}`:                            "ssh.config_file cannot be used",
		`{"queue": {"url": "a", "keys": "k"}, "inventory": {"w": {"ssh": {"known_hosts_file": "h"}}}}`: "inventory: w: ssh.known_hosts_file cannot be used",
	} {
		if _, err := read(t, block); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", block, err, want)
		}
	}
	t.Setenv(broker.KeysVariable, "~/keys")
	if s := mustRead(t, `{"ssh": {"config_file": "c"}}`); s.Queue != nil || s.QueueUnknown {
		t.Errorf("without a URL, the queue is %v", s.Queue)
	}
	t.Setenv(broker.URLVariable, "tls://usual")
	const whole = `{"queue": {"url": "tls://a", "keys": "/k", "credentials_file": "~/c", "ca_file": "~/ca", "pool": "dc1"},
		"inventory": {"near": {}, "far": {"pool": "dc2"}}}`
	for block, want := range map[string]broker.Remote{
		`{}`:  {URL: "tls://usual", Keys: "/home/me/keys"},
		whole: {URL: "tls://a", Keys: "/k", CredentialsFile: "/home/me/c", CAFile: "/home/me/ca"},
	} {
		if got := mustRead(t, block).Queue; got == nil || *got != want {
			t.Errorf("%s: got %#v", block, got)
		}
	}
	for host, want := range map[string]string{"near": "dc1", "unlisted": "dc1", "far": "dc2"} {
		if got := mustRead(t, whole).Host(host).Target.Pool; got != want {
			t.Errorf("%s is in the pool %q, want %s", host, got, want)
		}
	}
	for _, unknown := range []string{"", "queue", "queue.url", "queue.pool"} {
		if s := mustRead(t, whole, unknown); s.Queue != nil || !s.QueueUnknown || s.Host("far").Certainty == settings.Known {
			t.Errorf("with %q unknown, a plan would send jobs to %v", unknown, s.Queue)
		}
	}
}

func newKey(t *testing.T) (key, certificate string) {
	_, private, errKey := ed25519.GenerateKey(nil)
	block, errBlock := ssh.MarshalPrivateKey(private, "")
	signer, errSigner := ssh.NewSignerFromKey(private)
	signed := &ssh.Certificate{Key: signer.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"me"}}
	if err := errors.Join(errKey, errBlock, errSigner, signed.SignCert(rand.Reader, signer)); err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(signed))
}

func TestInline(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	key, certificate := newKey(t)
	otherKey, otherCertificate := newKey(t)
	for name, content := range map[string]string{
		"a": key, "a-cert.pub": certificate, "b": otherKey, "b-cert.pub": certificate, "named": otherCertificate, "empty": "",
	} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	written := &schemas.Access{SudoPassword: "p", SSH: schemas.SSH{Login: schemas.Login{PrivateKeyFile: "~/a"}, Fallbacks: []schemas.Login{
		{User: "root"}, {PrivateKeyFile: "~/b"}, {PrivateKeyFile: "~/b", Certificate: "~/named"}, {Certificate: certificate},
	}}}
	want := &schemas.Access{SudoPassword: "p", SSH: schemas.SSH{Login: schemas.Login{PrivateKey: key, Certificate: certificate}, Fallbacks: []schemas.Login{
		{User: "root"}, {PrivateKey: otherKey}, {PrivateKey: otherKey, Certificate: otherCertificate}, {Certificate: certificate},
	}}}
	inliner := settings.NewInliner()
	got, err := inliner.Inline(written)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if again, _ := inliner.Inline(written); again != got || written.SSH.Fallbacks[1].PrivateKeyFile == "" {
		t.Error("the access is copied twice, and so sealed twice, or the settings themselves were changed")
	}
	for login, want := range map[schemas.Login]string{
		{PrivateKeyFile: "~/missing"}: "cannot use the key in ~/missing: no such file",
		{PrivateKeyFile: "~/empty"}:   "it is empty",
		{PrivateKeyFile: key}:         "is not a path",
		{Certificate: key}:            "neither a certificate nor a readable file",
		{Certificate: "~/a"}:          "not an OpenSSH certificate",
	} {
		_, err := inliner.Inline(&schemas.Access{SSH: schemas.SSH{Fallbacks: []schemas.Login{login}}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "PRIVATE KEY") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
