// Package privatestate is what a resource keeps in Terraform's private state: its id, and what it knows of each host.
// Users' states hold this format, so every later release must read it.
package privatestate

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
)

const (
	stateKey = "ledger"
	version  = 2
	// A state of more hosts than this is compressed: Terraform rewrites the whole state file after each resource.
	maxPlainHosts = 8
)

// State is the private state of one resource.
type State struct {
	header
	Hosts map[string]*hoststate.Host `json:"hosts,omitempty"`
	// Guessed says that Terraform has withheld the real one, and that this was made from the attributes.
	Guessed bool `json:"-"`
}

// header is the same in all versions.
type header struct {
	Version int `json:"version"`
	// Packed is the gzip of a State. It stands for the other fields.
	Packed []byte `json:"packed,omitempty"`

	// ID is random, and lasts as long as the resource. Continues is the lineage of the resource that this one has taken over, if any.
	ID        string `json:"salt,omitempty"`
	Continues string `json:"lineage,omitempty"`
	// Generation is the highest of the hosts' stamps.
	Generation int `json:"generation,omitempty"`
	// Unfinished marks a create that failed.
	Unfinished bool `json:"unfinished,omitempty"`
	// Importing lasts until the first refresh, and AsImported until the first update.
	Importing  bool `json:"importing,omitempty"`
	AsImported bool `json:"as_imported,omitempty"`
	// Applied has the hosts and groups of an import that recovers a lost state, and reads nothing. It lasts until the first update.
	Applied []string `json:"applied,omitempty"`
}

// New is the state of a new resource.
func New() *State {
	return &State{header: header{Version: version, ID: rand.Text()[:12]}, Hosts: map[string]*hoststate.Host{}}
}

// Lineage is the id that a resource keeps through renames.
func (s *State) Lineage() string { return cmp.Or(s.Continues, s.ID) }

// HasBegun reports whether any host may hold something of the resource.
func (s *State) HasBegun() bool {
	for _, host := range s.Hosts {
		if host.Record != hoststate.Untouched {
			return true
		}
	}
	return false
}

// Store is the framework's private data, whose type it does not export. Its methods fail only for a bad key or bad JSON.
type Store interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// Set stores a plain value beside the State.
func Set(ctx context.Context, store Store, key string, value any) diag.Diagnostics {
	encoded, _ := json.Marshal(value) // Plain values always encode.
	return store.SetKey(ctx, key, encoded)
}

// Get returns what Set has stored, or the zero value.
func Get[T any](ctx context.Context, store Store, key string) (value T) {
	encoded, _ := store.GetKey(ctx, key)
	_ = json.Unmarshal(encoded, &value)
	return value
}

// Load decodes the State in a store.
func Load(ctx context.Context, store Store, checkMemo func(json.RawMessage) error) (*State, error) {
	encoded, _ := store.GetKey(ctx, stateKey)
	return Decode(encoded, checkMemo)
}

var errNewer = errors.New("the state was written by a newer release of this provider; upgrade it")

// Decode returns nil for no text at all. checkMemo is asked about each distinct memo.
func Decode(encoded []byte, checkMemo func(json.RawMessage) error) (*State, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	s, err := unpack(encoded)
	if err == nil {
		err = s.check(checkMemo)
	}
	if err != nil && !errors.Is(err, errNewer) {
		return nil, fmt.Errorf("the resource's private state is damaged (%w); restore the state, or remove the resource from it and import it", err)
	}
	return s, err
}

func unpack(encoded []byte) (*State, error) {
	var head header
	err := json.Unmarshal(encoded, &head)
	switch {
	case head.Version > version:
		return nil, errNewer
	case err != nil:
		return nil, err
	case head.Version < 1:
		return nil, errors.New("it lacks its version")
	case head.Packed != nil:
		reader, err := gzip.NewReader(bytes.NewReader(head.Packed))
		if err != nil {
			return nil, err
		}
		if encoded, err = io.ReadAll(reader); err != nil { // The checksum is verified only at the end.
			return nil, err
		}
	}
	s := &State{Hosts: map[string]*hoststate.Host{}}
	if head.Version == 1 {
		err = s.unmarshalV1(encoded)
	} else {
		err = json.Unmarshal(encoded, s)
	}
	s.Version, s.Packed = version, nil
	return s, err
}

func (s *State) check(checkMemo func(json.RawMessage) error) error {
	if s.Hosts == nil {
		return errors.New("it lacks its hosts")
	}
	checked := map[string]bool{}
	for name, host := range s.Hosts {
		if host == nil {
			return fmt.Errorf("%s has no entry", name)
		}
		if !checked[string(host.Memo)] {
			checked[string(host.Memo)] = true
			if err := checkMemo(host.Memo); err != nil {
				return err
			}
		}
	}
	return nil
}

// Encode is the reverse of Decode.
func (s *State) Encode() ([]byte, error) {
	encoded, err := json.Marshal(s)
	if err != nil || len(s.Hosts) <= maxPlainHosts {
		return encoded, err
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	_, _ = writer.Write(encoded)                              // A bytes.Buffer does not fail.
	_ = writer.Close()
	return json.Marshal(header{Version: s.Version, Packed: packed.Bytes()})
}

// Save is the reverse of Load.
func (s *State) Save(ctx context.Context, store Store) diag.Diagnostics {
	encoded, err := s.Encode()
	if err != nil {
		return report.Error(err)
	}
	return store.SetKey(ctx, stateKey, encoded)
}

// IDs returns a resource's ID and its Lineage, from the whole of its private data. Damage gives none.
func IDs(private []byte) []string {
	var store map[string][]byte
	_ = json.Unmarshal(private, &store)
	s, err := unpack(store[stateKey])
	if err != nil {
		return nil
	}
	return []string{s.ID, s.Lineage()}
}
