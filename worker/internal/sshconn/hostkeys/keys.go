package hostkeys

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
)

// The host key algorithms, in OpenSSH's order. Like ssh, we take a signature with SHA-1 only if the client configuration asks.
var (
	keyAlgorithms = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
	// An authority's key may be on a hardware token.
	signatureAlgorithms   = append([]string{ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256}, keyAlgorithms...)
	certificateAlgorithms = []string{
		ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
		ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
	}
)

func algorithmsOf(keyType string) []string {
	if keyType == ssh.KeyAlgoRSA {
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	}
	return []string{keyType}
}

// plain returns the key that a certificate certifies, and any other key as it is.
func plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func equal(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// describe gives a key in the form of schemas.Machine.
func describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

// pin is a key that the host_key setting names. A bare fingerprint has no type.
type pin struct{ keyType, fingerprint string }

var fingerprintPattern = regexp.MustCompile(`(?:^|\s)(SHA256:[A-Za-z0-9+/]{43})=?(?:\s|$)`)

// parsePins reads one public key or fingerprint a line.
func parsePins(text string) ([]pin, error) {
	var pins []pin
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			pins = append(pins, pin{plain(key).Type(), ssh.FingerprintSHA256(plain(key))})
		} else if found := fingerprintPattern.FindStringSubmatch(line); found != nil {
			keyType := strings.Fields(line)[0]
			if keyType != ssh.KeyAlgoRSA && !slices.Contains(keyAlgorithms, keyType) {
				keyType = ""
			}
			pins = append(pins, pin{keyType, found[1]})
		} else {
			return nil, errBadPin
		}
	}
	if text != "" && pins == nil {
		return nil, errBadPin
	}
	return pins, nil
}

var errBadPin = schemas.Failf(schemas.CodeInvalid,
	`ssh.host_key is neither a public key nor a fingerprint; give "ssh-ed25519 AAAA..." or "SHA256:..."`)
