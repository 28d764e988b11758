package keys

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/internal/durable"
)

// Exists reports whether there is anything at the set's path.
func (s Set) Exists() bool {
	entries, err := os.ReadDir(string(s))
	return len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// Create makes a folder for every role, all or none. withCA adds a certificate
// authority, which only the nodes of "tfsystem broker" can use.
func (s Set) Create(withCA bool) error {
	if s.Exists() {
		return fmt.Errorf("%s exists already, and keys are never overwritten", s)
	}
	parent := filepath.Dir(filepath.Clean(string(s)))
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(parent, ".keys-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := Set(draft).fill(withCA); err != nil {
		return err
	}
	_ = os.Remove(string(s)) // It is missing or empty.
	return os.Rename(draft, string(s))
}

func (s Set) fill(withCA bool) error {
	for _, role := range Roles {
		if err := os.Mkdir(string(s.Folder(role)), 0o700); err != nil {
			return err
		}
	}
	for _, role := range Roles {
		if err := s.addUser(role); err != nil {
			return err
		}
	}
	if withCA {
		if err := s.addAuthority(); err != nil {
			return err
		}
	}
	return errors.Join(s.addPoolKey(), durable.Write(filepath.Join(string(s), ".gitignore"), []byte("*\n")))
}

// Lock keeps other commands from changing the set until the result is closed.
func (s Set) Lock(ctx context.Context) (io.Closer, error) {
	lock := flock.New(string(s.Folder(Broker)), flock.SetFlag(os.O_RDONLY))
	_, err := lock.TryLockContext(ctx, lockPoll)
	return lock, err
}

const lockPoll = 20 * time.Millisecond

func (s Set) addUser(role Role) error {
	seed, public, err := Generate(nkeys.CreateUser)
	if err == nil {
		err = prepend(s.Folder(Broker).usersFile(role), public)
	}
	if err != nil {
		return err
	}
	return durable.Write(s.Folder(role).UserFile(), []byte(seed+"\n"))
}

func (s Set) addPoolKey() error {
	seed, public, err := Generate(nkeys.CreateCurveKeys)
	if err == nil {
		err = prepend(s.Folder(Worker).file(poolSeedFile), seed)
	}
	if err != nil {
		return err
	}
	return prepend(s.Folder(Provider).file(poolPublicFile), public)
}

// Generate returns the texts of a new key.
func Generate(create func() (nkeys.KeyPair, error)) (seed, public string, err error) {
	pair, err := create()
	if err != nil {
		return "", "", err
	}
	encoded, err := pair.Seed()
	if err != nil {
		return "", "", err
	}
	public, err = pair.PublicKey()
	return string(encoded), public, err
}

func prepend(path, key string) error {
	older, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.Write(path, []byte(key+"\n"+withoutBOM(older)))
}
