// Package wire names the streams, subjects and headers of a queue, and makes and reads its messages. It opens no connection.
package wire

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"net/url"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// Everything in this file is a stored format.
const (
	JobsStream   = "SYSTEM_JOBS"
	EventsStream = "SYSTEM_EVENTS"
	PoolsStream  = "SYSTEM_POOLS"

	TransitBucket = "SYSTEM_TRANSIT"
	ContentBucket = "SYSTEM_CONTENT"

	JobsPrefix   = "system.jobs."   // POOL.PARTITION.HOST
	EventsPrefix = "system.events." // HOST.TYPE.RUN.SESSION.JOB
	PoolsPrefix  = "system.pools."  // POOL.owners and POOL.hostkeys.HOST
	// RosterSubject holds a keys.Roster. It is in PoolsStream, which every role may read, but not under PoolsPrefix, where workers write.
	RosterSubject = "system.logins"

	HostKeysFilter = PoolsPrefix + "*.hostkeys.*"
	// RestoredSubject has a message once a backup's host keys are in the stream.
	RestoredSubject = PoolsPrefix + "restored"

	// The nodes of a cluster answer these, for the broker's key.
	MembersSubject      = "system.members.list"
	RemoveMemberSubject = "system.members.remove"

	// These carry signals.
	WorkersPrefix  = "system.workers."  // POOL: heartbeats
	PingPrefix     = "system.ping."     // POOL: is there a worker?
	SessionsPrefix = "system.sessions." // SESSION: is this batch still wanted?
	WantedSubject  = "system.wanted"
	CancelSubject  = "system.cancel"

	DefaultPool = "default"
	// Partitions is the number of shares of a pool that workers can divide among them.
	Partitions = 64
	// maxToken keeps a subject within the server's limit on a protocol line.
	maxToken = 400
)

// JobSubject is where the jobs for a host are published.
func JobSubject(target schemas.Target) string {
	return fmt.Sprintf("%s%s.%d.%s", JobsPrefix, Token(PoolOf(target)), partition(target), Token(target.Host))
}

// PartitionFilter matches the jobs of one partition.
func PartitionFilter(poolToken string, partition int) string {
	return fmt.Sprintf("%s%s.%d.*", JobsPrefix, poolToken, partition)
}

// PartitionOf reads a subject that has passed a PartitionFilter.
func PartitionOf(subject string) int {
	number, _ := strconv.Atoi(LastToken(subject[:strings.LastIndexByte(subject, '.')]))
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
	return hash.Sum32() % Partitions
}

// EventSubject is the job's own, which is what lets the server refuse a second claim or outcome.
func EventSubject(job *schemas.Job, eventType schemas.EventType) string {
	return EventsPrefix + strings.Join([]string{
		Token(job.Target.Host), string(eventType), Token(job.Run.ID), Token(job.Session), Token(job.ID),
	}, ".")
}

// EventFilter matches events by the tokens of their subject, each of them any if empty.
func EventFilter(host, eventType, run, session, job string) string {
	parts := []string{host, eventType, run, session, job}
	for i, text := range parts {
		parts[i] = "*"
		if text != "" {
			parts[i] = Token(text)
		}
	}
	return EventsPrefix + strings.Join(parts, ".")
}

// WithEventType returns the subject of another event of the same job.
func WithEventType(subject string, eventType schemas.EventType) string {
	host, rest, _ := strings.Cut(strings.TrimPrefix(subject, EventsPrefix), ".")
	_, rest, _ = strings.Cut(rest, ".")
	return EventsPrefix + host + "." + string(eventType) + "." + rest
}

// HostKeySubject holds the key that a pool has accepted of a host.
func HostKeySubject(pool, host string) string {
	return PoolsPrefix + Token(pool) + ".hostkeys." + Token(host)
}

// ParseHostKeySubject undoes HostKeySubject.
func ParseHostKeySubject(subject string) (pool, host string, valid bool) {
	rest, valid := strings.CutPrefix(subject, PoolsPrefix)
	tokens := strings.Split(rest, ".")
	if !valid || len(tokens) != 3 || tokens[1] != "hostkeys" {
		return "", "", false
	}
	return Untoken(tokens[0]), Untoken(tokens[2]), true
}

// LastToken is the job of an event's subject, or the host of a job's.
func LastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

// Token turns any text into one literal token of a subject, and no two texts into the same.
func Token(text string) string {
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

// Untoken undoes Token. It returns the token of an empty or a very long text as it is.
func Untoken(token string) string {
	if text, err := url.PathUnescape(strings.ReplaceAll(token, "_", ".")); err == nil {
		return text
	}
	return token
}

// NewID returns 70 random bits that are their own token.
func NewID() string { return strings.ToLower(rand.Text()[:14]) }

// PoolOf fills in the default.
func PoolOf(target schemas.Target) string { return cmp.Or(target.Pool, DefaultPool) }

// The prefixes of the subjects that answers go to.
const (
	ClientInbox = "_INBOX"
	// ImportedInbox is what NATS puts in place of the inbox of a request from another account.
	ImportedInbox = "_R_"
	// WorkerInbox keeps what a worker is sent from the subscriptions of the other roles.
	WorkerInbox = "_WORKER"
)

// IsEventSubject reports whether an event can be published on subject.
func IsEventSubject(subject string) bool {
	rest, ok := strings.CutPrefix(subject, EventsPrefix)
	return ok && strings.Count(rest, ".") == 4 && !strings.ContainsAny(rest, "*> \t\r\n")
}
