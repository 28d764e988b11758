package broker_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// team is a queue on which alice and bob are providers.
type team struct {
	*testing.T
	url string
	set keys.Set
}

func addTeam(t *testing.T, set keys.Set) {
	bt.Must(t, errors.Join(set.AddPerson("alice", keys.Provider), set.AddPerson("bob", keys.Provider)))
}

func newTeam(t *testing.T) (team, *bt.Cluster) {
	c := bt.NewCluster(t, 1, 0)
	addTeam(t, c.Keys)
	return team{t, c.Remote(keys.Provider).URL, c.Keys}, c
}

func (q team) folder(name string) keys.Folder {
	if keys.CheckName(name) != nil {
		return q.set.Folder(keys.Role(name))
	}
	return q.set.Person(name)
}

func (q team) key(name string) string {
	_, public, err := q.folder(name).User()
	bt.Must(q.T, err)
	return public
}

func (q team) connect(name string) *broker.Client {
	q.Helper()
	client, err := broker.Remote{URL: q.url, Keys: q.folder(name)}.Connect(q.Context())
	bt.Must(q.T, err)
	q.Cleanup(client.Close)
	return client
}

// join passes on the jobs that the worker does not refuse at sight.
func (q team) join(as broker.Membership) <-chan *broker.Delivery {
	queue, err := broker.Remote{URL: q.url, Keys: q.folder("worker")}.Join(q.Context(), as)
	bt.Must(q.T, err)
	q.Cleanup(queue.Close)
	taken := make(chan *broker.Delivery, 10)
	go func() { _ = queue.Serve(q.Context(), func(d *broker.Delivery) { taken <- d }) }() // Its failure shows as no job.
	return taken
}

// handWritten claims to be alice's in each way that its text can.
func handWritten(id, more string) []byte {
	return fmt.Appendf(nil, `{"version":1,"id":%q,"target":{"host":"web"},"kind":"ping","action":"converge","spec":{},"run":{"user":"alice"},"submitter":{"name":"alice"}%s}`, id, more)
}

const byHand = wire.JobsPrefix + "default.0.web"

func (q team) publish(from *broker.Client, data []byte, header nats.Header) *schemas.Job {
	q.Helper()
	header = maps.Clone(header)
	delete(header, nats.MsgIdHdr)
	bt.Must(q.T, from.Conn().Publish(q.Context(), &nats.Msg{Subject: byHand, Data: data, Header: header}))
	job := &schemas.Job{}
	bt.Must(q.T, json.Unmarshal(data, job))
	return job
}

func (q team) expectEvent(reader *broker.Client, job *schemas.Job, eventType schemas.EventType, name string) (event *schemas.Event) {
	q.Helper()
	bt.Eventually(q.T, "an event", func() bool {
		event, _ = reader.Conn().FindEvent(q.Context(), job, eventType)
		return event != nil
	})
	var want schemas.Submitter
	if name != "" {
		want = schemas.Submitter{Name: name, Key: q.key(name)}
	}
	if event.Submitter != want {
		q.Errorf("the %s of %s names %+v, want %+v", eventType, job.ID, event.Submitter, want)
	}
	return event
}

func finish(d *broker.Delivery) *schemas.Job {
	err := d.Start()
	if err == nil {
		err = bt.Claim[kinds.Ping](d, true)
	}
	d.Finish(broker.Ending{Err: err})
	return &d.Job
}

// signedByAlice runs a job of hers, and returns it as any reader of the queue could have seen it.
func (q team) signedByAlice(taken <-chan *broker.Delivery) *nats.Msg {
	alice := q.connect("alice")
	results := bt.Submit(q.T, alice, bt.Request(kinds.Ping{}, "web"))
	d := <-taken
	jobs, err := alice.Conn().Stream(q.Context(), wire.JobsStream)
	bt.Must(q.T, err)
	stored, err := alice.Conn().Last(q.Context(), jobs, wire.JobSubject(d.Job.Target))
	bt.Must(q.T, err)
	if stored.Header.Get(wire.ProofHeader) == "" || stored.Header.Get(wire.WitnessHeader) != "" {
		q.Errorf("a client's job cost a signature of its own: %v", stored.Header)
	}
	q.expectEvent(alice, finish(d), schemas.Claimed, "alice")
	q.expectEvent(alice, &d.Job, schemas.Finished, "alice")
	<-results
	return &nats.Msg{Data: stored.Data, Header: stored.Header}
}

