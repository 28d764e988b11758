package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// leastNodes is how many a cluster needs for its three copies.
	leastNodes = 3
	// jszTimeout leaves time to pass over one node that does not answer.
	jszTimeout = natsconn.FirstTimeout / 2
)

// A member is a node that has a vote in the cluster, whether or not it is up.
type member struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Offline bool   `json:"offline,omitempty"`
	// Stored has the last sequence in its own copy of each stream.
	Stored map[string]uint64 `json:"stored,omitempty"`
}

// membersAnswer is the answer on wire.MembersSubject and wire.RemoveMemberSubject.
type membersAnswer struct {
	Members []member `json:"members,omitempty"`
	Error   string   `json:"error,omitempty"`
	// NotYet says that the error is a notYet.
	NotYet bool `json:"not_yet,omitempty"`
}

// notYet is a refusal that passes once a new node has joined.
type notYet struct{ error }

var errNoSteward = errors.New("no node of tfsystem broker answers; a single broker has no members, and on a NATS cluster of your own they are up to its system account")

// RemoveNode makes a cluster forget a node that is lost for good, and give its streams to a spare one. It takes the broker's key.
func RemoveNode(ctx context.Context, r broker.Remote, name string) error {
	conn, err := dialWithin(ctx, r, 0)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, electionWait)
	defer cancel()
	for refusal := error(nil); ; refusal = err {
		_, err = askForMembers(ctx, conn, wire.RemoveMemberSubject, name)
		if err != nil && ctx.Err() != nil {
			return cmp.Or(refusal, err)
		}
		if _, passing := errors.AsType[notYet](err); !passing {
			return err
		}
		wait.Sleep(ctx, natsconn.RetryDelay)
	}
}

func askForMembers(ctx context.Context, conn *natsconn.Conn, subject, name string) ([]member, error) {
	var answer membersAnswer
	err := conn.While(ctx, func(ctx context.Context) error { return request(ctx, conn.NATS, subject, member{Name: name}, &answer) })
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, errNoSteward
	case err == nil && answer.NotYet:
		return nil, notYet{errors.New(answer.Error)}
	case err == nil && answer.Error != "":
		return nil, errors.New(answer.Error)
	}
	return answer.Members, err
}

func request(ctx context.Context, conn *nats.Conn, subject string, question, answer any) error {
	data, err := json.Marshal(question)
	if err != nil {
		return err
	}
	reply, err := conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		return err
	}
	return json.Unmarshal(reply.Data, answer)
}

// A steward lists and removes members for whoever has the broker's key. NATS lets only its system account do that.
type steward struct{ system *nats.Conn }

// startSteward answers until the node closes.
func startSteward(node *natsserver.Server) error {
	system, err := node.ConnectSystem()
	if err != nil {
		return err
	}
	s := &steward{system}
	for _, subject := range []string{wire.MembersSubject, wire.RemoveMemberSubject} {
		if _, err := node.Conn.NATS.QueueSubscribe(subject, "stewards", func(message *nats.Msg) { s.answer(node.Conn.Alive, message) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *steward) answer(ctx context.Context, message *nats.Msg) {
	// A worker could have the server send a reply or a message of a stream here. Neither asks for an answer in a client's inbox.
	var asked member
	if !strings.HasPrefix(message.Reply, wire.ClientInbox+".") || json.Unmarshal(message.Data, &asked) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, natsconn.MaxTimeout)
	defer cancel()
	members, err := s.members(ctx)
	s.askWhatIsStored(ctx, members)
	if err == nil && message.Subject == wire.RemoveMemberSubject {
		err = s.remove(ctx, members, asked.Name)
	}
	answer := membersAnswer{Members: members}
	if err != nil {
		answer.Error = err.Error()
		_, answer.NotYet = errors.AsType[notYet](err)
	}
	data, _ := json.Marshal(answer) // Texts always encode.
	_ = message.Respond(data)       // It fails only once the node has stopped.
}

// jsz asks the one node that the options choose about its JetStream.
func (s *steward) jsz(ctx context.Context, options natsd.JszEventOptions) (natsd.JSInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, jszTimeout)
	defer cancel()
	var answer struct {
		Data natsd.JSInfo `json:"data"`
	}
	err := request(ctx, s.system, "$SYS.REQ.SERVER.PING.JSZ", options, &answer)
	return answer.Data, err
}

func (s *steward) members(ctx context.Context) ([]member, error) {
	info, err := s.jsz(ctx, natsd.JszEventOptions{JSzOptions: natsd.JSzOptions{LeaderOnly: true}})
	if err != nil || info.Meta == nil {
		return nil, notYet{errors.New("the cluster has no leader; check that most nodes are up")}
	}
	members := []member{{Name: info.Meta.Leader, ID: info.Meta.Peer}}
	for _, peer := range info.Meta.Replicas {
		members = append(members, member{Name: nameOf(peer.Name, peer.Peer), ID: peer.Peer, Offline: peer.Offline || !isRecent(peer.Active, heartbeatWait)})
	}
	return members, nil
}

// askWhatIsStored leaves Stored nil for a member that does not answer.
func (s *steward) askWhatIsStored(ctx context.Context, members []member) {
	for i, m := range members {
		if m.Offline {
			continue
		}
		info, err := s.jsz(ctx, natsd.JszEventOptions{
			JSzOptions:         natsd.JSzOptions{Account: natsd.DEFAULT_GLOBAL_ACCOUNT, Streams: true},
			EventFilterOptions: natsd.EventFilterOptions{Name: m.Name, ExactMatch: true},
		})
		if err != nil {
			continue
		}
		members[i].Stored = map[string]uint64{}
		for _, account := range info.AccountDetails {
			for _, stream := range account.Streams {
				members[i].Stored[stream.Name] = stream.State.LastSeq
			}
		}
	}
}

// nameOf returns the id of a node that the others have not seen since they started. NATS has a sentence in place of its name.
func nameOf(name, id string) string {
	if strings.Contains(name, " ") {
		return id
	}
	return name
}

func (s *steward) remove(ctx context.Context, members []member, name string) error {
	i := slices.IndexFunc(members, func(m member) bool { return m.Name == name })
	up := len(slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.Offline }))
	switch {
	case i < 0:
		return fmt.Errorf("no node is named %q; the cluster has %s", name, strings.Join(lists.Sorted(lists.Map(members, func(m member) string { return m.Name })), ", "))
	case members[i].Stored != nil:
		return fmt.Errorf("%s is running; stop it first", name)
	case !members[i].Offline:
		return notYet{fmt.Errorf("%s was heard from a moment ago; make sure that it is stopped", name)}
	case up < leastNodes:
		return notYet{fmt.Errorf("only %d nodes are up, and the streams need %d; start the one that replaces %s first", up, leastNodes, name)}
	}
	var answer natsd.JSApiMetaServerRemoveResponse
	if err := request(ctx, s.system, natsd.JSApiRemoveServer, natsd.JSApiMetaServerRemoveRequest{Peer: members[i].ID}, &answer); err != nil {
		return fmt.Errorf("the cluster has not confirmed the removal; see tfsystem queue status (%w)", err)
	}
	if natsd.IsNatsErr(answer.ToError(), natsd.JSClusterServerMemberChangeInflightErr) {
		return notYet{answer.ToError()}
	}
	return answer.ToError()
}
