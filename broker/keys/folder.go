// Package keys makes, reads and rotates the key folders of a shared queue.
//
// Each role and each person has a folder that holds all it needs, and nothing else. The files are a stored format.
package keys

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nkeys"
)

// Role is what a key may do. It names the key's folder.
type Role string

// The roles.
const (
	Provider Role = "provider" // submits jobs
	Worker   Role = "worker"   // carries them out
	Auditor  Role = "auditor"  // reads
	Broker   Role = "broker"   // runs the nodes, and may do anything
)

// Roles lists them all.
var Roles = []Role{Provider, Worker, Auditor, Broker}

// Lists hold one key a line, newest first.
const (
	userFile       = "user.nk"
	caFile         = "ca.pem"
	caKeyFile      = "ca.key"
	poolSeedFile   = "pool.xk"
	poolPublicFile = "pool.pub"
	commandsFile   = "commands.xk"
	// usersSuffix follows a role in the name of the broker's list of its public keys.
	usersSuffix = ".users"
	// rosterFile, in the broker's folder, is a Roster.
	rosterFile = "logins.json"
)

// A set holds these beside the roles' folders, once it needs them.
const (
	peopleDir   = "people"
	nextDir     = "next"
	runningDir  = "running"
	serversFile = "servers"
)

// Folder is the path of one role's keys, or of one person's.
type Folder string

// Set is the path of the folder that holds every role's.
type Set string

// Folder returns the keys of a role.
func (s Set) Folder(role Role) Folder { return Folder(filepath.Join(string(s), string(role))) }

func (f Folder) file(name string) string { return filepath.Join(string(f), name) }

func (f Folder) usersFile(role Role) string { return f.file(string(role) + usersSuffix) }

// UserFile is the path of the seed that logs in to NATS.
func (f Folder) UserFile() string { return f.file(userFile) }

// CAFile is the path of the certificate that vouches for the brokers.
func (f Folder) CAFile() string { return f.file(caFile) }

// User returns the key that logs in to NATS, and its public half.
func (f Folder) User() (user nkeys.KeyPair, public string, err error) {
	seeds, err := f.list(userFile, "a NATS user's seed", isSeedOf(nkeys.PrefixByteUser))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, "", fmt.Errorf("%s has no %s; name one role's folder, such as keys/provider", f, userFile)
	case err != nil:
		return nil, "", err
	case len(seeds) == 0:
		return nil, "", fmt.Errorf("%s is empty", f.UserFile())
	}
	if user, err = nkeys.FromSeed([]byte(seeds[0])); err == nil {
		public, err = user.PublicKey()
	}
	return user, public, err
}

// PoolSeeds returns the keys that open jobs and what the history holds sealed. There is at least one.
func (f Folder) PoolSeeds() ([]string, error) {
	seeds, err := f.list(poolSeedFile, "a pool's seed", isSeedOf(nkeys.PrefixByteCurve))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(seeds) == 0 {
		return nil, fmt.Errorf("%s has no pool key in %s; name the worker's folder, keys/worker", f, poolSeedFile)
	}
	return seeds, err
}

// PoolPublicKeys returns the keys that jobs may be sealed to, or none if the folder does not say.
func (f Folder) PoolPublicKeys() ([]string, error) {
	public, err := f.list(poolPublicFile, "a pool's public key", nkeys.IsValidPublicCurveKey)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return public, err
}

// Users returns the public keys that a broker's folder lists for a role.
func (f Folder) Users(role Role) ([]string, error) {
	return f.list(string(role)+usersSuffix, "a NATS user's public key", nkeys.IsValidPublicUserKey)
}

// CA returns what vouches for the brokers, or nil if the folder does not say.
func (f Folder) CA() (*x509.CertPool, error) {
	pool, err := ReadCA(f.CAFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return pool, err
}

// ReadCA reads a file of PEM certificates.
func ReadCA(path string) (*x509.CertPool, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(withoutBOM(content))) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// list reads a file of keys, in which # starts a comment. Its errors never quote a line, which may be secret.
func (f Folder) list(name, what string, valid func(string) bool) (found []string, err error) {
	content, err := os.ReadFile(f.file(name))
	if err != nil {
		return nil, err
	}
	for number, line := range strings.Split(withoutBOM(content), "\n") {
		key, _, _ := strings.Cut(line, "#")
		if key = strings.ToUpper(strings.TrimSpace(key)); key == "" {
			continue
		}
		if !valid(key) {
			return nil, fmt.Errorf("%s:%d is not %s, in UTF-8 text", f.file(name), number+1, what)
		}
		found = append(found, key)
	}
	return found, nil
}

func withoutBOM(content []byte) string { return strings.TrimPrefix(string(content), "\uFEFF") }

func isSeedOf(want nkeys.PrefixByte) func(string) bool {
	return func(seed string) bool {
		prefix, raw, err := nkeys.DecodeSeed([]byte(seed))
		return err == nil && prefix == want && len(raw) == 32
	}
}
