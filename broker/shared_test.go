package broker_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestRefusalsSayWhy(t *testing.T) {
	t.Parallel()
	c := bt.NewCluster(t, 1, 0)
	if conn, err := nats.Connect(c.Nodes[0].Addr()); !errors.Is(err, nats.ErrAuthorization) {
		conn.Close()
		t.Errorf("an anonymous client on loopback got %v", err)
	}
	foreign := keys.Set(filepath.Join(t.TempDir(), "keys"))
	bt.Must(t, foreign.Create(true))
	url, provider := c.Remote(keys.Provider).URL, c.Keys.Folder(keys.Provider)
	for want, remote := range map[string]broker.Remote{
		"no broker answers":   {URL: "nats://me:secret@" + bt.FreeAddress(), Keys: provider},
		"must be like":        {URL: "nats://me:secret@127.0.0.1:port", Keys: provider},
		"is not trusted":      {URL: url, Keys: foreign.Folder(keys.Provider)},
		"refused the key":     {URL: url, Keys: foreign.Folder(keys.Provider), CAFile: provider.CAFile()},
		"the provider's keys": {URL: url, Keys: c.Keys.Folder(keys.Auditor)},
		"one role's folder":   {URL: url, Keys: keys.Folder(c.Keys)},
		"needs a folder":      {URL: url},
	} {
		_, err := remote.Connect(t.Context())
		if bt.ExpectError(t, err, want); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows a password: %v", err)
		}
	}
	_, err := c.Remote(keys.Provider).Join(t.Context(), broker.Membership{})
	bt.ExpectError(t, err, "has no pool key")
	_, err = server.Start(c.Configs[0])
	bt.ExpectError(t, err, "another broker is using")

	c.Join("", bt.Succeed)
	for result := range bt.Submit(t, c.Connect(), bt.Request(kinds.Ping{}, "near"), bt.InPool("dc2", bt.Request(kinds.Ping{}, "far"))) {
		if result.Target.Host == "far" {
			bt.ExpectFailure(t, result.Failure, schemas.CodeQueue, `no worker serves the pool "dc2"`)
		} else if result.Failure != nil {
			t.Errorf("a host of another pool failed: %v", result.Failure)
		}
	}
	pinned, err := os.ReadFile(filepath.Join(string(foreign.Folder(keys.Provider)), "pool.pub"))
	bt.Must(t, errors.Join(err, os.WriteFile(filepath.Join(string(provider), "pool.pub"), pinned, 0o600)))
	bt.ExpectFailure(t, (<-bt.Submit(t, c.Connect(), bt.Request(kinds.Ping{}, "web"))).Failure, schemas.CodeQueue, "pool.pub")
}

// Servers are tried in a random order, so each refusal is asked for many times.
func TestNodeThatIsDownHidesNoRefusal(t *testing.T) {
	t.Parallel()
	c := bt.NewCluster(t, 1, 0)
	foreign := keys.Set(filepath.Join(t.TempDir(), "keys"))
	bt.Must(t, foreign.Create(true))
	down := "tls://" + bt.FreeAddress() + ", tls://" + bt.FreeAddress() + ","
	url, stranger := down+c.Remote(keys.Provider).URL, foreign.Folder(keys.Provider)
	for want, remote := range map[string]broker.Remote{
		"no broker answers": {URL: down, Keys: stranger},
		"is not trusted":    {URL: url, Keys: stranger},
		"refused the key":   {URL: url, Keys: stranger, CAFile: c.Keys.Folder(keys.Provider).CAFile()},
	} {
		for range 20 {
			_, err := remote.Connect(t.Context())
			bt.ExpectError(t, err, want)
			bt.ExpectError(t, natsconn.Dialer(remote).TryLogin(), want)
		}
	}
}

func TestFullQueueRefusesOnlyWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	c := bt.NewCluster(t, 1, 5)
	room := make(chan struct{})
	c.Join("", func(*broker.Delivery) broker.Ending {
		<-room
		return broker.Ending{}
	})
	results := bt.Submit(t, c.Connect(), bt.Request(kinds.Ping{}, bt.Numbered(8)...))
	for range 3 {
		bt.ExpectFailure(t, (<-results).Failure, schemas.CodeQueue, "the queue is full")
	}
	if depths, err := c.Nodes[0].Depths(t.Context()); err != nil || depths[wire.DefaultPool] != 5 {
		t.Errorf("the depths are %v, %v", depths, err)
	}
	close(room)
	for result := range results {
		if result.Failure != nil {
			t.Error(result.Failure)
		}
	}
}

