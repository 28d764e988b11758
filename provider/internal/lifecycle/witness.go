package lifecycle

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"sync"
)

// witnesses spares a fleet from stretching one digest for every host.
var witnesses sync.Map

// Witness lets the state recognise a secret by its digest. It is
// salted and slow, like a password hash, since the value may be easy to guess.
func Witness(salt, digest string) string {
	compute, _ := witnesses.LoadOrStore(salt+digest, sync.OnceValue(func() string {
		key, _ := pbkdf2.Key(sha256.New, digest, []byte("tfsystem witness "+salt), 100_000, 18) // The sizes are valid.
		return base64.RawURLEncoding.EncodeToString(key)
	}))
	return compute.(func() string)()
}
