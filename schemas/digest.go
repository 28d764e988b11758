package schemas

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"regexp"
)

// Digest is the SHA-256 of content, in hex.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// DigestText is Digest without a copy of the whole text.
func DigestText(text string) string {
	sum, piece := sha256.New(), make([]byte, min(len(text), 32<<10))
	for text != "" {
		n := copy(piece, text)
		sum.Write(piece[:n])
		text = text[n:]
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// ShowPrivateVariable is set to 1 to have the provider show private content in place of its digest.
const ShowPrivateVariable = "TFSYSTEM_SHOW_PRIVATE"

// PrivateDigest is what an attribute holds in place of content that not everyone on its host may read.
func PrivateDigest(digest string) string { return "(private content, digest " + digest + ")" }

var privateDigest = regexp.MustCompile(`^\(private content, digest [\w-]{24}\)$`)

// IsPrivateDigest reports whether PrivateDigest has made a text.
func IsPrivateDigest(text string) bool { return privateDigest.MatchString(text) }

// DigestFile is the Digest of a file on this machine.
func DigestFile(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}
