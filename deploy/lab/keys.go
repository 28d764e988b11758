package lab

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"math/big"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
)

// writeOpenSSHKey saves a new Ed25519 key and returns its public line.
func writeOpenSSHKey(path string) (string, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return "", err
	}
	return saveKey(path, pem.EncodeToMemory(block), public)
}

// writeDropbearKey saves a new RSA key and returns its public line. Dropbear 2022.83 offers RSA
// even if it has no such key, and then aborts when a client accepts.
func writeDropbearKey(path string) (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	return saveKey(path, ssh.Marshal(struct {
		Algorithm     string
		E, N, D, P, Q *big.Int
	}{ssh.KeyAlgoRSA, big.NewInt(int64(key.E)), key.N, key.D, key.Primes[0], key.Primes[1]}), key.Public())
}

func saveKey(path string, private []byte, public crypto.PublicKey) (string, error) {
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return "", err
	}
	return publicLine(key), os.WriteFile(path, private, 0o600)
}

// readPublicKey returns the public line of the private key at path.
func readPublicKey(path string) (string, error) {
	private, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	signer, err := ssh.ParsePrivateKey(private)
	if err != nil {
		return "", err
	}
	return publicLine(signer.PublicKey()), nil
}

func publicLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
