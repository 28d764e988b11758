package broker

import (
	"bytes"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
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

// xkey is an nkeys curve key. It makes the same boxes as nkeys does, but
// agrees on a key once for each peer where nkeys does so for each box.
type xkey struct {
	public  string
	private [32]byte

	mu     sync.Mutex
	shared map[string]*[32]byte
}

func newSeed() ([]byte, error) {
	pair, err := nkeys.CreateCurveKeys()
	if err != nil {
		return nil, err
	}
	return pair.Seed()
}

// newXKey returns a key that never leaves memory.
func newXKey() (*xkey, error) {
	seed, err := newSeed()
	if err != nil {
		return nil, err
	}
	return parseXKey(seed)
}

func parseXKey(seed []byte) (*xkey, error) {
	seed = bytes.TrimSpace(seed)
	pair, err := nkeys.FromCurveSeed(seed)
	if err != nil {
		return nil, err
	}
	_, private, err := nkeys.DecodeSeed(seed)
	if err != nil {
		return nil, err
	}
	public, err := pair.PublicKey()
	return &xkey{public: public, private: [32]byte(private), shared: map[string]*[32]byte{}}, err
}

func (k *xkey) sharedWith(peer string) (*[32]byte, error) {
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

func (k *xkey) seal(plain []byte, recipient string) (*schemas.Sealed, error) {
	shared, err := k.sharedWith(recipient)
	if err != nil {
		return nil, err
	}
	var nonce [nonceSize]byte
	rand.Read(nonce[:])
	data := make([]byte, 0, len(nkeys.XKeyVersionV1)+nonceSize+len(plain)+box.Overhead)
	data = append(append(data, nkeys.XKeyVersionV1...), nonce[:]...)
	return &schemas.Sealed{Sender: k.public, Data: box.SealAfterPrecomputation(data, plain, &nonce, shared)}, nil
}

func (k *xkey) open(data []byte, sender string) ([]byte, error) {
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

// poolKey protects what the log keeps.
type poolKey struct {
	*xkey
	digestKey []byte
	// commands opens commands and output, and nothing else.
	commands *xkey
}

func parsePoolKey(seed []byte) (*poolKey, error) {
	key, err := parseXKey(seed)
	if err != nil {
		return nil, err
	}
	digestKey, err := hkdf.Key(sha256.New, key.private[:], nil, "tfsystem digest v1", sha256.Size)
	if err != nil {
		return nil, err
	}
	commandSeed, err := keys.CommandSeed(string(bytes.TrimSpace(seed)))
	if err != nil {
		return nil, err
	}
	commands, err := parseXKey([]byte(commandSeed))
	return &poolKey{xkey: key, digestKey: digestKey, commands: commands}, err
}

// sealCommand makes a box of a command's text or output.
func (k *poolKey) sealCommand(plain []byte) *schemas.Sealed {
	box, _ := k.commands.seal(plain, k.commands.public) // Only a malformed recipient fails.
	return box
}

// digest shows whether two values are equal, and lets nobody without the key test a guess.
func (k *poolKey) digest(value []byte) string {
	mac := hmac.New(sha256.New, k.digestKey)
	mac.Write(value)
	return schemas.DigestPrefix + hex.EncodeToString(mac.Sum(nil)[:16])
}
