package history

import (
	"context"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
)

// Edition is the same for as long as a history only grows. It changes when events are pruned or erased, or
// expire, of which Follow tells nothing.
type Edition struct {
	// since is when the archive was last rewritten, or the stream made, in Unix nanoseconds.
	since int64
	// removed counts the messages that have left the stream.
	removed uint64
}

// Edition is cheap enough to ask every second.
func (l *Log) Edition(ctx context.Context) (Edition, error) { return l.source.edition(ctx) }

func (l *local) edition(context.Context) (Edition, error) {
	return Edition{since: l.archive.Rewritten().UnixNano()}, nil
}

func (s shared) edition(ctx context.Context) (edition Edition, err error) {
	err = s.conn.Attempt(ctx, natsconn.FirstTimeout, func(ctx context.Context) error {
		stream, err := s.conn.JS.Stream(ctx, wire.EventsStream)
		if err == nil {
			info := stream.CachedInfo()
			edition = Edition{since: info.Created.UnixNano(), removed: info.State.LastSeq - info.State.Msgs}
		}
		return err
	})
	return edition, err
}
