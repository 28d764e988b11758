package lifecycle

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
)

const (
	ledgerKey     = "ledger"
	ledgerVersion = 2
	// A ledger of more hosts than this is compressed: Terraform rewrites the whole state after each resource.
	plainLedgerHosts = 8
)

type hostState = hoststate.Host

// ledger is a resource's private state: what it knows of each host.
type ledger struct {
	ledgerHead
	Hosts map[string]*hoststate.Host `json:"hosts,omitempty"`
	// guessed says that Terraform has withheld the real one.
	guessed bool
}

// ledgerHead is the same in all versions.
type ledgerHead struct {
	Version int `json:"version"`
	// Packed is the gzip of a ledger. It stands for the other fields.
	Packed []byte `json:"packed,omitempty"`

	// ID is random, and lasts as long as the resource. Lineage is that of the resource which this one continues, if any.
	ID      string `json:"salt,omitempty"`
	Lineage string `json:"lineage,omitempty"`
	// Generation is the highest of the hosts' stamps.
	Generation int `json:"generation,omitempty"`
	// Unfinished marks a create that failed.
	Unfinished bool `json:"unfinished,omitempty"`
	// Importing lasts until the first refresh, and AsImported until the first update.
	Importing  bool `json:"importing,omitempty"`
	AsImported bool `json:"as_imported,omitempty"`
	// Applied has the hosts and groups of an import that reads nothing; see takeOver. It lasts until the first update.
	Applied []string `json:"applied,omitempty"`
}

// privateState is the framework's type, which it does not export.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func newLedger() *ledger {
	return &ledger{ledgerHead: ledgerHead{Version: ledgerVersion, ID: rand.Text()[:12]}, Hosts: map[string]*hoststate.Host{}}
}

func (l *ledger) lineage() string { return cmp.Or(l.Lineage, l.ID) }

// hasBegun reports whether any host may hold something of the resource.
func (l *ledger) hasBegun() bool {
	for _, host := range l.Hosts {
		if host.Trace != hoststate.Untouched {
			return true
		}
	}
	return false
}

// loadLedger returns nil if there is none.
func loadLedger(ctx context.Context, private privateState, of subject) (*ledger, error) {
	encoded, diagnostics := private.GetKey(ctx, ledgerKey)
	if diagnostics.HasError() {
		return nil, errors.New(diagnostics[0].Detail())
	}
	return decodeLedger(encoded, of)
}

var errNewerState = errors.New("the state was written by a newer release of this provider; upgrade it")

func decodeLedger(encoded []byte, of subject) (*ledger, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	l, err := unpackLedger(encoded)
	if err == nil {
		err = l.checkMemos(of)
	}
	if err != nil && !errors.Is(err, errNewerState) {
		return nil, fmt.Errorf("the resource's private state is damaged (%w); restore the state, or remove the resource from it and import it", err)
	}
	return l, err
}

func unpackLedger(encoded []byte) (*ledger, error) {
	var head ledgerHead
	err := json.Unmarshal(encoded, &head)
	switch {
	case head.Version > ledgerVersion:
		return nil, errNewerState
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
	l := &ledger{Hosts: map[string]*hoststate.Host{}}
	if head.Version == 1 {
		err = l.upgrade(encoded)
	} else {
		err = json.Unmarshal(encoded, l)
	}
	if l.Version, l.Packed = ledgerVersion, nil; err == nil && l.Hosts == nil {
		err = errors.New("it lacks its hosts")
	}
	return l, err
}

// upgrade reads a ledger of release 0.1.0.
func (l *ledger) upgrade(encoded []byte) error {
	old := struct {
		*ledgerHead
		Hosts map[string]*hoststate.Version1 `json:"hosts"`
	}{&l.ledgerHead, map[string]*hoststate.Version1{}}
	err := json.Unmarshal(encoded, &old)
	for name, host := range old.Hosts {
		if l.Hosts[name] = nil; host != nil {
			l.Hosts[name] = host.Upgrade()
		}
	}
	if old.Hosts == nil {
		l.Hosts = nil
	}
	return err
}

func (l *ledger) checkMemos(of subject) error {
	checked := map[string]bool{}
	for name, host := range l.Hosts {
		if host == nil {
			return fmt.Errorf("%s has no entry", name)
		}
		if !checked[string(host.Memo)] {
			checked[string(host.Memo)] = true
			if err := of.checkMemo(host.Memo); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *ledger) encode() ([]byte, error) {
	encoded, err := json.Marshal(l)
	if err != nil || len(l.Hosts) <= plainLedgerHosts {
		return encoded, err
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	_, _ = writer.Write(encoded)                              // A bytes.Buffer does not fail.
	_ = writer.Close()
	return json.Marshal(ledgerHead{Version: l.Version, Packed: packed.Bytes()})
}

func (l *ledger) save(ctx context.Context, private privateState) diag.Diagnostics {
	encoded, err := l.encode()
	if err != nil {
		return failed(err)
	}
	return private.SetKey(ctx, ledgerKey, encoded)
}
