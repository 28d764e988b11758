package seal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func decrypt(encrypted, key []byte) ([]byte, error) {
	plain, err := DecryptAttachment(bytes.NewReader(encrypted), key)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}

// The files of testdata hold so many bytes of this content, as release 0.1.0 encrypted them with legacyKey.
func content(size int) []byte { return bytes.Repeat([]byte("0123456789"), size)[:size] }

var legacyKey = content(legacyKeySize)

func legacyFile(t testing.TB, size int) []byte {
	encrypted, err := os.ReadFile(fmt.Sprint("testdata/0.1.0-", size))
	if err != nil {
		t.Fatal(err)
	}
	return encrypted
}

func TestAttachmentsOfTheFirstReleaseOpen(t *testing.T) {
	for _, size := range []int{0, 63_984, 64_100} { // The second fills a frame exactly.
		if plain, err := decrypt(legacyFile(t, size), legacyKey); err != nil || !bytes.Equal(plain, content(size)) {
			t.Errorf("%d bytes became %d: %v", size, len(plain), err)
		}
	}
}

func TestDamagedAttachmentIsNoticed(t *testing.T) {
	encrypting, key, err := EncryptAttachment(bytes.NewReader(content(140_000)))
	if err != nil {
		t.Fatal(err)
	}
	current, err := io.ReadAll(encrypting)
	if plain, failure := decrypt(current, key); errors.Join(err, failure) != nil || !bytes.Equal(plain, content(140_000)) {
		t.Fatalf("got %d bytes: %v, %v", len(plain), err, failure)
	}
	for key, sound := range map[string][]byte{string(key): current, string(legacyKey): legacyFile(t, 64_100)} {
		rapid.Check(t, func(t *rapid.T) {
			at := rapid.OneOf(rapid.IntRange(0, len(sound)-1), rapid.Just(legacyFrameSize)).Draw(t, "at")
			damaged := bytes.Clone(sound)
			if rapid.Bool().Draw(t, "cut") {
				damaged = damaged[:at]
			} else {
				damaged[at]++
			}
			if _, err := decrypt(damaged, []byte(key)); err == nil {
				t.Fatal("it was accepted")
			}
		})
	}
}

func FuzzLegacyAttachment(f *testing.F) {
	empty := legacyFile(f, 0)
	f.Add(empty)
	f.Fuzz(func(t *testing.T, encrypted []byte) {
		if _, err := decrypt(encrypted, legacyKey); (err == nil) != bytes.Equal(encrypted, empty) {
			t.Errorf("%q gave %v", encrypted, err)
		}
	})
}