func TestHistoryNamesWhoseKeyItWas(t *testing.T) {
	t.Parallel()
	q, c := newTeam(t)
	taken := q.join(broker.Membership{})
	hers, bob := q.signedByAlice(taken), q.connect("bob")
	hers.Header.Set(natsd.ClientInfoHdr, fmt.Sprintf(`{"user":%q}`, q.key("alice")))
	for _, name := range []string{"bob", "provider"} {
		for i, header := range []nats.Header{nil, hers.Header} {
			q.publish(q.connect(name), handWritten(fmt.Sprint(name, i), ""), header)
			q.expectEvent(bob, finish(<-taken), schemas.Finished, name)
		}
	}

	// Her whole job again, once the history has forgotten it.
	owner := q.connect("broker").Conn()
	bt.Must(t, owner.Events.Purge(t.Context()))
	q.publish(bob, hers.Data, hers.Header)
	replayed := <-taken
	replayed.Finish(broker.Ending{})
	q.expectEvent(bob, &replayed.Job, schemas.Finished, "bob")

	// A proof that does not hold is no way to run without a name.
	job := q.publish(bob, handWritten("unproven", ""), nats.Header{wire.LoginHeader: {q.key("bob")}, wire.ProofHeader: hers.Header[wire.ProofHeader]})
	bt.ExpectFailure(t, q.expectEvent(bob, job, schemas.Finished, "").Outcome.Failure, schemas.CodeInvalid, "has not signed it")

	// Nor is the id of a job that she has claimed.
	q.publish(q.connect("alice"), handWritten("same", ""), nil)
	q.publish(bob, handWritten("same", ""), nil)
	first, second := <-taken, <-taken
	bt.Must(t, bt.Claim[kinds.Ping](first, true))
	bt.ExpectError(t, bt.Claim[kinds.Ping](second, true), "ended already")
	finish(second)
	q.expectEvent(bob, finish(first), schemas.Finished, "alice")

	forged := fmt.Sprintf(`%s: {"user":%q}`, natsd.ClientInfoHdr, q.key("alice"))
	for _, block := range []string{"A: b\n" + forged + "\n\n", "A: b\n" + forged + "\nC: ", "A: b\n" + forged + "\n:", "A: b\n" + forged + "\r\n"} {
		if answer := q.publishRaw(c.Configs[0].Listen, "NATS/1.0\r\n"+block+"\r\n"); !strings.Contains(answer, "headers are malformed") {
			t.Errorf("the headers %q got %s", block, answer)
		}
	}
}

// publishRaw sends bob's job with headers that no library would write, and returns the answer.
func (q team) publishRaw(address, header string) string {
	conn, err := net.Dial("tcp", address)
	bt.Must(q.T, err)
	defer conn.Close()
	bt.Must(q.T, conn.SetDeadline(time.Now().Add(time.Minute)))
	lines := bufio.NewScanner(conn)
	var info struct{ Nonce string }
	lines.Scan()
	bt.Must(q.T, json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "INFO ")), &info))
	user, public, err := q.folder("bob").User()
	bt.Must(q.T, err)
	signature, err := user.Sign([]byte(info.Nonce))
	bt.Must(q.T, err)
	job := handWritten("raw", "")
	fmt.Fprintf(conn, "CONNECT {\"nkey\":%q,\"sig\":%q,\"headers\":true}\r\nSUB _INBOX.raw 1\r\nHPUB %s _INBOX.raw %d %d\r\n%s%s\r\n",
		public, base64.RawURLEncoding.EncodeToString(signature), byHand, len(header), len(header)+len(job), header, job)
	for lines.Scan() {
		if strings.HasPrefix(lines.Text(), "{") {
			return lines.Text()
		}
	}
	return fmt.Sprint("no answer: ", lines.Err())
}

