package settings

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
)

// An Inliner puts the text of keys and certificates in place of their paths, for workers on other machines.
// It reads each once. Make it just before the jobs, as an earlier resource may write the files.
type Inliner struct {
	accesses map[*schemas.Access]*schemas.Access
	keys     map[keyFile]keyText
}

type keyFile struct{ path, passphrase string }

// keyText is a private key, and the certificate for it that lies beside it.
type keyText struct{ key, certificate string }

// NewInliner returns one that has read nothing.
func NewInliner() *Inliner {
	return &Inliner{accesses: map[*schemas.Access]*schemas.Access{}, keys: map[keyFile]keyText{}}
}

// Inline returns a copy that names no file, and the same copy for the same access.
func (n *Inliner) Inline(access *schemas.Access) (*schemas.Access, error) {
	if inlined := n.accesses[access]; inlined != nil {
		return inlined, nil
	}
	inlined := *access
	inlined.SSH.Fallbacks = slices.Clone(access.SSH.Fallbacks)
	err := n.inline(&inlined.SSH.Login, access.SSH.Passphrase)
	for i := range inlined.SSH.Fallbacks {
		err = cmp.Or(err, n.inline(&inlined.SSH.Fallbacks[i], access.SSH.Passphrase))
	}
	if err != nil {
		return nil, err
	}
	n.accesses[access] = &inlined
	return &inlined, nil
}

func (n *Inliner) inline(login *schemas.Login, defaultPassphrase string) error {
	if login.Certificate != "" && parsePublic(login.Certificate) == nil {
		text, err := readLocal(login.Certificate)
		if err != nil {
			return schemas.Failf(schemas.CodeLogin, "cannot use ssh.certificate: it is neither a certificate nor a readable file (%v)", err)
		}
		if _, ok := parsePublic(text).(*ssh.Certificate); !ok {
			return schemas.Failf(schemas.CodeLogin, "cannot use ssh.certificate: it is not an OpenSSH certificate; give the text or the path of a -cert.pub file")
		}
		login.Certificate = text
	}
	if login.PrivateKeyFile == "" {
		return nil
	}
	found, err := n.read(keyFile{login.PrivateKeyFile, cmp.Or(login.Passphrase, defaultPassphrase)})
	login.PrivateKeyFile, login.PrivateKey, login.Certificate = "", found.key, cmp.Or(login.Certificate, found.certificate)
	return err
}

func (n *Inliner) read(file keyFile) (found keyText, err error) {
	if found, known := n.keys[file]; known {
		return found, nil
	}
	const longerThanPaths = 255
	switch found.key, err = readLocal(file.path); {
	case err != nil && (len(file.path) > longerThanPaths || strings.Contains(file.path, "PRIVATE KEY") || strings.Contains(file.path, "\n")):
		return found, schemas.Failf(schemas.CodeInvalid, "ssh.private_key_file is not a path; give the text of a key in ssh.private_key")
	case err != nil:
		return found, schemas.Failf(schemas.CodeLogin, "cannot use the key in %s: %v", file.path, err)
	}
	// Like ssh, pass over a certificate that is left from another key.
	if beside, err := readLocal(file.path + "-cert.pub"); err == nil && certifies(beside, found.key, file.passphrase) {
		found.certificate = beside
	}
	n.keys[file] = found
	return found, nil
}

func certifies(text, key, passphrase string) bool {
	certificate, ok := parsePublic(text).(*ssh.Certificate)
	if !ok {
		return false
	}
	signer, err := ssh.ParsePrivateKey([]byte(key))
	if locked, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); encrypted && locked.PublicKey != nil {
		return bytes.Equal(locked.PublicKey.Marshal(), certificate.Key.Marshal())
	} else if encrypted {
		signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(key), []byte(passphrase))
	}
	return err == nil && bytes.Equal(signer.PublicKey().Marshal(), certificate.Key.Marshal())
}

func parsePublic(text string) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(text)) // nil says enough.
	return key
}

// readLocal leaves the path out of its error, since a secret may have been pasted in its place.
// An empty file is an error: as a setting it would read as unset, and the worker would use its own keys.
func readLocal(path string) (string, error) {
	path, err := LocalPath(path)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return "", failed.Err
	}
	text := strings.TrimPrefix(string(content), "\uFEFF")
	if err == nil && text == "" {
		err = errors.New("it is empty")
	}
	return text, err
}
