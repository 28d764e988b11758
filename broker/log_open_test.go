package broker

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// localOf is nil for the log of a shared queue.
func localOf(log *Log) *localLog {
	opener, _ := log.source.(commandOpener)
	local, _ := opener.source.(*localLog)
	return local
}

func TestWhatTheLogKeepsOfACommand(t *testing.T) {
	t.Parallel()
	const text = "program-MARKER --flag"
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	serve(t, e, func(d *Delivery) Ending {
		err := claim[kinds.Command](d, false)
		d.Record(schemas.Stdout, []byte("printed-MARKER\xff"))
		return Ending{Err: err}
	})
	for host, want := range map[string]struct {
		sensitive        *bool
		stored, readable bool
	}{"unset": {nil, false, true}, "false": {new(false), true, true}, "true": {new(true), false, false}} {
		do(t, e, request(kinds.Command{Command: text, Stdin: "input", Sensitive: want.sensitive}, host))
		log, err := OpenLog(dataDir)
		must(t, err)
		t.Cleanup(log.Close)
		var export bytes.Buffer
		_, err = log.Export(t.Context(), Filter{Host: host}, &export)
		must(t, err)
		if strings.Contains(export.String(), "MARKER") != want.stored {
			t.Errorf("%s: the export has %s", host, &export)
		}
		if added, err := log.Import(t.Context(), &export); added != 0 || err != nil {
			t.Errorf("%s: its import added %d events (%v)", host, added, err)
		}

		events := history(t, dataDir, Filter{Host: host})
		claim, last := events[0].Claim, events[len(events)-1]
		kept, err := e.queue.pool.open(claim.SealedSpec.Data, claim.SealedSpec.Sender)
		must(t, err)
		for what, readable := range map[string]bool{
			"command":         bytes.Contains(claim.Spec, []byte(text)),
			"title":           last.Label() == "program-MARKER",
			"output":          events[1].Output != nil && events[1].Output.Text == "printed-MARKER\uFFFD",
			"spec for replay": bytes.Contains(kept, []byte(text)) && len(claim.WriteOnly) == 0,
		} {
			if readable != want.readable {
				t.Errorf("%s: with the key, the %s is readable: %v", host, what, readable)
			}
		}
		if bytes.Contains(claim.Spec, []byte("input")) {
			t.Errorf("%s: the log opens stdin: %s", host, claim.Spec)
		}
	}
}

func TestCommandKeysOpenOnlyCommandsAndFollowRotation(t *testing.T) {
	t.Parallel()
	set := keys.Set(filepath.Join(t.TempDir(), "keys"))
	must(t, set.Create(false))
	path, err := set.WriteCommandKeys()
	must(t, err)
	handedOut := keys.Folder(t.TempDir())
	must(t, os.Link(path, filepath.Join(string(handedOut), filepath.Base(path))))
	must(t, os.Link(path, filepath.Join(string(set.Folder(keys.Auditor)), filepath.Base(path))))
	must(t, set.RotatePool())
	seeds, err := set.Folder(keys.Worker).PoolSeeds()
	must(t, err)

	for folder, want := range map[keys.Folder][2]bool{ // For the new pool key, and the old.
		set.Folder(keys.Auditor): {true, true}, set.Folder(keys.Worker): {true, true},
		handedOut: {false, true}, set.Folder(keys.Provider): {false, false},
	} {
		log := &Log{}
		must(t, log.OpenCommands(folder))
		opener := log.source.(commandOpener)
		for age, seed := range seeds {
			pool, err := parsePoolKey([]byte(seed))
			must(t, err)
			if _, opened := opener.open(pool.sealCommand([]byte("ls"))); opened != want[age] {
				t.Errorf("%s opens the commands of key %d: %v", folder, age, opened)
			}
			content, err := pool.seal([]byte("content"), pool.public)
			must(t, err)
			for _, key := range opener.ring {
				if _, err := key.open(content.Data, content.Sender); err == nil {
					t.Errorf("%s gives a key that opens content", folder)
				}
			}
		}
	}
}
