package broker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestDataDirIsPrivateAndIgnored(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	must(t, os.Mkdir(dataDir, 0o755))
	e := open(t, dataDir)
	for name, want := range map[string]os.FileMode{".": 0o700, keyFile: 0o600} {
		if info, err := os.Stat(filepath.Join(dataDir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v (%v), want mode %v", name, info, err, want)
		}
	}
	if ignore, err := os.ReadFile(filepath.Join(dataDir, ignoreFile)); string(ignore) != "*\n" {
		t.Errorf("%s holds %q (%v)", ignoreFile, ignore, err)
	}
	url, err := os.ReadFile(numberedStore(dataDir, 1).file(urlFile))
	must(t, err)
	if conn, err := nats.Connect(string(url)); !errors.Is(err, nats.ErrAuthorization) || !strings.HasPrefix(string(url), "nats://127.0.0.1:") {
		conn.Close()
		t.Errorf("an anonymous client at %s got %v", url, err)
	}
	must(t, e.Close())
}

func TestUnfitDataDirIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"main.tf": "choose a new or empty folder", keyFile: "is not a key"} {
		dataDir := newDataDir(t)
		must(t, errors.Join(os.Mkdir(dataDir, 0o750), os.Chmod(dataDir, 0o750), os.WriteFile(filepath.Join(dataDir, name), []byte("mine"), 0o600)))
		if _, err := OpenEmbedded(t.Context(), dataDir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
		info, _ := os.Stat(dataDir)
		if entries, _ := os.ReadDir(dataDir); len(entries) != 1 || info.Mode().Perm() != 0o750 {
			t.Errorf("%s: the folder is now %v with %v", name, info.Mode(), entries)
		}
	}
}

func TestServersShareADataDir(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	servers := make([]*Embedded, 4)
	var opening sync.WaitGroup
	for i := range servers {
		opening.Go(func() { servers[i] = open(t, dataDir) })
	}
	opening.Wait()
	for _, e := range servers {
		serve(t, e, succeed)
		if e.queue.pool.public != servers[0].queue.pool.public {
			t.Error("two keys were made")
		}
	}
	hosts := numbered(20)
	for i, host := range hosts {
		do(t, servers[i%len(servers)], request(kinds.Ping{}, host))
	}
	must(t, errors.Join(servers[0].Close(), servers[1].Close()))
	expectHosts(t, history(t, dataDir, Filter{}), hosts)

	open(t, dataDir)
	if stores, _, _ := listStores(dataDir); len(stores) != len(servers) {
		t.Errorf("got the stores %v, want a free one reused", stores)
	}
}

func expectHosts(t *testing.T, events []*schemas.Event, want []string) {
	t.Helper()
	var got []string
	for _, event := range events {
		got = append(got, event.Host)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got events for %v, want %v", got, want)
	}
}

// fill gives a store count events more, faster than jobs would.
func fill(t testing.TB, e *Embedded, count int) {
	t.Helper()
	link := e.queue.link
	for ; count > 0; count -= burst {
		var sent []posting
		for range min(count, burst) {
			job := &schemas.Job{ID: newID(), Target: schemas.Target{Host: "filler"}}
			sent = append(sent, link.post(newMessage(eventSubject(job, schemas.Finished), []byte(`{"version":1,"host":"filler"}`))))
		}
		for _, posting := range sent {
			must(t, link.confirm(t.Context(), posting))
		}
	}
}

func TestFullStoreIsOnlyRead(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	for _, host := range []string{"old", "new"} {
		e := open(t, dataDir)
		serve(t, e, succeed)
		do(t, e, request(kinds.Ping{}, host))
		if host == "old" {
			fill(t, e, storeCapacity)
		} else if count := e.queue.link.events.CachedInfo().State.Msgs; count != 0 {
			t.Errorf("the start loaded %d events", count)
		}
		must(t, e.Close())
	}
	events := history(t, dataDir, Filter{})
	if len(events) != storeCapacity+2 {
		t.Errorf("got %d events", len(events))
	}
	expectHosts(t, slices.DeleteFunc(events, func(event *schemas.Event) bool { return event.Host == "filler" }), []string{"old", "new"})
}

func TestHistoryIsReadWhileItGrows(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	if err := readHistory(t.Context(), dataDir, Filter{}, nil); !errors.Is(err, ErrNoHistory) || exists(dataDir) {
		t.Fatalf("got %v", err)
	}
	e := open(t, dataDir)
	serve(t, e, succeed)
	for round := range 5 {
		var writing sync.WaitGroup
		writing.Go(func() { do(t, e, request(kinds.Ping{}, numbered(300)...)) })
		if count := len(history(t, dataDir, Filter{})); count < round*300 {
			t.Errorf("got %d events after %d had been reported", count, round*300)
		}
		writing.Wait()
	}
}

const victimVariable = "TFSYSTEM_TEST_VICTIM"

// runVictim uploads, claims one job, leaves another queued, and waits to be killed.
func runVictim(dataDir string) {
	ctx := context.Background()
	e, err := OpenEmbedded(ctx, dataDir)
	if err == nil {
		_, err = e.Client().Upload(ctx, noise(1<<20))
	}
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		log.Fatal(e.Queue().Serve(ctx, func(d *Delivery) {
			if d.Job.Target.Host == "claimed" {
				fmt.Println(claim[kinds.Command](d, false))
			}
		}))
	}()
	go func() {
		log.Fatal(e.Client().Do(ctx, []Request{request(kinds.Command{Command: "true"}, "queued", "claimed")}, nil))
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func killVictim(t *testing.T, dataDir string, before func()) {
	t.Helper()
	victim := exec.CommandContext(t.Context(), os.Args[0])
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+dataDir), os.Stderr
	lifeline, err := victim.StdinPipe()
	must(t, err)
	defer lifeline.Close()
	stdout, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the victim said %q (%v)", line, err)
	}
	before()
	must(t, victim.Process.Kill())
	_ = victim.Wait()
}

