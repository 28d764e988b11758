package broker_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// onDisk reports whether any file under dir holds the marker: raw, in hex, or in base64 at any offset.
func onDisk(t *testing.T, dir, marker string) (found bool) {
	t.Helper()
	forms := []string{marker, hex.EncodeToString([]byte(marker))}
	for skip := range 3 {
		rest := marker[skip:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	bt.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, _ := os.ReadFile(path) // The server may have removed it since.
		for _, form := range forms {
			found = found || bytes.Contains(content, []byte(form))
		}
		return nil
	}))
	return found
}

func TestSecretsAreNowhereOnDisk(t *testing.T) {
	t.Parallel()
	const secret, public = "SECRET-MARKER-1", "PUBLIC-MARKER-1"
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	var queuedInClear atomic.Bool
	stop := bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		queuedInClear.CompareAndSwap(false, bytes.Contains(d.Message().Data(), []byte(secret)))
		access, err := d.Access()
		if err != nil || access.SudoPassword != secret {
			t.Errorf("the worker got %v, %v", access, err)
		}
		if d.Job.Kind == "cmd" {
			d.Record(schemas.Stdout, []byte(map[bool]string{true: public, false: secret}[d.Secrecy() == schemas.KeepClear]))
			return broker.Ending{Err: bt.Claim[kinds.Command](d, false), After: kinds.CommandState{Stdout: []byte(secret)}}
		}
		bt.Must(t, bt.Claim[kinds.File](d, true))
		return broker.Ending{
			Before: kinds.FileState{Content: []byte(secret), SHA256: secret},
			Err:    schemas.Failf(schemas.CodeRejected, "rejected").WithDetail(secret),
		}
	})
	attachment, err := e.Client().Upload(t.Context(), strings.NewReader(strings.Repeat(secret, 50_000)))
	bt.Must(t, err)
	flagged := bt.Request(kinds.Command{Command: secret}, "web")
	flagged.Sensitive = new(true)
	requests := []broker.Request{
		bt.Request(kinds.Command{Command: "true", Env: map[string]string{"A": secret}, EnvWO: map[string]string{"B": secret}, Stdin: secret}, "web"),
		bt.Request(kinds.Command{Argv: []string{secret}, Sensitive: new(true)}, "web"),
		bt.Request(kinds.Command{Command: secret}, "web"),
		bt.Request(kinds.Command{Command: "true", Sensitive: new(false)}, "web"),
		bt.Request(kinds.File{Path: "/d", ValidateWith: secret}, "web"),
		flagged,
		bt.Request(kinds.File{Path: "/a", Content: new(field.Content(secret))}, "web"),
		bt.Request(kinds.File{Path: "/b", ContentBase64: bytes.Repeat([]byte(secret), 100_000)}, "web"),
		bt.Request(kinds.File{Path: "/c", ContentWO: new(field.Content(secret))}, "web"),
	}
	for _, r := range requests {
		r.Recipients[0].Access = &schemas.Access{SudoPassword: secret, SSH: schemas.SSH{Login: schemas.Login{Password: secret}}}
	}
	bt.Do(t, e, requests...)
	stop()
	if queuedInClear.Load() || onDisk(t, dataDir, secret) {
		t.Error("a secret is readable while the provider runs")
	}
	bt.Must(t, e.Client().Discard(t.Context(), attachment))
	bt.Must(t, e.Close())
	if onDisk(t, dataDir, secret) || !onDisk(t, dataDir, public) {
		t.Error("want the output of sensitive = false on disk, and no secret")
	}
}

// The key opens what claims keep, with nothing but the nkeys library.
func TestKeyOpensClaimsButNoWriteOnlyValue(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	var queued atomic.Pointer[schemas.Sealed]
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		queued.Store(d.Job.SealedSpec)
		return broker.Ending{Err: bt.Claim[kinds.File](d, true), Before: kinds.FileState{SHA256: "old"}, After: kinds.FileState{SHA256: "new"}}
	})
	bt.Do(t, e, bt.Request(kinds.File{Path: "/a", Content: new(field.Content("kept"))}, "kept"))
	bt.Do(t, e, bt.Request(kinds.File{Path: "/a", ContentWO: new(field.Content("never"))}, "write-only"))

	seed, err := os.ReadFile(filepath.Join(dataDir, "key"))
	bt.Must(t, err)
	key, err := nkeys.FromCurveSeed(bytes.TrimSpace(seed))
	bt.Must(t, err)
	for host, want := range map[string]struct {
		sealed   string
		digested bool
	}{
		"kept":       {`{"content":"kept","path":"/a"}`, true},
		"write-only": {`{"content_wo":null,"path":"/a"}`, false},
	} {
		events := bt.Events(t, dataDir, history.Filter{Host: host})
		claim, outcome := events[0].Claim, events[1].Outcome
		plain, err := key.Open(claim.SealedSpec.Data, claim.SealedSpec.Sender)
		if err != nil || string(plain) != want.sealed {
			t.Errorf("%s: the claim holds %s (%v)", host, plain, err)
		}
		for _, logged := range []json.RawMessage{claim.Spec, outcome.After} {
			if bytes.Contains(logged, []byte("hmac:")) != want.digested {
				t.Errorf("%s: the history shows %s", host, logged)
			}
		}
		if string(outcome.Before) != "{}" {
			t.Errorf("%s: of what was found, the history shows %s", host, outcome.Before)
		}
		if _, err := key.Open(outcome.Reply.Data, outcome.Reply.Sender); err == nil {
			t.Errorf("%s: the key opens the reply", host)
		}
	}
	if _, err := key.Open(queued.Load().Data, queued.Load().Sender); err == nil {
		t.Error("the key opens the job itself")
	}
}

