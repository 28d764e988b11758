package broker

import (
	"slices"

	"terraform.local/tfsystem/broker/keys"
)

const (
	clientInbox = "_INBOX"
	// workerInbox keeps what a worker is sent from the subscriptions of the other roles.
	workerInbox = "_WORKER"
)

// Permissions lists the subjects that a role may use. Nothing else is allowed.
type Permissions struct{ Publish, Subscribe []string }

// PermissionsOf returns what a role needs. Only the broker's can delete an event or change a stream.
func PermissionsOf(role keys.Role) Permissions {
	transit, content := objectStream(transitBucket), objectStream(contentBucket)
	useTransit := append(api(transit, "STREAM.INFO", "STREAM.MSG.GET", "STREAM.PURGE"), "$O."+transitBucket+".>")
	// No consumer of jobs: reading one that way would take it from the workers.
	read := Permissions{
		Publish: slices.Concat(
			[]string{"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.FC.>"},
			api(eventsStream, "STREAM.INFO", "STREAM.MSG.GET"), consume(eventsStream),
			[]string{"$JS.ACK." + eventsStream + ".>"}, // The nats CLI's pager acknowledges. That removes no event.
			api(jobsStream, "STREAM.INFO", "STREAM.MSG.GET", "DIRECT.GET"), []string{"$JS.API.DIRECT.GET." + jobsStream + ".>"},
			api(poolsStream, "STREAM.INFO", "STREAM.MSG.GET"), api(content, "STREAM.INFO", "STREAM.MSG.GET"),
		),
		Subscribe: []string{clientInbox + ".>", jobsPrefix + ">", eventsPrefix + ">", workersPrefix + "*"},
	}
	switch role {
	case keys.Provider:
		return Permissions{
			Publish:   slices.Concat([]string{jobsPrefix + ">", cancelSubject, wantedSubject, pingPrefix + "*"}, useTransit, read.Publish),
			Subscribe: append(read.Subscribe, sessionsPrefix+"*"),
		}
	case keys.Worker:
		return Permissions{
			Publish: slices.Concat(
				[]string{eventsPrefix + ">", poolsPrefix + ">", workersPrefix + "*", sessionsPrefix + "*", clientInbox + ".>"},
				api(jobsStream, "STREAM.INFO", "CONSUMER.NAMES"), consume(jobsStream), []string{"$JS.ACK.>"},
				api(eventsStream, "STREAM.INFO", "STREAM.MSG.GET"), api(poolsStream, "STREAM.INFO", "STREAM.MSG.GET"),
				api(content, "STREAM.INFO", "STREAM.MSG.GET"), []string{"$O." + contentBucket + ".>"}, useTransit,
			),
			Subscribe: []string{workerInbox + ".>", cancelSubject, wantedSubject, pingPrefix + "*", workersPrefix + "*"},
		}
	case keys.Auditor:
		return read
	}
	return Permissions{Publish: []string{">"}, Subscribe: []string{">"}}
}

func api(stream string, calls ...string) (subjects []string) {
	for _, call := range calls {
		subjects = append(subjects, "$JS.API."+call+"."+stream)
	}
	return subjects
}

func consume(stream string) []string {
	return append(api(stream+".*", "CONSUMER.INFO", "CONSUMER.MSG.NEXT", "CONSUMER.DELETE"),
		"$JS.API.CONSUMER.CREATE."+stream, "$JS.API.CONSUMER.CREATE."+stream+".>")
}
