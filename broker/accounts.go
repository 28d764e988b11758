package broker

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"terraform.local/tfsystem/broker/keys"
)

// DefaultAccount is the NATS account that holds the streams on a cluster of one's own.
const DefaultAccount = "TFSYSTEM"

// guests are the roles that have a NATS account each. NATS does not check a request's reply subject, so in the
// streams' account they could have any answer stored. Their own imports only what they may publish anyway.
var guests = []keys.Role{keys.Provider, keys.Auditor}

// accounts is who may log in, and into which NATS account.
type accounts struct {
	// home holds the streams.
	home   string
	logins map[keys.Role][]string
	// gate, if set, gets the guests' requests for consumers.
	gate gate
}

// AccountsConfig returns what the accounts block of a nats-server needs for the logins that a broker's folder admits.
// home names the account that holds the streams.
func AccountsConfig(folder keys.Folder, home string) (string, error) {
	logins, err := admitted(folder)
	if err != nil {
		return "", err
	}
	return accounts{home: home, logins: logins}.config(), nil
}

func admitted(folder keys.Folder) (map[keys.Role][]string, error) {
	logins, count := map[keys.Role][]string{}, 0
	for _, role := range keys.Roles {
		public, err := folder.Users(role)
		if err != nil {
			return nil, err
		}
		logins[role] = public
		count += len(public)
	}
	if count == 0 {
		return nil, fmt.Errorf("%s lists no user, and NATS would then admit anyone", folder)
	}
	return logins, nil
}

// admit gives a server of ours the accounts. self is the public key of its own process.
func admit(options *server.Options, logins map[keys.Role][]string, self string) error {
	logins = maps.Clone(logins)
	logins[keys.Broker] = append([]string{self}, logins[keys.Broker]...)
	var parsed server.Options
	config := accounts{home: DefaultAccount, logins: logins, gate: gateOf(self)}.config()
	if err := parsed.ProcessConfigString("accounts {\n" + config + "}\n"); err != nil {
		return err
	}
	// The streams are in the global account, which a configuration may not name. But only a configuration
	// can give an account JetStream before the server starts.
	for _, account := range parsed.Accounts {
		if account.Name == DefaultAccount {
			account.Name = server.DEFAULT_GLOBAL_ACCOUNT
		}
	}
	options.Accounts, options.Nkeys = parsed.Accounts, parsed.Nkeys
	return nil
}

func (a accounts) config() string {
	var exports, homeUsers []string
	var guestAccounts strings.Builder
	for _, role := range keys.Roles {
		if slices.Contains(guests, role) {
			fmt.Fprintf(&guestAccounts, "%q {\n%s%s}\n", a.nameOf(role), list("imports", a.imports(role)), list("users", a.users(role)))
		} else {
			homeUsers = append(homeUsers, a.users(role)...)
		}
	}
	for _, crossing := range a.crossings(guests...) {
		var importers []string
		for _, role := range guests {
			if crossing.allows(role) {
				importers = append(importers, a.nameOf(role))
			}
		}
		exports = append(exports, crossing.export(importers))
	}
	return fmt.Sprintf("%q {\n  jetstream: enabled\n%s%s}\n%s", a.home, list("exports", exports), list("users", homeUsers), &guestAccounts)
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
		entries = append(entries, fmt.Sprintf("# %s\n    {nkey: %q%s}", role, login, limits))
	}
	return entries
}

func (a accounts) imports(guest keys.Role) (entries []string) {
	for _, c := range a.crossings(guest) {
		entries = append(entries, fmt.Sprintf("{%s: {account: %q, subject: %q}, to: %q}", c.way, a.home, c.atHome, c.subject))
	}
	return entries
}

// A way is NATS's word for the direction of a crossing.
type way string

const (
	toHome   way = "service"
	fromHome way = "stream"
)

// A crossing is a subject of the guests that leads to the streams' account or comes from it.
type crossing struct {
	way             way
	subject, atHome string
}

// crossings lists each once that any of the roles has.
func (a accounts) crossings(roles ...keys.Role) (found []crossing) {
	add := func(c crossing) {
		if !slices.Contains(found, c) {
			found = append(found, c)
		}
	}
	for _, role := range roles {
		allowed := permissionsOf(role)
		for _, subject := range allowed.publish {
			add(crossing{toHome, subject, a.gate.divert(subject)})
		}
		for _, subject := range allowed.subscribe {
			if subject != clientInbox+".>" { // Answers find their own way back.
				add(crossing{fromHome, subject, subject})
			}
		}
	}
	return found
}

func (c crossing) allows(role keys.Role) bool {
	if c.way == toHome {
		return slices.Contains(permissionsOf(role).publish, c.subject)
	}
	return slices.Contains(permissionsOf(role).subscribe, c.subject)
}

func (c crossing) export(importers []string) string {
	var answers string
	if strings.HasPrefix(c.subject, apiPrefix+"CONSUMER.MSG.NEXT.") || strings.HasPrefix(c.subject, apiPrefix+"DIRECT.GET.") {
		answers = ", response_type: stream"
	}
	return fmt.Sprintf("{%s: %q, accounts: %s%s}", c.way, c.atHome, quoted(importers), answers)
}

func list(name string, entries []string) string {
	if len(entries) == 0 {
		return ""
	}
	return fmt.Sprintf("  %s: [\n    %s\n  ]\n", name, strings.Join(entries, "\n    "))
}

func quoted(texts []string) string { return `["` + strings.Join(texts, `", "`) + `"]` }
