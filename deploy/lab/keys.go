package lab

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
)

type keyEncoding func(ed25519.PrivateKey) ([]byte, error)

// writeKey saves a new private key and returns its public line.
func writeKey(path string, encode keyEncoding) (string, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	encoded, err := encode(private)
	if err != nil {
		return "", err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), os.WriteFile(path, encoded, 0o600)
}

func encodeOpenSSH(key ed25519.PrivateKey) ([]byte, error) {
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}

func encodeDropbear(key ed25519.PrivateKey) ([]byte, error) {
	return ssh.Marshal(struct {
		Algorithm string
		Key       []byte
	}{ssh.KeyAlgoED25519, key}), nil
}