func TestJobsOfAKilledProcessEndAndNeverRun(t *testing.T) {
	t.Parallel()
	for _, finder := range []string{"provider", "reader"} {
		t.Run(finder, func(t *testing.T) {
			t.Parallel()
			dataDir := newDataDir(t)
			// The victim gets the second store, which the next process has no need of.
			neighbour := open(t, dataDir)
			killVictim(t, dataDir, func() {
				must(t, neighbour.Close())
				expectHosts(t, history(t, dataDir, Filter{}), []string{"claimed"})
			})
			if finder == "provider" {
				e := open(t, dataDir)
				serve(t, e, func(d *Delivery) Ending {
					if d.Job.Target.Host != "later" {
						t.Errorf("the job for %s was delivered", d.Job.Target.Host)
					}
					return Ending{}
				})
				do(t, e, request(kinds.Ping{}, "later"))
				if exists(numberedStore(dataDir, 2).file(inUseFile)) {
					t.Error("the victim's store was not recovered")
				}
			}
			for host, want := range map[string]schemas.Code{"queued": schemas.CodeCanceled, "claimed": schemas.CodeUnknown} {
				events := history(t, dataDir, Filter{Host: host, Types: []schemas.EventType{schemas.Finished}})
				if len(events) != 1 || events[0].Outcome.Failure.Code != want {
					t.Errorf("%s: got %v, want one outcome with code %s", host, events, want)
				}
			}
			if exists(streamDir(string(numberedStore(dataDir, 2)), objectStream(transitBucket))) {
				t.Error("the victim's upload is still there")
			}
		})
	}
}

func TestStoreThatCannotBeWrittenFailsTheQueue(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	serve(t, e, succeed)
	_, err := e.Client().Upload(t.Context(), noise(1))
	must(t, err)
	must(t, os.RemoveAll(streamDir(string(numberedStore(dataDir, 1)), objectStream(transitBucket))))
	_, uploadErr := e.Client().Upload(t.Context(), noise(20<<20))
	for _, err := range []error{uploadErr, e.Client().Do(t.Context(), []Request{request(kinds.Ping{}, "web")}, func(Result) {})} {
		if err == nil || !strings.Contains(err.Error(), "check the space and permissions of data_dir") {
			t.Errorf("got %v", err)
		}
	}
}

func TestDamageIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	const block = "msgs/1.blk"
	for name, test := range map[string]struct {
		file    string
		harm    func([]byte) []byte
		damaged bool
	}{
		"a flipped bit":  {block, func(b []byte) []byte { b[len(b)-30] ^= 1; return b }, true},
		"cut short":      {block, func(b []byte) []byte { return b[:len(b)-20] }, true},
		"another config": {"meta.inf", func(b []byte) []byte { return b[1:] }, true},
		"a torn write":   {block, func(b []byte) []byte { return append(b, b[:40]...) }, false},
		"a power cut":    {block, func(b []byte) []byte { return append(b, make([]byte, 100)...) }, false},
	} {
		dataDir := newDataDir(t)
		e := open(t, dataDir)
		serve(t, e, succeed)
		do(t, e, request(kinds.Ping{}, "first"))
		do(t, e, request(kinds.Ping{}, "second"))
		must(t, e.Close())
		path := filepath.Join(numberedStore(dataDir, 1).events(), test.file)
		content, err := os.ReadFile(path)
		content = test.harm(content)
		must(t, errors.Join(err, os.WriteFile(path, content, 0o600)))
		if !test.damaged {
			e = open(t, dataDir)
			serve(t, e, succeed)
			do(t, e, request(kinds.Ping{}, "later"))
			expectHosts(t, history(t, dataDir, Filter{}), []string{"first", "second", "later"})
			continue
		}
		_, err = OpenEmbedded(t.Context(), dataDir)
		expectError(t, err, "history/1 is damaged")
		if now, _ := os.ReadFile(path); !slices.Equal(now, content) {
			t.Errorf("%s: the file was changed", name)
		}
		if test.file == block {
			var read []*schemas.Event
			expectError(t, readHistory(t.Context(), dataDir, Filter{}, func(event *schemas.Event) error { read = append(read, event); return nil }), "is damaged")
			expectHosts(t, read, []string{"first"})
		}
	}
}

// A server that was killed before its first event deletes the empty block, and goes on with the next.
func TestStoreWhoseEmptyBlockHasGone(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	must(t, open(t, dataDir).Close())
	msgs := filepath.Join(numberedStore(dataDir, 1).events(), "msgs")
	must(t, errors.Join(os.RemoveAll(filepath.Join(msgs, "index.db")), os.WriteFile(filepath.Join(msgs, "1.blk"), nil, 0o600)))
	for _, host := range []string{"first", "second"} {
		e := open(t, dataDir)
		serve(t, e, succeed)
		do(t, e, request(kinds.Ping{}, host))
		must(t, e.Close())
	}
	if _, err := os.Stat(filepath.Join(msgs, "1.blk")); err == nil {
		t.Error("the server has kept the empty block, so this tests nothing")
	}
	expectHosts(t, history(t, dataDir, Filter{}), []string{"first", "second"})

	must(t, os.Remove(filepath.Join(msgs, "2.blk")))
	_, err := OpenEmbedded(t.Context(), dataDir)
	expectError(t, err, "history/1 is damaged")
}
