package broker

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nkeys"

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
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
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
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	var queuedInClear atomic.Bool
	stop := serve(t, e, func(d *Delivery) Ending {
		queuedInClear.CompareAndSwap(false, bytes.Contains(d.message.Data(), []byte(secret)))
		access, err := d.Access()
		if err != nil || access.SudoPassword != secret {
			t.Errorf("the worker got %v, %v", access, err)
		}
		if d.Job.Kind == "cmd" {
			d.Record(schemas.Stdout, []byte(map[bool]string{true: public, false: secret}[d.Secrecy() == schemas.KeepClear]))
			return Ending{Err: claim[kinds.Command](d, false), After: kinds.CommandState{Stdout: []byte(secret)}}
		}
		must(t, claim[kinds.File](d, true))
		return Ending{
			Before: kinds.FileState{Content: []byte(secret), SHA256: secret},
			Err:    schemas.Failf(schemas.CodeRejected, "rejected").WithDetail(secret),
		}
	})
	attachment, err := e.Client().Upload(t.Context(), strings.NewReader(strings.Repeat(secret, 50_000)))
	must(t, err)
	flagged := request(kinds.Command{Command: secret}, "web")
	flagged.Sensitive = new(true)
	requests := []Request{
		request(kinds.Command{Command: "true", Env: map[string]string{"A": secret}, EnvWO: map[string]string{"B": secret}, Stdin: secret}, "web"),
		request(kinds.Command{Argv: []string{secret}, Sensitive: new(true)}, "web"),
		request(kinds.Command{Command: secret}, "web"),
		request(kinds.Command{Command: "true", Sensitive: new(false)}, "web"),
		request(kinds.File{Path: "/d", ValidateWith: secret}, "web"),
		flagged,
		request(kinds.File{Path: "/a", Content: new(field.Content(secret))}, "web"),
		request(kinds.File{Path: "/b", ContentBase64: bytes.Repeat([]byte(secret), 100_000)}, "web"),
		request(kinds.File{Path: "/c", ContentWO: new(field.Content(secret))}, "web"),
	}
	for _, r := range requests {
		r.Recipients[0].Access = &schemas.Access{SudoPassword: secret, SSH: schemas.SSH{Login: schemas.Login{Password: secret}}}
	}
	do(t, e, requests...)
	stop()
	if queuedInClear.Load() || onDisk(t, dataDir, secret) {
		t.Error("a secret is readable while the provider runs")
	}
	must(t, e.Client().Discard(t.Context(), attachment))
	must(t, e.Close())
	if onDisk(t, dataDir, secret) || !onDisk(t, dataDir, public) {
		t.Error("want the output of sensitive = false on disk, and no secret")
	}
}

// The key opens what claims keep, with nothing but the nkeys library.
func TestKeyOpensClaimsButNoWriteOnlyValue(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	var queued atomic.Pointer[schemas.Sealed]
	serve(t, e, func(d *Delivery) Ending {
		queued.Store(d.Job.SealedSpec)
		return Ending{Err: claim[kinds.File](d, true), Before: kinds.FileState{SHA256: "old"}, After: kinds.FileState{SHA256: "new"}}
	})
	do(t, e, request(kinds.File{Path: "/a", Content: new(field.Content("kept"))}, "kept"))
	do(t, e, request(kinds.File{Path: "/a", ContentWO: new(field.Content("never"))}, "write-only"))

	seed, err := os.ReadFile(filepath.Join(dataDir, keyFile))
	must(t, err)
	key, err := nkeys.FromCurveSeed(bytes.TrimSpace(seed))
	must(t, err)
	for host, want := range map[string]struct {
		sealed   string
		digested bool
	}{
		"kept":       {`{"content":"kept","path":"/a"}`, true},
		"write-only": {`{"content_wo":null,"path":"/a"}`, false},
	} {
		events := history(t, dataDir, Filter{Host: host})
		claim, outcome := events[0].Claim, events[1].Outcome
		plain, err := key.Open(claim.SealedSpec.Data, claim.SealedSpec.Sender)
		if err != nil || string(plain) != want.sealed {
			t.Errorf("%s: the claim holds %s (%v)", host, plain, err)
		}
		for _, logged := range []json.RawMessage{claim.Spec, outcome.After} {
			if bytes.Contains(logged, []byte("hmac:")) != want.digested {
				t.Errorf("%s: the log shows %s", host, logged)
			}
		}
		if string(outcome.Before) != "{}" {
			t.Errorf("%s: of what was found, the log shows %s", host, outcome.Before)
		}
		if _, err := key.Open(outcome.Reply.Data, outcome.Reply.Sender); err == nil {
			t.Errorf("%s: the key opens the reply", host)
		}
	}
	if _, err := key.Open(queued.Load().Data, queued.Load().Sender); err == nil {
		t.Error("the key opens the job itself")
	}
}

func TestDigestsDependOnValueAndKey(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	digest := func(dataDir, value string) string {
		key, err := prepareDataDir(dataDir)
		must(t, err)
		return key.digest([]byte(value))
	}
	first := digest(dataDir, "a")
	if first != digest(dataDir, "a") || first == digest(dataDir, "b") || first == digest(newDataDir(t), "a") {
		t.Error("want equal digests for just the same value under the same key")
	}
}

func TestSharedContentIsStoredAndDecodedOnce(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	const hosts = 30
	content := strings.Repeat("0123456789", 200_000)
	var decoded, arrived atomic.Int32
	everyone := make(chan struct{})
	serve(t, e, func(d *Delivery) Ending {
		if arrived.Add(1) == hosts {
			jobs, err := e.queue.link.jobs.Info(t.Context())
			if err != nil {
				t.Error(err)
			} else if size := jobs.State.Bytes + storedBytes(t, e.queue.link.transit); jobs.State.Msgs != hosts || size >= 2*uint64(len(content)) {
				t.Errorf("the queue holds %d bytes for %d jobs with content of %d", size, jobs.State.Msgs, len(content))
			}
			close(everyone)
		}
		<-everyone
		spec, err := d.Spec(func(encoded []byte) (schemas.Spec, error) {
			decoded.Add(1)
			return decodeAs[kinds.File](encoded)
		})
		if err != nil {
			return Ending{Err: err}
		}
		_, err = d.Claim(Intent{})
		return Ending{Changed: string(*spec.(kinds.File).Content) == content, Err: err}
	})
	for range 2 {
		for _, result := range do(t, e, request(kinds.File{Path: "/a", Content: new(field.Content(content))}, numbered(hosts)...)) {
			if result.Status != schemas.Changed {
				t.Fatalf("%s did not get the content: %v", result.Target.Host, result.Failure)
			}
		}
		if count := decoded.Swap(0); arrived.Load() == hosts && count != 1 {
			t.Errorf("decoded %d times", count)
		}
	}
	expectNoTransit(t, e)
	if size := storedBytes(t, e.queue.link.content); size > 2*uint64(len(content))-1 {
		t.Errorf("the log keeps %d bytes for content of %d", size, len(content))
	}
	// The library's own reader must understand the layout.
	objects, err := e.queue.link.js.ObjectStore(t.Context(), contentBucket)
	must(t, err)
	kept := history(t, dataDir, only(schemas.Claimed))[0].Claim.SealedSpec
	box, err := objects.GetBytes(t.Context(), kept.Object)
	must(t, err)
	if plain, err := e.queue.pool.open(box, kept.Sender); err != nil || !bytes.Contains(plain, []byte(content)) {
		t.Errorf("the kept spec has %d bytes (%v)", len(plain), err)
	}
}
