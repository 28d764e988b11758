package lifecycle

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/schemas"
)

const (
	ledgerKey     = "ledger"
	ledgerVersion = 1
	// A ledger of more hosts than this is compressed: Terraform rewrites the whole state after each resource.
	plainLedgerHosts = 8
)

// ledger is a resource's private state: what it knows of each host.
type ledger struct {
	Version int `json:"version"`
	// Packed is the gzip of a ledger. It stands for the other fields.
	Packed []byte `json:"packed,omitempty"`

	Salt string `json:"salt,omitempty"`
	// Generation counts the applies that changed a host.
	Generation int `json:"generation,omitempty"`
	// Importing lasts until the first refresh, and AsImported until the first update.
	Importing  bool               `json:"importing,omitempty"`
	AsImported bool               `json:"as_imported,omitempty"`
	Hosts      map[string]*record `json:"hosts,omitempty"`
	// Applied has the hosts and groups of an import that reads nothing; see takeOver. It lasts until the first update.
	Applied []string `json:"applied,omitempty"`
}

// record is what a resource knows of one host.
type record struct {
	// Machine answered last, when the inventory gave Address and InstanceID.
	Machine    schemas.Machine `json:"machine,omitzero"`
	Address    string          `json:"address,omitempty"`
	InstanceID string          `json:"instance_id,omitempty"`
	// Memo is the kind's own. Without one, nothing was done to the host.
	Memo json.RawMessage `json:"memo,omitempty"`
	// Stamp is the generation in which the host last changed.
	Stamp int `json:"stamp,omitempty"`

	// Drift is what the last refresh found, and Problem why it could not look.
	Drift   []string         `json:"drift,omitempty"`
	Problem *schemas.Failure `json:"problem,omitempty"`
	// Shown says that the attributes tell all of the drift: the host holds what they say.
	Shown bool `json:"shown,omitempty"`
	// observed says that the refresh under way has looked at the host.
	observed bool
	// Owed says why an apply must visit the host even if nothing differs.
	Owed string `json:"owed,omitempty"`
	// Drained marks a host that a rollout has begun and not finished.
	Drained bool `json:"drained,omitempty"`
	// Dropped marks a host that has left the resource, and whose undo is pending.
	Dropped bool `json:"dropped,omitempty"`
}

// privateState is the framework's type, which it does not export.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func newLedger() *ledger {
	return &ledger{Version: ledgerVersion, Salt: rand.Text()[:12], Hosts: map[string]*record{}}
}

// loadLedger returns nil if there is none.
func loadLedger(ctx context.Context, private privateState, of subject) (*ledger, error) {
	encoded, diagnostics := private.GetKey(ctx, ledgerKey)
	if diagnostics.HasError() {
		return nil, errors.New(diagnostics[0].Detail())
	}
	if len(encoded) == 0 {
		return nil, nil
	}
	l := &ledger{Hosts: map[string]*record{}}
	err := json.Unmarshal(encoded, l)
	if l.Version > ledgerVersion {
		return nil, errors.New("the state was written by a newer release of this provider; upgrade it")
	}
	if err == nil {
		err = l.unpack()
	}
	if err == nil && (l.Version < 1 || l.Hosts == nil) {
		err = errors.New("it lacks its version or its hosts")
	}
	if err == nil {
		err = l.checkMemos(of)
	}
	if err != nil {
		return nil, fmt.Errorf("the resource's private state is damaged (%w); restore the state, or remove the resource from it and import it", err)
	}
	return l, nil
}

func (l *ledger) unpack() error {
	if l.Packed == nil {
		return nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(l.Packed))
	if err != nil {
		return err
	}
	encoded, err := io.ReadAll(reader) // The checksum is verified only at the end.
	if err != nil {
		return err
	}
	l.Packed = nil
	return json.Unmarshal(encoded, l)
}

func (l *ledger) checkMemos(of subject) error {
	checked := map[string]bool{}
	for name, host := range l.Hosts {
		if host == nil {
			return fmt.Errorf("%s has no record", name)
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

func (l *ledger) save(ctx context.Context, private privateState) diag.Diagnostics {
	encoded, err := json.Marshal(l)
	if err == nil && len(l.Hosts) > plainLedgerHosts {
		var packed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
		_, _ = writer.Write(encoded)                              // A bytes.Buffer does not fail.
		_ = writer.Close()
		encoded, err = json.Marshal(ledger{Version: l.Version, Packed: packed.Bytes()})
	}
	if err != nil {
		return failed(err)
	}
	return private.SetKey(ctx, ledgerKey, encoded)
}

// replaced reports whether the inventory says outright that the name now stands for another machine.
func (r *record) replaced(now schemas.Target) bool {
	return r.InstanceID != "" && now.InstanceID != "" && r.InstanceID != now.InstanceID
}

// moved reports whether it might. Only the host key can tell.
func (r *record) moved(now schemas.Target) bool {
	return r.Address != now.Address || r.InstanceID != now.InstanceID
}

// meet notes which machine answered, and starts afresh if it is a new one.
// A new key at the old address is one that the user vouched for, not a new machine.
func (r *record) meet(target schemas.Target, machine schemas.Machine) {
	if machine == (schemas.Machine{}) {
		return
	}
	elsewhere := r.Machine.Address != machine.Address || r.InstanceID != target.InstanceID
	if r.Machine != (schemas.Machine{}) && r.Machine.HostKey != machine.HostKey && elsewhere {
		*r = record{Owed: "new machine"}
	}
	r.Machine, r.Address, r.InstanceID = machine, target.Address, target.InstanceID
}

func (r *record) unreachable() bool {
	return r.Problem != nil && r.Problem.Code == schemas.CodeUnreachable
}
