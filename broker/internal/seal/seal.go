// Package seal encrypts what jobs and events must not show: values as nkeys boxes, and attachments as age files.
package seal

import (
	"bytes"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nkeys"
	"golang.org/x/crypto/nacl/box"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

const (
	nonceSize = 24
	// maxPeers bounds the shared keys that are remembered.
	maxPeers = 1024
)

var errWrongKey = errors.New("it is damaged, or sealed to another key")

// Key is an nkeys curve key. It makes the same boxes as nkeys does, but
// agrees on a key once for each peer where nkeys does so for each box.
type Key struct {
	Public  string
	private [32]byte

	mu     sync.Mutex
	shared map[string]*[32]byte
}

// NewKey returns a key that never leaves memory.
func NewKey() (*Key, error) {
	seed, _, err := keys.Generate(nkeys.CreateCurveKeys)
	if err != nil {
		return nil, err
	}
	return ParseKey(seed)
}

// ParseKey reads an nkeys curve seed.
func ParseKey(seed string) (*Key, error) {
	pair, err := nkeys.FromCurveSeed([]byte(seed))
	if err != nil {
		return nil, err
	}
	_, private, err := nkeys.DecodeSeed([]byte(seed))
	if err != nil {
		return nil, err
	}
	public, err := pair.PublicKey()
	return &Key{Public: public, private: [32]byte(private), shared: map[string]*[32]byte{}}, err
}

func (k *Key) sharedWith(peer string) (*[32]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if shared := k.shared[peer]; shared != nil {
		return shared, nil
	}
	public, err := nkeys.Decode(nkeys.PrefixByteCurve, []byte(peer))
	if err != nil || len(public) != 32 {
		return nil, fmt.Errorf("%.60q is not a public xkey", peer)
	}
	if len(k.shared) == maxPeers {
		clear(k.shared)
	}
	shared := new([32]byte)
	box.Precompute(shared, (*[32]byte)(public), &k.private)
	k.shared[peer] = shared
	return shared, nil
}

func (k *Key) Seal(plain []byte, recipient string) (*schemas.Sealed, error) {
	shared, err := k.sharedWith(recipient)
	if err != nil {
		return nil, err
	}
	var nonce [nonceSize]byte
	rand.Read(nonce[:])
	data := make([]byte, 0, len(nkeys.XKeyVersionV1)+nonceSize+len(plain)+box.Overhead)
	data = append(append(data, nkeys.XKeyVersionV1...), nonce[:]...)
	return &schemas.Sealed{Sender: k.Public, Data: box.SealAfterPrecomputation(data, plain, &nonce, shared)}, nil
}

// SealToSelf makes a box that only this key opens.
func (k *Key) SealToSelf(plain []byte) *schemas.Sealed {
	box, _ := k.Seal(plain, k.Public) // Only a malformed recipient fails.
	return box
}

func (k *Key) Open(data []byte, sender string) ([]byte, error) {
	shared, err := k.sharedWith(sender)
	if err != nil {
		return nil, err
	}
	data, ok := bytes.CutPrefix(data, []byte(nkeys.XKeyVersionV1))
	if !ok || len(data) < nonceSize {
		return nil, errWrongKey
	}
	plain, ok := box.OpenAfterPrecomputation(nil, data[nonceSize:], (*[nonceSize]byte)(data), shared)
	if !ok {
		return nil, errWrongKey
	}
	return plain, nil
}

// PoolKey protects what the history keeps.
type PoolKey struct {
	*Key
	digestKey []byte
	// Commands opens commands and output, and nothing else.
	Commands *Key
}

// ParsePoolKey reads a pool's seed, and derives its other keys.
func ParsePoolKey(seed string) (*PoolKey, error) {
	key, err := ParseKey(seed)
	if err != nil {
		return nil, err
	}
	digestKey, err := hkdf.Key(sha256.New, key.private[:], nil, "tfsystem digest v1", sha256.Size)
	if err != nil {
		return nil, err
	}
	commandSeed, err := keys.CommandSeed(seed)
	if err != nil {
		return nil, err
	}
	commands, err := ParseKey(commandSeed)
	return &PoolKey{Key: key, digestKey: digestKey, Commands: commands}, err
}

// Digest shows whether two values are equal, and lets nobody without the key test a guess.
func (k *PoolKey) Digest(value []byte) string {
	mac := hmac.New(sha256.New, k.digestKey)
	mac.Write(value)
	return schemas.DigestPrefix + hex.EncodeToString(mac.Sum(nil)[:16])
}

func (k *Key) Sign(job []byte, peer string) (string, error) {
	shared, err := k.sharedWith(peer)
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, shared[:])
	mac.Write(job)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)), nil
}
