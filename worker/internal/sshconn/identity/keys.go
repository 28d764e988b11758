package identity

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

// key is a private key, or as much of it as could be read. With only the public half, an agent
// may still sign for it.
type key struct {
	name   string
	signer ssh.Signer
	public ssh.PublicKey
	// err says why there is no signer. It never quotes the key.
	err error
}

// parse decodes a key once, however many hosts use it: a passphrase costs a tenth of a second.
func (r *Ring) parse(name string, text []byte, passphrase string) key {
	id := [2][sha256.Size]byte{sha256.Sum256(text), sha256.Sum256([]byte(passphrase))}
	decoded, _ := r.keys.LoadOrStore(id, sync.OnceValue(func() key { return decode(text, passphrase) }))
	k := decoded.(func() key)()
	k.name = name
	return k
}

func (r *Ring) read(path, passphrase string) key {
	text, err := readFile(path)
	k := key{name: path, err: err}
	if err == nil {
		k = r.parse(path, text, passphrase)
	}
	if k.public == nil {
		if text, err := os.ReadFile(path + ".pub"); err == nil {
			k.public = publicKey(text)
		}
	}
	return k
}

// readFile leaves the path out of its error, for the caller to decide whether it may be shown.
func readFile(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return text, err
}

func decode(text []byte, passphrase string) key {
	if text = tidy(text); len(bytes.TrimSpace(text)) == 0 {
		return key{err: errors.New("it is empty")}
	}
	signer, err := ssh.ParsePrivateKey(text)
	var public ssh.PublicKey
	locked, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if encrypted {
		public = locked.PublicKey
		if passphrase == "" {
			return key{public: public, err: errors.New("it is encrypted; set ssh.passphrase, or add it to the agent")}
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(passphrase))
	}
	switch {
	case err == nil:
		return key{signer: signer, public: signer.PublicKey()}
	case errors.Is(err, x509.IncorrectPasswordError):
		return key{public: public, err: errors.New("ssh.passphrase does not decrypt it")}
	case encrypted || bytes.Contains(text, []byte("BEGIN ENCRYPTED PRIVATE KEY")):
		return key{public: public, err: errors.New("it cannot be decrypted; check ssh.passphrase, or rewrite the key with ssh-keygen -p")}
	}
	if public = publicKey(text); public != nil {
		return key{public: public, err: errors.New("it is a public key; give the private one, or add that to the agent")}
	}
	return key{err: errors.New("it is not a private key in OpenSSH or PEM format; a key on a hardware token needs the agent")}
}

// tidy undoes what editors and indented heredocs do to a key.
func tidy(text []byte) []byte {
	var clean []byte
	for _, line := range sshconfig.Lines(text) {
		clean = append(append(clean, strings.TrimSpace(line)...), '\n')
	}
	return clean
}

func publicKey(text []byte) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey(tidy(text)) // nil says enough
	return key
}

// IsPublicKey reports whether a Certificate is the text of one, and so will not be taken for a path.
func IsPublicKey(text string) bool { return publicKey([]byte(text)) != nil }

func sameKey(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && bytes.Equal(a.Marshal(), b.Marshal())
}

// certifies reports whether candidate is a certificate for the key.
func certifies(candidate, key ssh.PublicKey) bool {
	certificate, ok := candidate.(*ssh.Certificate)
	return ok && sameKey(certificate.Key, key)
}

// readCertificate takes the text of a certificate, or the path of one.
func readCertificate(source string) (*ssh.Certificate, error) {
	found := publicKey([]byte(source))
	if found == nil {
		text, err := readFile(source)
		if err != nil {
			return nil, fmt.Errorf("it is neither a certificate nor a readable file (%w)", err)
		}
		found = publicKey(text)
	}
	certificate, ok := found.(*ssh.Certificate)
	if !ok {
		return nil, errors.New("it is not an OpenSSH certificate")
	}
	return certificate, nil
}

func expired(certificate *ssh.Certificate) bool {
	return certificate.ValidBefore <= uint64(time.Now().Unix())
}

// looksLikeKey guards messages against a key that was pasted where its path belongs.
func looksLikeKey(path string) bool {
	const longerThanPaths = 255
	return len(path) > longerThanPaths || strings.Contains(path, "PRIVATE KEY") || strings.Contains(path, "\n")
}
