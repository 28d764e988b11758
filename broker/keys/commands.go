package keys

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/internal/durable"
)

// CommandSeed derives from a pool's seed the key that opens commands and output. Nothing leads back from it.
func CommandSeed(poolSeed string) (string, error) {
	_, private, err := nkeys.DecodeSeed([]byte(poolSeed))
	if err != nil {
		return "", err
	}
	derived, err := hkdf.Key(sha256.New, private, nil, "tfsystem commands v1", len(private))
	if err != nil {
		return "", err
	}
	seed, err := nkeys.EncodeSeed(nkeys.PrefixByteCurve, derived)
	return string(seed), err
}

// CommandSeeds returns the keys that open commands and output: those that the folder's pool keys
// lead to, or else those that it was given. Most folders have none.
func (f Folder) CommandSeeds() ([]string, error) {
	if _, err := os.Stat(f.file(poolSeedFile)); err == nil {
		return f.deriveCommandSeeds()
	}
	seeds, err := f.list(commandsFile, "a command key's seed", isSeedOf(nkeys.PrefixByteCurve))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return seeds, err
}

func (f Folder) deriveCommandSeeds() ([]string, error) {
	seeds, err := f.PoolSeeds()
	if err != nil {
		return nil, err
	}
	for i, poolSeed := range seeds {
		if seeds[i], err = CommandSeed(poolSeed); err != nil {
			return nil, err
		}
	}
	return seeds, nil
}

// WriteCommandKeys writes a command key for each pool key into a file beside the roles' folders, and returns its path.
func (s Set) WriteCommandKeys() (path string, err error) {
	path = Folder(s).file(commandsFile)
	return path, s.writeCommandKeysTo(path)
}

func (s Set) writeCommandKeysTo(path string) error {
	seeds, err := s.Folder(Worker).deriveCommandSeeds()
	if err != nil {
		return err
	}
	return durable.Write(path, []byte(strings.Join(seeds, "\n")+"\n"))
}
