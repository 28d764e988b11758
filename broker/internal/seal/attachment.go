package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"io"

	"filippo.io/age"
)

// EncryptAttachment returns content as an age file, and the new key that opens it.
func EncryptAttachment(content io.Reader) (encrypted io.Reader, key []byte, err error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, nil, err
	}
	encrypted, err = age.EncryptReader(content, identity.Recipient())
	return encrypted, []byte(identity.String()), err
}

// DecryptAttachment also reads the format of release 0.1.0, which it tells by the size of the key.
func DecryptAttachment(encrypted io.Reader, key []byte) (io.Reader, error) {
	if len(key) == legacyKeySize {
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCM(block)
		return &legacyReader{source: encrypted, aead: aead}, err
	}
	identity, err := age.ParseX25519Identity(string(key))
	if err != nil {
		return nil, errWrongKey // The parser's error could quote the key.
	}
	return age.Decrypt(encrypted, identity)
}

const legacyKeySize, legacyFrameSize = 32, 64_000

// legacyReader reads AES-256-GCM frames. A frame's nonce is its number, and only the last frame is short.
type legacyReader struct {
	source io.Reader
	aead   cipher.AEAD
	number uint64
	unread []byte
	err    error
}

func (r *legacyReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.unread, r.err = r.nextFrame()
	}
	if len(r.unread) == 0 {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// nextFrame returns io.EOF together with the last frame.
func (r *legacyReader) nextFrame() ([]byte, error) {
	frame, err := io.ReadAll(io.LimitReader(r.source, legacyFrameSize))
	if err != nil {
		return nil, err
	}
	plain, err := r.aead.Open(frame[:0], binary.BigEndian.AppendUint64(make([]byte, 4), r.number), frame, nil)
	r.number++
	switch {
	case err != nil:
		return nil, errWrongKey
	case len(frame) < legacyFrameSize:
		return plain, io.EOF
	}
	return plain, nil
}
