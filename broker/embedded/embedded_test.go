package embedded_test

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
	"go.uber.org/goleak"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestMain(m *testing.M) {
	if dataDir := os.Getenv(victimVariable); dataDir != "" {
		runVictim(dataDir)
	}
	goleak.VerifyTestMain(m)
}

func TestDataDirIsPrivateAndIgnored(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	bt.Must(t, os.Mkdir(dataDir, 0o755))
	e := bt.Open(t, dataDir)
	for name, want := range map[string]os.FileMode{".": 0o700, "key": 0o600} {
		if info, err := os.Stat(filepath.Join(dataDir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v (%v), want mode %v", name, info, err, want)
		}
	}
	if ignore, err := os.ReadFile(filepath.Join(dataDir, ".gitignore")); string(ignore) != "*\n" {
		t.Errorf("%s holds %q (%v)", ".gitignore", ignore, err)
	}
	url, err := os.ReadFile(filepath.Join(stores(t, dataDir)[0], "url"))
	bt.Must(t, err)
	if conn, err := nats.Connect(string(url)); !errors.Is(err, nats.ErrAuthorization) || !strings.HasPrefix(string(url), "nats://127.0.0.1:") {
		conn.Close()
		t.Errorf("an anonymous client at %s got %v", url, err)
	}
	bt.Must(t, e.Close())
}

func TestUnfitDataDirIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"main.tf": "choose a new or empty folder", "key": "is not a key"} {
		dataDir := bt.NewDataDir(t)
		bt.Must(t, errors.Join(os.Mkdir(dataDir, 0o750), os.Chmod(dataDir, 0o750), os.WriteFile(filepath.Join(dataDir, name), []byte("mine"), 0o600)))
		if _, err := embedded.Open(t.Context(), dataDir); err == nil || !strings.Contains(err.Error(), want) {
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
	dataDir := bt.NewDataDir(t)
	servers := make([]*embedded.Broker, 4)
	var opening sync.WaitGroup
	for i := range servers {
		opening.Go(func() { servers[i] = bt.Open(t, dataDir) })
	}
	opening.Wait()
	for _, e := range servers {
		bt.Serve(t, e, func(d *broker.Delivery) broker.Ending { return broker.Ending{Err: bt.Claim[kinds.Ping](d, true)} })
	}
	hosts := bt.Numbered(20)
	for i, host := range hosts {
		bt.Do(t, servers[i%len(servers)], bt.Request(kinds.Ping{}, host))
	}
	bt.Must(t, errors.Join(servers[0].Close(), servers[1].Close()))
	claims := bt.Events(t, dataDir, bt.Only(schemas.Claimed))
	bt.ExpectHosts(t, claims, hosts)
	if slices.ContainsFunc(claims, func(event *schemas.Event) bool {
		return event.Claim.SealedSpec.Sender != claims[0].Claim.SealedSpec.Sender
	}) {
		t.Error("two keys were made")
	}
	if left := stores(t, dataDir); len(left) != 2 {
		t.Errorf("got the stores %v, want only those in use", left)
	}
}

// transitDir is where this version of NATS keeps uploads.
const transitDir = "jetstream/$G/streams/OBJ_SYSTEM_TRANSIT"

func stores(t *testing.T, dataDir string) []string {
	found, err := filepath.Glob(filepath.Join(dataDir, "history/run-*"))
	bt.Must(t, err)
	return found
}

func TestReadsWaitInTheirStoreAndChangesAreArchived(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	for i, action := range []schemas.Action{schemas.Observe, schemas.Observe, schemas.Converge} {
		e, r := bt.Open(t, dataDir), bt.Request(kinds.Ping{}, bt.Numbered(3)[i])
		r.Action = action
		stop := bt.Serve(t, e, bt.Succeed)
		_, err := e.Client().Upload(t.Context(), bt.Noise(1))
		bt.Must(t, err)
		bt.Do(t, e, r)
		stop()
		bt.Must(t, e.Close())
		left := stores(t, dataDir)
		if len(left) != []int{1, 1, 0}[i] || len(left) > 0 && durable.Exists(filepath.Join(left[0], transitDir)) {
			t.Errorf("after run %d the stores are %v, or an upload is left", i, left)
		}
	}
	bt.ExpectHosts(t, bt.Events(t, dataDir, history.Filter{}), bt.Numbered(3))
}

func TestRunningProviderThatCannotBeReachedIsReadAllTheSame(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	bt.Serve(t, e, bt.Succeed)
	bt.Do(t, e, bt.Request(kinds.Ping{}, "web"))
	bt.Must(t, os.Remove(filepath.Join(stores(t, dataDir)[0], "url")))
	bt.ExpectHosts(t, bt.Events(t, dataDir, history.Filter{}), []string{"web"})
}

func TestHistoryIsReadWhileItGrows(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	if err := bt.ReadHistory(t.Context(), dataDir, history.Filter{}, nil); !errors.Is(err, history.ErrNoHistory) || durable.Exists(dataDir) {
		t.Fatalf("got %v", err)
	}
	e := bt.Open(t, dataDir)
	bt.Serve(t, e, bt.Succeed)
	for round := range 5 {
		var writing sync.WaitGroup
		writing.Go(func() { bt.Do(t, e, bt.Request(kinds.Ping{}, bt.Numbered(300)...)) })
		if count := len(bt.Events(t, dataDir, history.Filter{})); count < round*300 {
			t.Errorf("got %d events after %d had been reported", count, round*300)
		}
		writing.Wait()
	}
}

const victimVariable = "TFSYSTEM_TEST_VICTIM"

// runVictim uploads, claims one job, leaves another queued, and waits to be killed.
func runVictim(dataDir string) {
	ctx := context.Background()
	e, err := embedded.Open(ctx, dataDir)
	if err == nil {
		_, err = e.Client().Upload(ctx, bt.Noise(1<<20))
	}
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		log.Fatal(e.Queue().Serve(ctx, func(d *broker.Delivery) {
			if d.Job.Target.Host == "claimed" {
				fmt.Println(bt.Claim[kinds.Command](d, false))
			}
		}))
	}()
	go func() {
		log.Fatal(e.Client().Do(ctx, []broker.Request{bt.Request(kinds.Command{Command: "true"}, "queued", "claimed")}, nil))
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func killVictim(t *testing.T, dataDir string, before func()) {
	t.Helper()
	victim := exec.CommandContext(t.Context(), os.Args[0])
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+dataDir), os.Stderr
	lifeline, err := victim.StdinPipe()
	bt.Must(t, err)
	defer lifeline.Close()
	stdout, err := victim.StdoutPipe()
	bt.Must(t, err)
	bt.Must(t, victim.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the victim said %q (%v)", line, err)
	}
	before()
	bt.Must(t, victim.Process.Kill())
	_ = victim.Wait()
}

func TestStoreThatCannotBeWrittenFailsTheQueue(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	bt.Serve(t, e, bt.Succeed)
	_, err := e.Client().Upload(t.Context(), bt.Noise(1))
	bt.Must(t, err)
	bt.Must(t, os.RemoveAll(filepath.Join(stores(t, dataDir)[0], transitDir, "msgs")))
	_, uploadErr := e.Client().Upload(t.Context(), bt.Noise(20<<20))
	for _, err := range []error{uploadErr, e.Client().Do(t.Context(), []broker.Request{bt.Request(kinds.Ping{}, "web")}, func(broker.Result) {})} {
		if err == nil || !strings.Contains(err.Error(), "check the space and permissions of data_dir") {
			t.Errorf("got %v", err)
		}
	}
}

func TestJobsOfAKilledProcessEndAndNeverRun(t *testing.T) {
	t.Parallel()
	for _, finder := range []string{"provider", "reader"} {
		t.Run(finder, func(t *testing.T) {
			t.Parallel()
			dataDir := bt.NewDataDir(t)
			killVictim(t, dataDir, func() { bt.ExpectHosts(t, bt.Events(t, dataDir, history.Filter{}), []string{"claimed"}) })
			victim := stores(t, dataDir)[0]
			if finder == "provider" {
				e := bt.Open(t, dataDir)
				bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
					if d.Job.Target.Host != "later" {
						t.Errorf("the job for %s was delivered", d.Job.Target.Host)
					}
					return broker.Ending{}
				})
				bt.Do(t, e, bt.Request(kinds.Ping{}, "later"))
				bt.Eventually(t, "the victim's store archived", func() bool { return !durable.Exists(victim) })
			}
			for host, want := range map[string]schemas.Code{"queued": schemas.CodeCanceled, "claimed": schemas.CodeUnknown} {
				events := bt.Events(t, dataDir, history.Filter{Host: host, Types: []schemas.EventType{schemas.Finished}})
				if len(events) != 1 || events[0].Outcome.Failure.Code != want {
					t.Errorf("%s: got %v, want one outcome with code %s", host, events, want)
				}
			}
			if durable.Exists(victim) {
				t.Error("the victim's store and its upload are still there")
			}
		})
	}
}
