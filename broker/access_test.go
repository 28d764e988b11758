package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestRefusalsSayWhy(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	if conn, err := nats.Connect(c.nodes[0].Addr()); !errors.Is(err, nats.ErrAuthorization) {
		conn.Close()
		t.Errorf("an anonymous client on loopback got %v", err)
	}
	foreign := keys.Set(filepath.Join(t.TempDir(), "keys"))
	must(t, foreign.Create(true))
	url, provider := c.remote(keys.Provider).URL, c.keys.Folder(keys.Provider)
	for want, remote := range map[string]Remote{
		"no broker answers":   {URL: "nats://me:secret@" + freeAddress(t), Keys: provider},
		"must be like":        {URL: "nats://me:secret@127.0.0.1:port", Keys: provider},
		"is not trusted":      {URL: url, Keys: foreign.Folder(keys.Provider)},
		"refused the key":     {URL: url, Keys: foreign.Folder(keys.Provider), CAFile: provider.CAFile()},
		"the provider's keys": {URL: url, Keys: c.keys.Folder(keys.Auditor)},
		"one role's folder":   {URL: url, Keys: keys.Folder(c.keys)},
		"needs a folder":      {URL: url},
	} {
		_, err := remote.Connect(t.Context())
		if expectError(t, err, want); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows a password: %v", err)
		}
	}
	_, err := c.remote(keys.Provider).Join(t.Context(), Membership{})
	expectError(t, err, "has no pool key")
	_, err = StartServer(c.configs[0])
	expectError(t, err, "another broker is using")

	c.join("", succeed)
	for result := range submit(t, c.connect(), request(kinds.Ping{}, "near"), inPool("dc2", request(kinds.Ping{}, "far"))) {
		if result.Target.Host == "far" {
			expectFailure(t, result.Failure, schemas.CodeQueue, `no worker serves the pool "dc2"`)
		} else if result.Failure != nil {
			t.Errorf("a host of another pool failed: %v", result.Failure)
		}
	}
	pinned, err := os.ReadFile(filepath.Join(string(foreign.Folder(keys.Provider)), "pool.pub"))
	must(t, errors.Join(err, os.WriteFile(filepath.Join(string(provider), "pool.pub"), pinned, 0o600)))
	expectFailure(t, (<-submit(t, c.connect(), request(kinds.Ping{}, "web"))).Failure, schemas.CodeQueue, "pool.pub")
}

func TestNoRoleCanAlterHistory(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	var altering []string
	for _, stream := range []string{eventsStream, jobsStream, objectStream(contentBucket)} {
		altering = append(altering, api(stream, "STREAM.PURGE", "STREAM.DELETE", "STREAM.UPDATE", "STREAM.MSG.DELETE")...)
	}
	takeJobs := "$JS.API.CONSUMER.CREATE." + jobsStream + ".thief"
	for role, forbidden := range map[keys.Role][]string{
		keys.Provider: {sampleEvent, takeJobs, poolsPrefix + "default.owners"},
		keys.Worker:   {sampleJob},
		keys.Auditor: {
			sampleJob, sampleEvent, takeJobs, cancelSubject, "$JS.API.CONSUMER.NAMES." + eventsStream, "$JS.FC." + eventsStream + ".a.b",
			"$JS.API.CONSUMER.DELETE." + jobsStream + ".a", "$JS.API.CONSUMER.MSG.NEXT." + jobsStream + ".a", "$JS.ACK." + jobsStream + ".a.1.1.1.1.0",
		},
	} {
		for _, subject := range append(forbidden, altering...) {
			l, err := c.remote(role).dial(role)
			must(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			err = l.while(ctx, func(ctx context.Context) error {
				_, err := l.conn.RequestWithContext(ctx, subject, []byte("{}"))
				return err
			})
			if cancel(); !errors.Is(err, nats.ErrPermissionViolation) {
				t.Errorf("the %s sent to %s, and got %v", role, subject, err)
			}
			l.close()
		}
	}
	worker := c.join("", succeed).link
	// A gate has the broker's rights, and must not lend them to whoever answers it.
	borrowed := gateOf(c.nodes[0].self).answers() + apiPrefix + "STREAM.DELETE." + eventsStream
	if _, err := worker.conn.Request(borrowed, nil, patience); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("an answer for %s gave %v", borrowed, err)
	}
	for _, subject := range []string{sampleEvent, worker.content.infoSubject("a")} {
		if _, err := worker.js.PublishMsg(t.Context(), &nats.Msg{Subject: subject, Header: nats.Header{"Nats-Rollup": {"all"}}}); err == nil {
			t.Errorf("a worker rolled up the stream of %s", subject)
		}
	}
}

func TestFullQueueRefusesOnlyWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 5)
	room := make(chan struct{})
	c.join("", func(*Delivery) Ending {
		<-room
		return Ending{}
	})
	results := submit(t, c.connect(), request(kinds.Ping{}, numbered(8)...))
	for range 3 {
		expectFailure(t, (<-results).Failure, schemas.CodeQueue, "the queue is full")
	}
	if depths, err := c.nodes[0].Depths(t.Context()); err != nil || depths[defaultPool] != 5 {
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
	c := newCluster(t, 1, 0)
	client := c.connect()
	const job = `{"version":%d,"id":%q,"target":{"host":"web"},"kind":"ping","action":"observe"%s}`
	cases := []struct {
		version        int
		id, more, want string
	}{
		{2, "newer", "", "upgrade the worker"},
		{1, "late", `,"deadline":"2001-01-01T00:00:00Z"`, "its deadline passed"},
		{1, "orphan", `,"session":"dead","batch":"a"`, "has gone"},
		{1, "forgotten", `,"session":"` + client.session + `","batch":"b"`, "canceled before it started"},
		{1, "by-hand", "", "it ran"},
	}
	for _, test := range cases {
		must(t, client.link.publish(t.Context(), newMessage(jobSubject(schemas.Target{Host: "web"}), fmt.Appendf(nil, job, test.version, test.id, test.more))))
	}
	if _, err := client.link.js.Publish(t.Context(), jobsPrefix+"default.64.web", nil); err == nil {
		t.Error("a job outside every partition was queued")
	}
	c.join("", func(*Delivery) Ending { return Ending{Err: errors.New("it ran")} })
	for _, test := range cases {
		eventually(t, "an outcome of "+test.id, func() bool {
			outcome, err := client.link.last(t.Context(), client.link.events, eventsPrefix+"web.outcome.*.*."+test.id)
			must(t, err)
			if outcome != nil && !strings.Contains(string(outcome.Data), test.want) {
				t.Errorf("got %s, want %q", outcome.Data, test.want)
			}
			return outcome != nil
		})
	}
	eventually(t, "an empty queue", func() bool {
		depths, err := c.nodes[0].Depths(t.Context())
		return err == nil && len(depths) == 0
	})
}

func TestRotationKeepsHistoryOpen(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	content := strings.Repeat("secret ", 1000)
	write := request(kinds.File{Path: "/a", Content: new(field.Content(content))}, "web")
	kept := make(chan *schemas.Sealed, 1)
	work := func(d *Delivery) Ending {
		err := claim[kinds.File](d, true)
		if err == nil {
			kept <- d.claim.SealedSpec
		}
		return Ending{Err: err}
	}
	run := func(client *Client) *schemas.Sealed {
		if result := <-submit(t, client, write); result.Failure != nil {
			t.Fatal(result.Failure)
		}
		return <-kept
	}
	oldWorker, oldClient := c.join("", work), c.connect()
	old := run(oldClient)
	must(t, errors.Join(c.keys.RotatePool(), c.keys.RotateUser(keys.Provider), c.keys.RotateUser(keys.Worker), c.nodes[0].Reload()))
	run(c.connect()) // A provider with the new keys, and a worker without them.
	oldWorker.drain()

	worker := c.join("", work)
	if run(oldClient).Recipient == old.Recipient {
		t.Error("the log is still sealed to the old key")
	}
	if plain, err := worker.link.content.unseal(t.Context(), worker.ring[old.Recipient], old); err != nil || !strings.Contains(string(plain), content) {
		t.Errorf("what was sealed before does not open: %v", err)
	}
	must(t, errors.Join(c.keys.Retire(keys.Provider), c.nodes[0].Reload()))
	<-oldClient.link.alive.Done()
	expectError(t, context.Cause(oldClient.link.alive), "refused the key")
	run(c.connect())
}
