package backup

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas/kinds"
)

// A broker that systemd starts again on an empty disk makes an empty queue, before anyone can restore it.
func TestRestoreIntoAQueueThatStartedEmpty(t *testing.T) {
	c := bt.NewCluster(t, 1, 0)
	taken := make(chan struct{})
	running := c.Join("", func(d *broker.Delivery) broker.Ending {
		close(taken)
		<-d.Owned().Done()
		return broker.Ending{}
	})
	accept := func(worker bt.Member, host, key string) error {
		return worker.HostKeyRegister(host).Write(t.Context(), []byte(key), 0)
	}
	restart := func(dir string) {
		c.Stop(0)
		c.Configs[0].Dir = dir
		c.Start(0)
		bt.Must(t, c.Nodes[0].Prepare(t.Context()))
	}
	restart(c.Configs[0].Dir) // That is no loss.
	bt.Must(t, errors.Join(accept(running, "[web.example]:2222", "first"), accept(running, "db", "first")))

	path := filepath.Join(t.TempDir(), "queue.zip")
	_, err := Save(t.Context(), c.Remote(keys.Auditor), path)
	bt.Must(t, err)
	client, waited := c.Connect(), make(chan error)
	go func() {
		waited <- client.Do(t.Context(), []broker.Request{bt.Request(kinds.Ping{}, "web")}, func(broker.Result) {})
	}()
	<-taken
	restart(t.TempDir())

	bt.ExpectError(t, accept(running, "db", "another"), "run tfsystem queue restore")
	started := c.Join("", bt.Succeed)
	bt.Must(t, errors.Join(accept(started, "[web.example]:2222", "another"), accept(started, "newer", "first")))
	_, err = Save(t.Context(), c.Remote(keys.Auditor), path)
	bt.ExpectError(t, err, "name a new file")

	file, err := Open(path)
	bt.Must(t, err)
	defer file.Close()
	_, err = file.Restore(t.Context(), c.Remote(keys.Auditor))
	bt.ExpectError(t, err, "use the broker's keys")
	report, err := file.Restore(t.Context(), c.Remote(keys.Broker))
	if want := (Report{HostKeys: 2, Conflicts: []Conflict{{"default", "[web.example]:2222"}}}); err != nil || !reflect.DeepEqual(report, want) {
		t.Errorf("got %+v, %v", report, err)
	}
	bt.Must(t, accept(running, "newest", "first"))
	for _, host := range []string{"[web.example]:2222", "db", "newer", "newest"} {
		if key, _, err := running.HostKeyRegister(host).Read(t.Context()); string(key) != "first" {
			t.Errorf("%s has the key %q, %v", host, key, err)
		}
	}
	bt.ExpectError(t, <-waited, "have lost their data")
}

func TestAFailedBackupLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	_, err := Save(t.Context(), broker.Remote{URL: "tls://" + bt.FreeAddress()}, filepath.Join(dir, "queue.zip"))
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("got %v, and %v", err, left)
	}
}

// stored is a backup of the first version, which every later release must open.
const stored = "testdata/version1.zip"

// contents is all that a restore would use.
func contents(backup []byte) (all []any, err error) {
	var file File
	if err := file.load(bytes.NewReader(backup), int64(len(backup))); err != nil {
		return nil, err
	}
	var history []byte
	if err := file.read(historyFile, func(content io.Reader) (err error) { history, err = io.ReadAll(content); return err }); err != nil {
		panic("a backup that was accepted cannot be read: " + err.Error())
	}
	return []any{file.Summary, file.hostKeys, file.roster, history}, nil
}

func TestStoredBackupIsRestored(t *testing.T) {
	file, err := Open(stored)
	bt.Must(t, err)
	defer file.Close()
	report, err := file.Restore(t.Context(), bt.NewCluster(t, 1, 0).Remote(keys.Broker))
	if want := (Report{Events: file.Events, HostKeys: file.HostKeys, Lost: 1}); err != nil || want.Events == 0 || want.HostKeys == 0 || !reflect.DeepEqual(report, want) {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestDamageIsRefused(t *testing.T) {
	whole, err := os.ReadFile(stored)
	bt.Must(t, err)
	want, err := contents(whole)
	bt.Must(t, err)
	for length := range whole {
		if _, err := contents(whole[:length]); err == nil {
			t.Fatalf("the first %d of %d bytes pass", length, len(whole))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		damaged := slices.Clone(whole)
		damaged[rapid.IntRange(0, len(whole)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "bits")
		// A file's time, for one, is of no consequence.
		if got, err := contents(damaged); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatal("the damage passes")
		}
	})
}

func TestNewerBackupIsRefused(t *testing.T) {
	var backup bytes.Buffer
	archive := zip.NewWriter(&backup)
	bt.Must(t, errors.Join(addJSON(archive, summaryFile, Summary{Version: version + 1}), archive.Close()))
	_, err := contents(backup.Bytes())
	bt.ExpectError(t, err, "upgrade tfsystem")
}

func FuzzOpen(f *testing.F) {
	whole, err := os.ReadFile(stored)
	bt.Must(f, err)
	f.Add(whole)
	f.Fuzz(func(_ *testing.T, backup []byte) { _, _ = contents(backup) })
}