func TestProofsHoldOnAStockServer(t *testing.T) {
	t.Parallel()
	set := keys.Set(filepath.Join(t.TempDir(), "keys"))
	bt.Must(t, set.Create(false))
	addTeam(t, set)
	bt.Must(t, errors.Join(set.AddPerson("carol", keys.Provider), set.Revoke("carol")))
	q := team{t, bt.StartStock(t, set), set}
	bt.Must(t, server.SetUp(t.Context(), broker.Remote{URL: q.url, Keys: q.folder("broker")}, server.Layout{}))
	_, err := broker.Remote{URL: q.url, Keys: q.folder("carol")}.Connect(t.Context())
	bt.ExpectError(t, err, "has been revoked")

	taken := q.join(broker.Membership{RequireSubmitter: true})
	hers, bob := q.signedByAlice(taken), q.connect("bob")
	var session schemas.Job
	bt.Must(t, json.Unmarshal(hers.Data, &session))
	// Bob signs a job as his client would, and puts her proof on it.
	his := handWritten("his session", fmt.Sprintf(`,"reply_key":%q`, bob.PublicKey()))
	poolKey, _, _ := strings.Cut(hers.Header.Get(wire.ProofHeader), " ")
	mixed := nats.Header{}
	bt.Must(t, bob.Sign(mixed, his, poolKey))
	mixed[wire.LoginHeader], mixed[wire.ProofHeader] = hers.Header[wire.LoginHeader], hers.Header[wire.ProofHeader]
	for job, want := range map[*schemas.Job]string{
		q.publish(bob, his, mixed): "has not signed it",
		q.publish(bob, handWritten("her session", fmt.Sprintf(`,"reply_key":%q`, session.ReplyKey)), hers.Header):               "has not signed it",
		q.publish(bob, handWritten("witness", ""), nats.Header{wire.LoginHeader: {q.key("alice")}, wire.WitnessHeader: {"AA"}}): "has vouched",
		q.publish(bob, handWritten("unsigned", ""), nil):                                                                        "a known key has signed",
	} {
		if failure := q.expectEvent(bob, job, schemas.Finished, "").Outcome.Failure; failure == nil || !strings.Contains(failure.Message, want) {
			t.Errorf("%s ended with %v, want %q", job.ID, failure, want)
		}
	}
}

