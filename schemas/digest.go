package schemas

import (
	"crypto/sha256"
	"encoding/hex"
)

// Digest is the SHA-256 of content, in hex.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
