package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"terraform.local/tfsystem/broker/history"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/datadir"
	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/store"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
)

const readerVariable = "TFSYSTEM_TEST_READER"

func TestMain(m *testing.M) {
	if dataDir := os.Getenv(readerVariable); dataDir != "" {
		fmt.Println("reading")
		if err := bt.ReadHistory(context.Background(), dataDir, history.Filter{}, func(*schemas.Event) error { return nil }); err != nil {
			log.Fatal(err)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// eventsDir is where release 0.1.0 kept a store's events, and where this version of NATS does.
const eventsDir = "jetstream/$G/streams/SYSTEM_EVENTS"

// legacyHistory unpacks the data_dir that release 0.1.0 stored, with so many copies of its store. It returns the events of one.
func legacyHistory(t *testing.T, copies int) (dataDir string, events int) {
	dir := t.TempDir()
	bt.Must(t, exec.CommandContext(t.Context(), "tar", "--no-same-owner", "-C", dir, "-xzf", "../../../cmd/terraform-provider-system/testdata/stored/0.1.0/history.tar.gz").Run())
	dataDir = filepath.Join(dir, ".tfsystem")
	for number := 2; number <= copies; number++ {
		bt.Must(t, os.CopyFS(fmt.Sprint(dataDir, "/history/", number), os.DirFS(dataDir+"/history/1")))
	}
	count, err := os.ReadFile(filepath.Join(dataDir, "history/1", eventsDir, "count"))
	bt.Must(t, err)
	events, err = strconv.Atoi(strings.TrimSpace(string(count)))
	bt.Must(t, err)
	return dataDir, events
}

func expectArchived(t *testing.T, dataDir string, want int) {
	t.Helper()
	if got := len(bt.Events(t, dataDir, history.Filter{})); got != want {
		t.Errorf("got %d events, want %d", got, want)
	}
	if left, err := store.List(dataDir + "/history"); len(left) > 0 || err != nil {
		t.Errorf("the stores %v are left (%v)", left, err)
	}
}

func TestMigrationSurvivesKillsAndRivals(t *testing.T) {
	t.Parallel()
	const copies = 30
	dataDir, events := legacyHistory(t, copies)
	random := rand.New(rand.NewPCG(1, 1))
	for range 12 {
		reader := exec.CommandContext(t.Context(), os.Args[0])
		reader.Env, reader.Stderr = append(os.Environ(), readerVariable+"="+dataDir, "TMPDIR="+t.TempDir()), os.Stderr
		stdout, err := reader.StdoutPipe()
		bt.Must(t, errors.Join(err, reader.Start()))
		_, err = stdout.Read(make([]byte, 1))
		bt.Must(t, err)
		time.Sleep(time.Duration(random.IntN(40_000)) * time.Microsecond)
		bt.Must(t, reader.Process.Kill())
		_ = reader.Wait()
	}
	var rivals sync.WaitGroup
	for range 3 {
		rivals.Go(func() { expectArchived(t, dataDir, copies*events) })
	}
	rivals.Wait()
}

// numberedHistory unpacks a data_dir of the last release with numbered stores, and that release's export of it.
// Its stores were pruned, imported and closed as usual, and the process of the last died while a job ran. All hold large content.
func numberedHistory(t *testing.T) (dataDir string, export []byte) {
	dir := t.TempDir()
	bt.Must(t, exec.CommandContext(t.Context(), "tar", "--no-same-owner", "-C", dir, "-xzf", "testdata/numbered.tar.gz").Run())
	export, err := os.ReadFile(filepath.Join(dir, "export.jsonl"))
	bt.Must(t, err)
	return filepath.Join(dir, "data"), export
}

func TestNumberedStoresOpenWhole(t *testing.T) {
	t.Parallel()
	dataDir, want := numberedHistory(t)
	log, err := history.Open(dataDir)
	bt.Must(t, err)
	defer log.Close()
	var got bytes.Buffer
	count, err := log.Export(t.Context(), history.Filter{}, &got)
	bt.Must(t, err)
	added, found := bytes.CutPrefix(got.Bytes(), want[:bytes.LastIndexByte(want, '{')])
	if !found || bytes.Count(added, []byte("\n")) != 2 || !bytes.Contains(added, []byte("the provider ended while this job ran")) {
		t.Errorf("want the stored export and the outcome of the job that ran, and got %.2000s", added)
	}
	expectArchived(t, dataDir, count)
}

func TestDamagedContentKeepsItsStore(t *testing.T) {
	t.Parallel()
	for _, marker := range []string{"xkv1", `"nuid"`} { // In a chunk, and in the object's description.
		dataDir, _ := numberedHistory(t)
		blocks, err := filepath.Glob(dataDir + "/history/1/jetstream/*/streams/OBJ_SYSTEM_CONTENT/msgs/*.blk")
		bt.Must(t, err)
		content, err := os.ReadFile(blocks[0])
		bt.Must(t, errors.Join(err, os.WriteFile(blocks[0], bytes.Replace(content, []byte(marker), bytes.ToUpper([]byte(marker)), 1), 0o600)))
		bt.ExpectError(t, store.Store(dataDir+"/history/1").Archive(t.Context(), 0), "history/1 is damaged")
	}
}

func TestRootReadsAnotherUsersStoreWithoutArchivingIt(t *testing.T) {
	t.Parallel()
	labtest.Require(t, os.Geteuid() == 0, "it needs root")
	dataDir, events := legacyHistory(t, 1)
	bt.Must(t, os.Chown(dataDir+"/history/1", 1234, 1234))
	if got := len(bt.Events(t, dataDir, history.Filter{})); got != events || durable.Exists(dataDir+"/history/archive") {
		t.Errorf("got %d of %d events, or root has made an archive", got, events)
	}
}

func TestStoreThatIsArchivedTwiceIsReadOnce(t *testing.T) {
	t.Parallel()
	dataDir, events := legacyHistory(t, 1)
	path, backup := dataDir+"/history/1", t.TempDir()
	bt.Must(t, os.CopyFS(backup, os.DirFS(path)))
	expectArchived(t, dataDir, events)
	bt.Must(t, os.CopyFS(path, os.DirFS(backup))) // As if it had been killed before the deletion.
	expectArchived(t, dataDir, events)
}

func TestLegacyStoreKilledInARewriteOpens(t *testing.T) {
	t.Parallel()
	dataDir, events := legacyHistory(t, 1)
	bt.Must(t, os.Rename(filepath.Join(dataDir, "history/1", eventsDir), dataDir+"/history/1/SYSTEM_EVENTS.old"))
	expectArchived(t, dataDir, events)
}

// unarchivedHistory has a store with synced events, whose process had no time left to archive it.
func unarchivedHistory(t *testing.T) (dataDir string, events int) {
	dir := datadir.Dir(bt.NewDataDir(t))
	_, err := dir.Prepare()
	bt.Must(t, err)
	node, err := store.Open(t.Context(), dir.History(), nil)
	bt.Must(t, err)
	hosts := bt.Numbered(20)
	for _, host := range hosts {
		job := &schemas.Job{ID: host, Action: schemas.Converge, Target: schemas.Target{Host: host}}
		bt.Must(t, node.Conn.Record(t.Context(), job, new(wire.NewEvent(job, schemas.Claimed, "")), true))
	}
	late, cancel := context.WithCancel(t.Context())
	cancel()
	bt.Must(t, errors.Join(node.Conn.Sync(), node.Close(late)))
	return string(dir), len(hosts)
}

func TestDamageIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	const block = "msgs/1.blk"
	for age, create := range map[string]func(*testing.T) (string, int){
		"current": unarchivedHistory, "legacy": func(t *testing.T) (string, int) { return legacyHistory(t, 1) },
	} {
		for name, test := range map[string]struct {
			file    string
			harm    func([]byte) []byte
			damaged bool
		}{
			"a flipped bit at the end":    {block, func(b []byte) []byte { b[len(b)-30] ^= 1; return b }, true},
			"a flipped bit in the middle": {block, func(b []byte) []byte { b[len(b)/2+100] ^= 1; return b }, true},
			"cut short":                   {block, func(b []byte) []byte { return b[:len(b)-20] }, true},
			"another config":              {"meta.inf", func(b []byte) []byte { return b[1:] }, false},
			"a torn write":                {block, func(b []byte) []byte { return append(b, b[:40]...) }, false},
			"a power cut":                 {block, func(b []byte) []byte { return append(b, make([]byte, 100)...) }, false},
		} {
			t.Run(age+"/"+name, func(t *testing.T) {
				t.Parallel()
				dataDir, events := create(t)
				stores, err := store.List(dataDir + "/history")
				bt.Must(t, err)
				path := filepath.Join(string(stores[0]), eventsDir, test.file)
				content, err := os.ReadFile(path)
				content = test.harm(content)
				bt.Must(t, errors.Join(err, os.WriteFile(path, content, 0o600)))
				if !test.damaged {
					expectArchived(t, dataDir, events)
					return
				}
				read := 0
				bt.ExpectError(t, bt.ReadHistory(t.Context(), dataDir, history.Filter{}, func(*schemas.Event) error { read++; return nil }), string(stores[0])+" is damaged")
				if now, _ := os.ReadFile(path); !slices.Equal(now, content) || read < events/3 || read >= events {
					t.Errorf("%d of %d events were read, or the file was changed", read, events)
				}
			})
		}
	}
}