func TestRevocationStopsOneKey(t *testing.T) {
	t.Parallel()
	q, c := newTeam(t)
	taken := q.join(broker.Membership{})
	alice, bob, shared := q.connect("alice"), q.connect("bob"), q.connect("provider")
	bt.Submit(t, alice, bt.Request(kinds.Ping{}, "web"))
	hers := []*broker.Delivery{<-taken}
	q.publish(alice, handWritten("by hand", ""), nil)
	hers = append(hers, <-taken)
	bt.Submit(t, bob, bt.Request(kinds.Ping{}, "web"))
	his := <-taken

	bt.Must(t, q.set.Revoke("alice"))
	<-alice.Conn().Alive.Done()
	bt.ExpectError(t, context.Cause(alice.Conn().Alive), "it has been revoked")
	for _, d := range hers {
		bt.Eventually(t, "a refusal", func() bool { return d.Start() != nil })
		bt.ExpectFailure(t, q.expectEvent(bob, finish(d), schemas.Finished, "alice").Outcome.Failure, schemas.CodeForbidden, "the key of alice has been revoked")
	}
	bt.Must(t, his.Start())

	// Neither files that are being copied nor an older folder change who is admitted.
	folder := string(q.folder("broker"))
	listed, err := os.ReadFile(folder + "/provider.users")
	bt.Must(t, errors.Join(err, os.WriteFile(folder+"/logins.json", []byte(`{"logins": [`), 0o600), os.Truncate(folder+"/provider.users", 0)))
	expectOnlyAliceRefused := func() {
		_, err := broker.Remote{URL: q.url, Keys: q.folder("alice")}.Connect(t.Context())
		bt.ExpectError(t, err, "it has been revoked")
		q.connect("bob")
		q.connect("provider")
	}
	stranger := keys.Set(filepath.Join(t.TempDir(), "keys"))
	bt.Must(t, stranger.Create(false))
	// An unknown key makes the node read its folder.
	bt.ExpectError(t, natsconn.Dialer{URL: c.Configs[0].Listen, Keys: stranger.Folder(keys.Provider)}.TryLogin(), "refused the key")
	expectOnlyAliceRefused()
	for _, other := range []*broker.Client{bob, shared} {
		if count := other.Conn().NATS.Stats().Reconnects; count > 0 {
			t.Errorf("another client was disconnected %d times", count)
		}
	}
	c.Stop(0)
	bt.Must(t, errors.Join(os.Remove(folder+"/logins.json"), os.WriteFile(folder+"/provider.users", fmt.Appendln(listed, q.key("alice")), 0o600)))
	c.Start(0)
	expectOnlyAliceRefused()

	// A list that is damaged at the start keeps out only its own logins, and those not for good.
	c.Stop(0)
	bt.Must(t, os.WriteFile(folder+"/provider.users", listed[:20], 0o600))
	c.Start(0)
	q.connect("bob")
	if err := natsconn.Dialer(c.Remote(keys.Provider)).TryLogin(); !natsconn.IsUnavailable(err) {
		t.Errorf("a login of the damaged list got %v", err)
	}

	// A new set of keys inherits nobody.
	c.Stop(0)
	c.Configs[0].Keys = keys.Set(filepath.Join(t.TempDir(), "keys"))
	bt.Must(t, c.Configs[0].Keys.Create(true))
	c.Start(0)
	bt.ExpectError(t, natsconn.Dialer{URL: q.url, Keys: q.folder("bob"), CAFile: c.Configs[0].Keys.Folder(keys.Broker).CAFile()}.TryLogin(), "refused the key")
}

func TestRunningProcessesFollowARotation(t *testing.T) {
	t.Parallel()
	q, c := newTeam(t)
	taken, client := q.join(broker.Membership{}), c.Connect()
	results := bt.Submit(t, client, bt.Request(kinds.Ping{}, "web"))
	awaited := <-taken
	q.publish(client, handWritten("by hand", ""), nil)
	abandoned := <-taken
	for _, role := range []keys.Role{keys.Provider, keys.Worker} {
		bt.Must(t, errors.Join(q.set.Stage(role), q.set.Install(role)))
		_, err := q.set.Expire(role, time.Second)
		bt.Must(t, err)
	}
	bt.Must(t, q.set.RotatePool())

	bt.Eventually(t, "the end of the old login", func() bool { return abandoned.Start() != nil })
	finish(awaited)
	if result := <-results; result.Failure != nil {
		t.Errorf("a job that its client still waited for ended with %v", result.Failure)
	}
	bt.Submit(t, client, bt.Request(kinds.Ping{}, "web"))
	q.expectEvent(client, finish(<-taken), schemas.Finished, "provider")

	public, err := q.folder("alice").PoolPublicKeys()
	bt.Must(t, err)
	bt.Eventually(t, "a job and a claim under the new pool key", func() bool {
		results := bt.Submit(t, q.connect("alice"), bt.Request(kinds.Ping{}, "web"))
		d := <-taken
		finish(d)
		return (<-results).Failure == nil && d.Job.SealedSpec.Recipient == public[0] && d.Claimed().SealedSpec.Recipient == public[0]
	})
}
