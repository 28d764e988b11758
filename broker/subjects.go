package broker

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// Everything in this file is a stored format.
const (
	jobsStream   = "SYSTEM_JOBS"
	eventsStream = "SYSTEM_EVENTS"
	poolsStream  = "SYSTEM_POOLS"

	jobsPrefix   = "system.jobs."   // POOL.PARTITION.HOST
	eventsPrefix = "system.events." // HOST.TYPE.RUN.SESSION.JOB
	poolsPrefix  = "system.pools."  // POOL.owners and POOL.hostkeys.HOST

	// These carry signals.
	workersPrefix  = "system.workers."  // POOL: a worker lives
	pingPrefix     = "system.ping."     // POOL: is there a worker?
	sessionsPrefix = "system.sessions." // SESSION: is this batch still wanted?
	wantedSubject  = "system.wanted"
	cancelSubject  = "system.cancel"

	defaultPool = "default"
	// partitions is the number of shares of a pool that workers can divide among them.
	partitions = 64
	// maxToken keeps a subject within the server's limit on a protocol line.
	maxToken = 400
)

func jobSubject(target schemas.Target) string {
	return fmt.Sprintf("%s%s.%d.%s", jobsPrefix, token(poolOf(target)), partition(target), token(target.Host))
}

func partitionFilter(poolToken string, partition int) string {
	return fmt.Sprintf("%s%s.%d.*", jobsPrefix, poolToken, partition)
}

// partitionOf reads a subject that has passed a partitionFilter.
func partitionOf(subject string) int {
	number, _ := strconv.Atoi(lastToken(subject[:strings.LastIndexByte(subject, '.')]))
	return number
}

// partition ignores the user, the port and letter case, so that all logins to one name meet at one worker.
func partition(target schemas.Target) uint32 {
	name := cmp.Or(target.Address, target.Host)
	if endpoint, err := schemas.ParseEndpoint(name); err == nil {
		name = endpoint.Name
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(strings.ToLower(name)))
	return hash.Sum32() % partitions
}

// eventSubject is the job's own, which is what lets the server refuse a second claim or outcome.
func eventSubject(job *schemas.Job, eventType schemas.EventType) string {
	return eventsPrefix + strings.Join([]string{
		token(job.Target.Host), string(eventType), token(job.Run.ID), token(job.Session), token(job.ID),
	}, ".")
}

// eventFilter matches events by the tokens of their subject, each of them any if empty.
func eventFilter(host, eventType, run, session, job string) string {
	parts := []string{host, eventType, run, session, job}
	for i, text := range parts {
		if parts[i] = "*"; text != "" {
			parts[i] = token(text)
		}
	}
	return eventsPrefix + strings.Join(parts, ".")
}

func lastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

// token turns any text into one literal token of a subject, and no two texts into the same.
func token(text string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for _, c := range []byte(text) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '@', c == ':':
			escaped.WriteByte(c)
		case c == '.':
			escaped.WriteByte('_')
		default:
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	if escaped.Len() > maxToken {
		return "%%" + schemas.Digest([]byte(text))
	}
	return cmp.Or(escaped.String(), "%")
}

// newID returns 70 random bits that are their own token.
func newID() string { return strings.ToLower(rand.Text()[:14]) }