func TestSharedContentIsStoredAndDecodedOnce(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	const hosts = 30
	content := strings.Repeat("0123456789", 200_000)
	var decoded, arrived atomic.Int32
	everyone := make(chan struct{})
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		if arrived.Add(1) == hosts {
			jobs, err := e.Queue().Conn().Jobs.Info(t.Context())
			if err != nil {
				t.Error(err)
			} else if size := jobs.State.Bytes + storedBytes(t, e.Queue().Conn().Transit); jobs.State.Msgs != hosts || size >= 2*uint64(len(content)) {
				t.Errorf("the queue holds %d bytes for %d jobs with content of %d", size, jobs.State.Msgs, len(content))
			}
			close(everyone)
		}
		<-everyone
		spec, err := d.Spec(func(encoded []byte) (schemas.Spec, error) {
			decoded.Add(1)
			return bt.DecodeAs[kinds.File](encoded)
		})
		if err != nil {
			return broker.Ending{Err: err}
		}
		_, err = d.Claim(broker.Intent{})
		return broker.Ending{Changed: string(*spec.(kinds.File).Content) == content, Err: err}
	})
	for range 2 {
		for _, result := range bt.Do(t, e, bt.Request(kinds.File{Path: "/a", Content: new(field.Content(content))}, bt.Numbered(hosts)...)) {
			if result.Status != schemas.Changed {
				t.Fatalf("%s did not get the content: %v", result.Target.Host, result.Failure)
			}
		}
		if count := decoded.Swap(0); arrived.Load() == hosts && count != 1 {
			t.Errorf("decoded %d times", count)
		}
	}
	expectNoTransit(t, e)
	if size := storedBytes(t, e.Queue().Conn().Content); size > 2*uint64(len(content))-1 {
		t.Errorf("the history keeps %d bytes for content of %d", size, len(content))
	}
	// The library's own reader must understand the layout.
	objects, err := e.Queue().Conn().JS.ObjectStore(t.Context(), wire.ContentBucket)
	bt.Must(t, err)
	kept := bt.Events(t, dataDir, bt.Only(schemas.Claimed))[0].Claim.SealedSpec
	box, err := objects.GetBytes(t.Context(), kept.Object)
	bt.Must(t, err)
	if plain, err := e.Queue().Pool().Open(box, kept.Sender); err != nil || !bytes.Contains(plain, []byte(content)) {
		t.Errorf("the kept spec has %d bytes (%v)", len(plain), err)
	}
}

func TestSealedPartsServeOnlyTheirOwnJob(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	seen := make(chan signedJob, 1)
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		seen <- signedJob{d.Job, d.Message().Headers()}
		return broker.Ending{}
	})
	r := bt.Request(kinds.Ping{}, "web")
	r.Recipients[0].Access = &schemas.Access{SudoPassword: "secret"}
	bt.Do(t, e, r)
	copied := <-seen
	copied.job.ID, copied.job.Target.Host = "copy", "elsewhere"
	data, err := json.Marshal(copied.job)
	conn := e.Queue().Conn()
	bt.Must(t, errors.Join(err, conn.Publish(t.Context(), &nats.Msg{Subject: wire.JobSubject(copied.job.Target), Header: copied.header, Data: data})))
	var outcome *schemas.Event
	bt.Eventually(t, "an outcome", func() bool {
		outcome, _ = conn.FindEvent(t.Context(), &copied.job, schemas.Finished)
		return outcome != nil
	})
	bt.ExpectFailure(t, outcome.Outcome.Failure, schemas.CodeInvalid, "signature")
}

type signedJob struct {
	job    schemas.Job
	header nats.Header
}
