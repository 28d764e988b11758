package wire

import (
	"encoding/base64"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// JobsConfig is that of an embedded queue, which a shared one adds to.
func JobsConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: JobsStream, Description: "Operations that wait for a worker",
		Subjects: []string{JobsPrefix + ">"}, Retention: jetstream.WorkQueuePolicy, AllowDirect: true,
	}
}

// EventsConfig is that of an embedded queue, which a shared one adds to.
func EventsConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: EventsStream, Description: "What was done to each host",
		Subjects: []string{EventsPrefix + ">"},
		// Without AllowDirect, a claim is always read back from the leader.
		// Messages carry no ids, so a window for duplicates would only be rebuilt in vain at each start.
		Duplicates: 100 * time.Millisecond,
	}
}

// BucketConfig is an object store without rollups, with which whoever may add an object could erase another.
func BucketConfig(bucket string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: BucketStream(bucket), Subjects: []string{"$O." + bucket + ".C.>", "$O." + bucket + ".M.>"}, Discard: jetstream.DiscardNew,
	}
}

// BucketStream names the stream of an object store.
func BucketStream(bucket string) string { return "OBJ_" + bucket }

// InfoPrefix starts each InfoSubject of a bucket.
func InfoPrefix(bucket string) string { return "$O." + bucket + ".M." }

// ChunkPrefix starts each ChunkSubject of a bucket.
func ChunkPrefix(bucket string) string { return "$O." + bucket + ".C." }

// ChunkSubject holds the chunks that an object's description names by their id.
func ChunkSubject(bucket, id string) string { return ChunkPrefix(bucket) + Token(id) }

// InfoSubject holds the description of an object.
func InfoSubject(bucket, object string) string {
	return InfoPrefix(bucket) + base64.URLEncoding.EncodeToString([]byte(object))
}
