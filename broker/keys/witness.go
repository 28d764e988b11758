package keys

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// A Witness signs what a broker has seen for itself, with the key of the certificate authority.
type Witness struct{ signer crypto.Signer }

// Witness needs the broker's folder.
func (f Folder) Witness() (Witness, error) {
	authority, err := f.authority()
	if err != nil {
		return Witness{}, err
	}
	signer, signs := authority.PrivateKey.(crypto.Signer)
	if !signs {
		return Witness{}, fmt.Errorf("%s cannot sign", f.file(caKeyFile))
	}
	return Witness{signer}, nil
}

// Sign takes a statement that cannot be read as a certificate.
func (w Witness) Sign(statement []byte) ([]byte, error) {
	return crypto.SignMessage(w.signer, rand.Reader, statement, crypto.SHA256)
}

// Witnesses are the authorities that a folder trusts.
type Witnesses []*x509.Certificate

// Witnesses returns none for a folder without an authority.
func (f Folder) Witnesses() (trusted Witnesses, err error) {
	content, err := os.ReadFile(f.CAFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for block, rest := pem.Decode([]byte(withoutBOM(content))); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			trusted = append(trusted, certificate)
		}
	}
	return trusted, err
}

// Signed reports whether one of them has signed a statement.
func (w Witnesses) Signed(statement, signature []byte) bool {
	return slices.ContainsFunc(w, func(authority *x509.Certificate) bool {
		return authority.CheckSignature(x509.ECDSAWithSHA256, statement, signature) == nil ||
			authority.CheckSignature(x509.SHA256WithRSA, statement, signature) == nil
	})
}
