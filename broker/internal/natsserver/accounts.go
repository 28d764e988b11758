package natsserver

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	natsd "github.com/nats-io/nats-server/v2/server"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
)

// DefaultAccount is the NATS account that holds the streams on a cluster of one's own.
const DefaultAccount = "TFSYSTEM"

// guests are the roles that are kept out of the streams' account, and have a NATS account each. NATS does not check a request's reply subject, so in the
// streams' account they could have any answer stored. Their own imports only what they may publish anyway.
var guests = []keys.Role{keys.Provider, keys.Auditor}

func isGuest(role keys.Role) bool { return slices.Contains(guests, role) }

// accounts is who may log in, and into which NATS account.
type accounts struct {
	// home holds the streams.
	home   string
	logins Logins
	// roster, if set, names their owners.
	roster keys.Roster
	// proxy, if set, gets some of the guests' messages.
	proxy proxy
}

// Logins has the public keys that a server admits in each role.
type Logins map[keys.Role][]string

// Config returns the content of a nats-server's accounts block. home names the account that holds the streams, and roster the keys' owners.
func (l Logins) Config(home string, roster keys.Roster) string {
	return accounts{home: home, logins: l, roster: roster}.config()
}

// setAccounts gives a server of ours the accounts, with its own process among the logins.
func setAccounts(options *natsd.Options, logins Logins, proxy proxy) error {
	logins = maps.Clone(logins)
	logins[keys.Broker] = append([]string{proxy.self}, logins[keys.Broker]...)
	var parsed natsd.Options
	config := accounts{home: DefaultAccount, logins: logins, proxy: proxy}.config()
	if err := parsed.ProcessConfigString("accounts {\n" + config + "}\n"); err != nil {
		return err
	}
	// The streams are in the global account, which a configuration may not name. But only a configuration
	// can give an account JetStream before the server starts.
	for _, account := range parsed.Accounts {
		if account.Name == DefaultAccount {
			account.Name = natsd.DEFAULT_GLOBAL_ACCOUNT
		}
	}
	options.Accounts, options.Nkeys = parsed.Accounts, parsed.Nkeys
	return nil
}

func (a accounts) config() string {
	var exports, homeUsers []string
	var guestAccounts strings.Builder
	var exported []sharedSubject
	importers := map[sharedSubject][]string{}
	for _, role := range keys.Roles {
		if !isGuest(role) {
			homeUsers = append(homeUsers, a.users(role)...)
			continue
		}
		var imports []string
		for _, shared := range a.sharedSubjects(role) {
			if importers[shared] == nil {
				exported = append(exported, shared)
			}
			importers[shared] = append(importers[shared], a.nameOf(role))
			var sender string
			if a.proxy.attributes(shared.subject) {
				sender = ", share: true" // The server then says which login sent each message.
			}
			imports = append(imports, fmt.Sprintf("{%s: {account: %q, subject: %q}, to: %q%s}", shared.shareType, a.home, shared.atHome, shared.subject, sender))
		}
		fmt.Fprintf(&guestAccounts, "%q {\n%s%s}\n", a.nameOf(role), block("imports", imports), block("users", a.users(role)))
	}
	for _, shared := range exported {
		exports = append(exports, shared.export(importers[shared]))
	}
	return fmt.Sprintf("%q {\n  jetstream: enabled\n%s%s}\n%s", a.home, block("exports", exports), block("users", homeUsers), &guestAccounts)
}

func (a accounts) nameOf(guest keys.Role) string {
	return a.home + "_" + strings.ToUpper(string(guest))
}

func (a accounts) users(role keys.Role) (entries []string) {
	var limits string
	if allowed := permissionsOf(role); allowed != nil {
		limits = fmt.Sprintf(", permissions: {\n      publish: {allow: %s}\n      subscribe: {allow: %s}\n    }", quoted(allowed.publish), quoted(allowed.subscribe))
	}
	for _, login := range a.logins[role] {
		owner := string(role)
		if person, named := a.roster[login]; named && !person.IsShared() {
			owner += " " + person.Name
		}
		entries = append(entries, fmt.Sprintf("# %s\n    {nkey: %q%s}", owner, login, limits))
	}
	return entries
}

// A shareType is NATS's word for the direction of a shared subject.
type shareType string

const (
	service      shareType = "service"
	subscription shareType = "stream"
)

// A sharedSubject is a subject of the guests that leads to the streams' account or comes from it.
type sharedSubject struct {
	shareType       shareType
	subject, atHome string
}

