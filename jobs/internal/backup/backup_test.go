package backup

import (
	"fmt"
	"math/rand/v2"
	"path"
	"reflect"
	"testing"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
)

// Hosts hold names of this form, so every later release must read it.
const storedName = "1798761600000000005-a5017c23a9f6ed2d-4750-33-4-1234"

func TestStoredName(t *testing.T) {
	got, ok := parseName("/backups", storedName)
	want := kinds.BackupCopy{File: "/backups/" + storedName, Time: time.Date(2027, 1, 1, 0, 0, 0, 5, time.UTC), Mode: 0o4750, UID: 33, GID: 4, Size: 1234}
	if !ok || !reflect.DeepEqual(got.BackupCopy, want) {
		t.Errorf("got %+v, %v", got, ok)
	}
	if made := newCopy("/backups", jobs.Entry{Path: "/etc/motd", Mode: 0o4750, UID: 33, GID: 4, Size: 1234}, want.Time); made.File != want.File {
		t.Errorf("a new copy is %s", made.File)
	}
}

func FuzzName(f *testing.F) {
	for _, seed := range []string{storedName, "*", "", "1-00-0-0-0--1", storedName + "/.."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		// What is accepted is deleted in time.
		if c, ok := parseName("/backups", name); ok && (path.Dir(c.File) != "/backups" || c.Size < 0 || c.Mode > 0o7777) {
			t.Fatalf("%q is read as %+v", name, c)
		}
	})
}

func TestCopiesStayWithinTheBounds(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		folder, now, onDisk := NewFolder(), time.Unix(1e9, 0), map[string]kept{}
		for step := range 300 {
			now = now.Add([]time.Duration{time.Second, time.Second, time.Minute, 3 * time.Hour, 200 * time.Hour}[random.IntN(5)])
			file := jobs.Entry{Path: fmt.Sprint("/file", step), Size: random.Int64N(kinds.MaxBackup * 9 / 8)}
			names, evicted := folder.admit("/backups", []jobs.Entry{file}, now)
			for _, name := range evicted {
				if now.Sub(onDisk[name].Time) <= minAge {
					t.Fatalf("seed %d: %s has gone within the hour", seed, name)
				}
				delete(onDisk, name)
			}
			if names[0] != "" {
				onDisk[names[0]], _ = parseName("/backups", path.Base(names[0]))
			}
			var used, recent int64
			for name, c := range onDisk {
				if used += c.Size; now.Sub(c.Time) <= minAge {
					recent += c.Size
				}
				if c.Size > kinds.MaxBackup || now.Sub(c.Time) > kinds.MaxBackupsAge || used > kinds.MaxBackups {
					t.Fatalf("seed %d: %s is past a bound, with %d bytes used", seed, name, used)
				}
			}
			if names[0] == "" && file.Size <= kinds.MaxBackup && recent+file.Size <= kinds.MaxBackups {
				t.Fatalf("seed %d: %d bytes were not kept beside %d recent ones", seed, file.Size, recent)
			}
		}
	}
}