func TestStaleAndMalformedJobsDoNotStart(t *testing.T) {
	t.Parallel()
	c := bt.NewCluster(t, 1, 0)
	client := c.Connect()
	const job = `{"version":%d,"id":%q,"target":{"host":"web"},"kind":"ping","action":"observe"%s}`
	cases := []struct {
		version        int
		id, more, want string
	}{
		{wire.JobVersion + 1, "newer", "", "upgrade the worker"},
		{1, "late", `,"deadline":"2001-01-01T00:00:00Z"`, "its deadline passed"},
		{1, "orphan", `,"session":"dead","batch":"a"`, "has gone"},
		{1, "forgotten", `,"session":"` + client.Session() + `","batch":"b"`, "canceled before it started"},
		{1, "by-hand", "", "it ran"},
	}
	for _, test := range cases {
		bt.Must(t, client.Conn().Publish(t.Context(), natsconn.NewMessage(wire.JobSubject(schemas.Target{Host: "web"}), fmt.Appendf(nil, job, test.version, test.id, test.more))))
	}
	if _, err := client.Conn().JS.Publish(t.Context(), wire.JobsPrefix+"default.64.web", nil); err == nil {
		t.Error("a job outside every partition was queued")
	}
	c.Join("", func(*broker.Delivery) broker.Ending { return broker.Ending{Err: errors.New("it ran")} })
	for _, test := range cases {
		bt.Eventually(t, "an outcome of "+test.id, func() bool {
			outcome, err := client.Conn().Last(t.Context(), client.Conn().Events, wire.EventsPrefix+"web.outcome.*.*."+test.id)
			bt.Must(t, err)
			if outcome != nil && !strings.Contains(string(outcome.Data), test.want) {
				t.Errorf("got %s, want %q", outcome.Data, test.want)
			}
			return outcome != nil
		})
	}
	bt.Eventually(t, "an empty queue", func() bool {
		depths, err := c.Nodes[0].Depths(t.Context())
		return err == nil && len(depths) == 0
	})
}

func TestRotationKeepsHistoryOpen(t *testing.T) {
	t.Parallel()
	c := bt.NewCluster(t, 1, 0)
	content := strings.Repeat("secret ", 1000)
	write := bt.Request(kinds.File{Path: "/a", Content: new(field.Content(content))}, "web")
	kept := make(chan *schemas.Sealed, 1)
	work := func(d *broker.Delivery) broker.Ending {
		err := bt.Claim[kinds.File](d, true)
		if err == nil {
			kept <- d.Claimed().SealedSpec
		}
		return broker.Ending{Err: err}
	}
	run := func(client *broker.Client) *schemas.Sealed {
		if result := <-bt.Submit(t, client, write); result.Failure != nil {
			t.Fatal(result.Failure)
		}
		return <-kept
	}
	// These two have copies of the folders, which nobody updates.
	stale := *c
	stale.Keys = keys.Set(t.TempDir())
	bt.Must(t, os.CopyFS(string(stale.Keys), os.DirFS(string(c.Keys))))
	oldWorker, oldClient := stale.Join("", work), stale.Connect()
	old := run(oldClient)
	bt.Must(t, errors.Join(c.Keys.RotatePool(), c.Keys.Stage(keys.Provider), c.Keys.Install(keys.Provider)))
	run(c.Connect()) // A provider with the new keys, and a worker without them.
	oldWorker.Drain()

	worker := c.Join("", work)
	if run(oldClient).Recipient == old.Recipient {
		t.Error("the history is still sealed to the old key")
	}
	if plain, err := worker.Conn().Content.Unseal(t.Context(), worker.Key(old.Recipient), old); err != nil || !strings.Contains(string(plain), content) {
		t.Errorf("what was sealed before does not open: %v", err)
	}
	bt.Must(t, c.Keys.Retire(keys.Provider))
	<-oldClient.Conn().Alive.Done()
	bt.ExpectError(t, context.Cause(oldClient.Conn().Alive), "refused the key")
	run(c.Connect())
}