func (a accounts) sharedSubjects(guest keys.Role) (found []sharedSubject) {
	allowed := permissionsOf(guest)
	for _, subject := range allowed.publish {
		found = append(found, sharedSubject{service, subject, a.proxy.divert(subject)})
	}
	for _, subject := range allowed.subscribe {
		if subject != wire.ClientInbox+".>" { // Answers find their own way back.
			found = append(found, sharedSubject{subscription, subject, subject})
		}
	}
	return found
}

func (c sharedSubject) export(importers []string) string {
	var answers string
	if strings.HasPrefix(c.subject, apiPrefix+"CONSUMER.MSG.NEXT.") || strings.HasPrefix(c.subject, apiPrefix+"DIRECT.GET.") {
		answers = ", response_type: stream"
	}
	return fmt.Sprintf("{%s: %q, accounts: %s%s}", c.shareType, c.atHome, quoted(importers), answers)
}

func block(name string, entries []string) string {
	if len(entries) == 0 {
		return ""
	}
	return fmt.Sprintf("  %s: [\n    %s\n  ]\n", name, strings.Join(entries, "\n    "))
}

func quoted(texts []string) string { return `["` + strings.Join(texts, `", "`) + `"]` }

const apiPrefix = "$JS.API."

// permissions lists the subjects that a role may use. Nothing else is allowed.
type permissions struct{ publish, subscribe []string }

// permissionsOf returns what a role needs, or nil for the broker's, which may do anything. No other can delete an event or change a stream.
func permissionsOf(role keys.Role) *permissions {
	transit, content := wire.BucketStream(wire.TransitBucket), wire.BucketStream(wire.ContentBucket)
	useTransit := append(api(transit, "STREAM.INFO", "STREAM.MSG.GET", "STREAM.PURGE"), "$O."+wire.TransitBucket+".>")
	// No consumer of jobs: reading one that way would take it from the workers.
	// No subscription to them either: on a server without a proxy, it would let a push consumer deliver into their stream.
	read := &permissions{
		publish: slices.Concat(
			[]string{"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST"},
			api(wire.EventsStream, "STREAM.INFO", "STREAM.MSG.GET"), consume(wire.EventsStream),
			[]string{"$JS.ACK." + wire.EventsStream + ".>"}, // The nats CLI's pager acknowledges. That removes no event.
			api(wire.JobsStream, "STREAM.INFO", "STREAM.MSG.GET", "DIRECT.GET"), []string{"$JS.API.DIRECT.GET." + wire.JobsStream + ".>"},
			api(wire.PoolsStream, "STREAM.INFO", "STREAM.MSG.GET"), api(content, "STREAM.INFO", "STREAM.MSG.GET"),
		),
		subscribe: []string{wire.ClientInbox + ".>", wire.EventsPrefix + ">", wire.WorkersPrefix + "*"},
	}
	switch role {
	case keys.Provider:
		return &permissions{
			publish:   slices.Concat([]string{wire.JobsPrefix + ">", wire.CancelSubject, wire.WantedSubject, wire.PingPrefix + "*"}, useTransit, read.publish),
			subscribe: append(read.subscribe, wire.SessionsPrefix+"*"),
		}
	case keys.Worker:
		return &permissions{
			publish: slices.Concat(
				[]string{wire.EventsPrefix + ">", wire.PoolsPrefix + ">", wire.WorkersPrefix + "*", wire.SessionsPrefix + "*", wire.ClientInbox + ".>", wire.ImportedInbox + ".>"},
				api(wire.JobsStream, "STREAM.INFO", "CONSUMER.NAMES"), consume(wire.JobsStream), []string{"$JS.ACK.>"},
				api(wire.EventsStream, "STREAM.INFO", "STREAM.MSG.GET"), api(wire.PoolsStream, "STREAM.INFO", "STREAM.MSG.GET"),
				api(content, "STREAM.INFO", "STREAM.MSG.GET"), []string{"$O." + wire.ContentBucket + ".>"}, useTransit,
			),
			subscribe: []string{wire.WorkerInbox + ".>", wire.CancelSubject, wire.WantedSubject, wire.PingPrefix + "*", wire.WorkersPrefix + "*"},
		}
	case keys.Auditor:
		return read
	}
	return nil
}

func api(stream string, calls ...string) (subjects []string) {
	for _, call := range calls {
		subjects = append(subjects, apiPrefix+call+"."+stream)
	}
	return subjects
}

func consume(stream string) []string {
	return append(api(stream+".*", "CONSUMER.INFO", "CONSUMER.MSG.NEXT", "CONSUMER.DELETE"),
		"$JS.API.CONSUMER.CREATE."+stream, "$JS.API.CONSUMER.CREATE."+stream+".>")
}
