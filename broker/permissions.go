package broker

import (
	"slices"

	"terraform.local/tfsystem/broker/keys"
)

const (
	apiPrefix   = "$JS.API."
	clientInbox = "_INBOX"
	// importedInbox is what NATS puts in place of the inbox of a request from another account.
	importedInbox = "_R_"
	// workerInbox keeps what a worker is sent from the subscriptions of the other roles.
	workerInbox = "_WORKER"
)

// permissions lists the subjects that a role may use. Nothing else is allowed.
type permissions struct{ publish, subscribe []string }

// permissionsOf returns what a role needs, or nil for the broker's, which may do anything. No other can delete an event or change a stream.
func permissionsOf(role keys.Role) *permissions {
	transit, content := objectStream(transitBucket), objectStream(contentBucket)
	useTransit := append(api(transit, "STREAM.INFO", "STREAM.MSG.GET", "STREAM.PURGE"), "$O."+transitBucket+".>")
	// No consumer of jobs: reading one that way would take it from the workers.
	// No subscription to them either: on a server without a gate, it would let a push consumer deliver into their stream.
	read := &permissions{
		publish: slices.Concat(
			[]string{"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST"},
			api(eventsStream, "STREAM.INFO", "STREAM.MSG.GET"), consume(eventsStream),
			[]string{"$JS.ACK." + eventsStream + ".>"}, // The nats CLI's pager acknowledges. That removes no event.
			api(jobsStream, "STREAM.INFO", "STREAM.MSG.GET", "DIRECT.GET"), []string{"$JS.API.DIRECT.GET." + jobsStream + ".>"},
			api(poolsStream, "STREAM.INFO", "STREAM.MSG.GET"), api(content, "STREAM.INFO", "STREAM.MSG.GET"),
		),
		subscribe: []string{clientInbox + ".>", eventsPrefix + ">", workersPrefix + "*"},
	}
	switch role {
	case keys.Provider:
		return &permissions{
			publish:   slices.Concat([]string{jobsPrefix + ">", cancelSubject, wantedSubject, pingPrefix + "*"}, useTransit, read.publish),
			subscribe: append(read.subscribe, sessionsPrefix+"*"),
		}
	case keys.Worker:
		return &permissions{
			publish: slices.Concat(
				[]string{eventsPrefix + ">", poolsPrefix + ">", workersPrefix + "*", sessionsPrefix + "*", clientInbox + ".>", importedInbox + ".>"},
				api(jobsStream, "STREAM.INFO", "CONSUMER.NAMES"), consume(jobsStream), []string{"$JS.ACK.>"},
				api(eventsStream, "STREAM.INFO", "STREAM.MSG.GET"), api(poolsStream, "STREAM.INFO", "STREAM.MSG.GET"),
				api(content, "STREAM.INFO", "STREAM.MSG.GET"), []string{"$O." + contentBucket + ".>"}, useTransit,
			),
			subscribe: []string{workerInbox + ".>", cancelSubject, wantedSubject, pingPrefix + "*", workersPrefix + "*"},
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
