package history

import (
	"os"
	"path/filepath"
	"testing"

	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/keys"
)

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
		for age, seed := range seeds {
			pool, err := seal.ParsePoolKey(seed)
			must(t, err)
			if _, opened := log.commandKeys.open(pool.Commands.SealToSelf([]byte("ls"))); opened != want[age] {
				t.Errorf("%s opens the commands of key %d: %v", folder, age, opened)
			}
			content, err := pool.Seal([]byte("content"), pool.Public)
			must(t, err)
			if _, opened := log.poolKeys.open(content); opened != (folder == set.Folder(keys.Worker)) {
				t.Errorf("%s opens the reasons of key %d: %v", folder, age, opened)
			}
			for _, key := range log.commandKeys {
				if _, err := key.Open(content.Data, content.Sender); err == nil {
					t.Errorf("%s gives a key that opens content", folder)
				}
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
